"""Each function of the software ECU, against the same run without it."""

import numpy as np
import pytest

from hilbench import Bench, load_config

ALL = ["esc", "abs", "acc", "aeb"]


@pytest.fixture
def with_and_without(private):
    def run(function, scenario, seconds):
        traces = []
        for stub in (ALL, [name for name in ALL if name != function]):
            with Bench(private(scenario, f"ecu.stub={stub}"), lockstep=True) as bench:
                traces.append(bench.trace())
                assert not bench.run(seconds).invalid
        return traces

    return run


def test_without_esc_the_car_spins_in_a_swerve(with_and_without):
    swerve = """
        start.speed_kph = 90
        road.mu = "wet"
        event = [{ at_s = 1, set.steer_deg = 160, sine_hz = 0.5, over_s = 2 }]
    """
    held, spun = (np.abs(t["sideslip_deg"]).max() for t in with_and_without("esc", swerve, 7))
    assert held < 8 and spun > 45


def test_without_esc_the_car_runs_wider_in_a_fast_bend(with_and_without):
    bend = """
        start.speed_kph = 90
        road = { mu = "wet", sections = [{ length_m = 30 }, { length_m = 200, radius_m = 75 }] }
        driver.accelerator = 0.3
    """
    held, wide = (-trace["lateral"].min() for trace in with_and_without("esc", bend, 6))
    assert wide > held + 2


def test_without_abs_the_wheels_lock(with_and_without):
    def locked_s(trace):
        slowest = np.min([trace[f"wheel_speed_{w}"] for w in ("fl", "fr", "rl", "rr")], axis=0)
        return np.sum((slowest < 0.1) & (trace["speed_kph"] > 15)) / 1000

    stop = 'start.speed_kph = 100\nroad.mu = "wet"\ndriver.brake_pedal = [[0.5, 0], [0.7, 1]]'
    rolling, locked = with_and_without("abs", stop, 8)
    assert locked_s(rolling) == 0 and locked_s(locked) > 3
    assert rolling["odometer"][-1] < 0.95 * locked["odometer"][-1]


def test_without_aeb_the_car_hits_the_one_ahead(with_and_without):
    approach = "start.speed_kph = 50\ndriver.speed_hold_kph = 50\ntraffic.standing.gap_m = 60"
    saved, crashed = with_and_without("aeb", approach, 6)
    assert saved["clearance"].min() > 0.3
    assert np.argmax(saved["aeb_warning"]) < np.argmax(saved["aeb_active"])
    assert crashed["impact_speed_kph"][-1] == pytest.approx(50, abs=0.5)


def test_acc_settles_within_five_percent_of_its_gap_then_stops_and_goes(with_and_without):
    follow = """
        start.speed_kph = 100
        driver = { acc_on = true, acc_set_speed_kph = 120, acc_time_gap_s = 1.8 }
        traffic.lead = { gap_m = 90, speed_kph = [[40, 72], [50, 0], [62, 0], [72, 50]] }
    """
    controlled, coasting = with_and_without("acc", follow, 100)
    assert controlled["gap"][30_000:40_000] == pytest.approx(4 + 1.8 * 20, rel=0.05)
    assert controlled["standstill"][61_000] and 2 < controlled["gap"][61_000] < 6
    assert controlled["speed_kph"][-1] == pytest.approx(50, abs=1)
    assert not controlled["aeb_active"].any()
    assert coasting["gap"][35_000] != pytest.approx(40, rel=0.05)


def demo(*overrides):
    with Bench(load_config(None, overrides).private(), lockstep=True) as bench:
        return bench.run(), bench.events


def test_the_demo_shows_each_function_closes_its_books_and_repeats():
    summary, events = demo()
    told = [event.text for event in events]
    order = [
        told.index(f"{flag} on")
        for flag in ("acc_active", "esc_active", "aeb_warning", "aeb_active")
    ]
    assert order == sorted(order)
    assert summary.impact_speed_mps is None and not summary.invalid
    assert abs(summary.books["residual"]) < 1e-12 * summary.books["flow"]
    assert demo()[0].digest == summary.digest
    assert demo("start.speed_kph=90.000001")[0].digest != summary.digest
    assert demo('ecu.stub=["esc","abs","acc"]')[0].impact_speed_mps > 10


def test_a_restart_is_as_a_new_bench():
    with Bench(load_config().private(), lockstep=True) as bench:
        bench.inject("noise", signal="ay", value=1)
        bench.run(10.0037)
        bench.restart()
        again = bench.run()
    fresh = demo()[0]
    assert (again.digest, again.frames.sent) == (fresh.digest, fresh.frames.sent)


def test_a_swap_keeps_the_car_and_the_clock_going(private):
    with Bench(
        private("ecu.stub = []\nstart.speed_kph = 50\ndriver.steer_deg = 20"), True
    ) as bench:
        bench.run(3)
        speed, x = bench["speed"], bench["x"]
        bench.swap({"traffic": {"ahead": {"gap_m": 40}}})
        assert [bench[n] for n in ("speed", "x", "time", "scene_time")] == [speed, x, 3, 0]
        assert [bench[n] for n in ("lateral", "lane_heading", "radar_range_0")] == pytest.approx(
            [0, 0, 40], abs=1e-9
        )
