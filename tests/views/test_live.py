import math

import msgspec
import pytest

from hilbench.results import Event, FrameCounts, ReceivedMessage, SentMessage
from hilbench.views.events import event_line
from hilbench.views.live import HISTORY, Latency, Live

ABOUT = {"schema": 1, "signals": ["M.A"], "periods_ms": {"OUT": 10}, "awaited": ["IN"]}


@pytest.fixture
def live():
    made = Live()
    made.take("run", dict(ABOUT), 0)
    return made


def sample(live, times, now=0, **columns):
    live.take("state", {"time": times, **columns}, now)
    live.take("books", {"time": times}, now)


def count(live, time_s, sent, accepted):
    received = ReceivedMessage("IN", accepted, 0, 3, 0, 0, False, 1.0, None, None)
    counts = FrameCounts(0, 0, 0, 0), [SentMessage("OUT", sent, 0)], [received]
    latency = Latency(time_s, 0, 0, "ok", [], None, None, None, *counts)
    live.take("latency", msgspec.to_builtins(latency), 0)
    return [(m.rate_hz, m.silent, m.errors) for m in live.messages]


def test_history_is_bounded_and_thinned_to_100_hz(live):
    for second in range(30):
        sample(live, times := [second + (n + 1) / 1000 for n in range(1000)], speed=times)
    series = live.samples(["speed", "unknown"], 0)
    assert list(series) == ["time", "speed"]
    assert series["speed"] == pytest.approx([30 - n / 100 for n in reversed(range(HISTORY))])


def test_a_clock_that_begins_again_drops_the_history(live):
    sample(live, [5.0, 5.01], speed=[1, 1])
    sample(live, [0.01], speed=[2])
    assert (live.epoch, live.samples(["speed"], 0)["speed"]) == (1, [2])


def test_a_signal_is_never_shown_before_it_came(live):
    live.take("signals", {"time": 0.02, "values": [7]}, 0)
    sample(live, [0.01, 0.02, 0.03])
    first, *rest = live.samples(["M.A"], 0)["M.A"]
    assert (math.isnan(first), rest) == (True, [7, 7])


def test_rates_come_from_simulated_time_and_a_stopped_message_is_marked(live):
    count(live, 1.0, 100, 50)
    assert count(live, 1.5, 150, 75) == [(100, False, ""), (50, False, "3 checksum")]
    assert count(live, 2.0, 150, 100)[0] == (0, True, "")


def test_data_goes_stale_without_samples(live):
    sample(live, [1.0], now=10)
    live.take("run", dict(ABOUT), 12)
    assert (live.is_stale(10.5), live.is_stale(12)) == (False, True)


def test_a_message_of_another_form_is_named(live):
    live.take("latency", {"sim_s": "soon"}, 0)
    assert "latency" in live.problem
    live.take("run", {"schema": 99}, 0)
    assert "schema 99" in live.problem


def test_an_event_cannot_steer_the_terminal():
    assert "\x1b" not in event_line(Event(0, "print", "\x1b[2J[red]")).plain
