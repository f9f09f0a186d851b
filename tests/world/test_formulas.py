"""Formulas, watches and the ramps that need them, against closed forms."""

import math

import numpy as np
import pytest

from hilbench.errors import InputError

TWO = """
traffic.a = { gap_m = 20, speed_kph = 36, lateral_m = 3 }
traffic.b = { gap_m = 50, speed_kph = 18, lateral_m = 7 }
"""


def events(*tables):
    return TWO + f"event = [{', '.join('{' + table + '}' for table in tables)}]"


def first(trace, holds):
    assert holds.any()
    return trace["time"][holds.argmax()]


@pytest.mark.parametrize(
    ("when", "expected_s"),
    [
        ("b.station - a.station - 1.5 * a.speed < 0", 3.0),
        ("hypot(b.station - a.station, b.lateral - a.lateral) < 5", 5.4),
        ("abs(a.station - b.station) + 2 < 22", 2.0),
        ("a.odometer > 25", 2.5),
    ],
)
def test_a_formula_fires_when_its_closed_form_says(drive, when, expected_s):
    trace = drive(events(f'when = "{when}", set.variable_0 = 1'), 6)
    assert first(trace, trace["variable_0"] == 1) == pytest.approx(expected_s, abs=0.003)


@pytest.mark.parametrize(
    ("watch", "expected_s"),
    [
        ('watch = "level", delay_s = 2', 3.0),
        ('watch = "level", held_s = 0.3', 1.3),
        ('watch = "falling", delay_s = 0.25', 1.75),
        ('watch = "rising"', 1.0),
    ],
)
def test_a_watch_is_delayed_held_or_an_edge(drive, watch, expected_s):
    scenario = events(
        'when = "w.holds", set.variable_0 = 1',
        f'name = "w", when = "time > 1 and time < 1.5", {watch}',
        'at_s = 3.6, when = "w.holds", set.variable_1 = 1',
    )
    trace = drive(scenario, 4)
    assert first(trace, trace["variable_0"] == 1) == pytest.approx(expected_s, abs=0.004)
    assert not trace["variable_1"].any()


@pytest.mark.parametrize(
    ("how", "cell", "goal", "takes_s"),
    [
        ("over_m = 30", "a.speed", 20, 2.0),
        ("over_m = 30", "a.lateral", 0, 3.0),
        ('rate = 1.5, smooth = "cubic"', "a.lateral", 0, 3.0),
        ("accel = 1.5, smooth = true", "a.lateral", 0, math.pi),
    ],
)
def test_a_ramp_takes_the_time_that_its_limit_gives(drive, how, cell, goal, takes_s):
    trace = drive(events(f"at_s = 1, set.{cell} = {goal}, {how}"), 5)
    assert first(trace, trace[cell] == goal) == pytest.approx(1 + takes_s, abs=0.003)


def test_following_goes_on_until_another_event_ends_it(drive):
    scenario = events(
        'name = "copy", set.b.speed = 1, relative_to = "0.5 * a.speed", follow = true',
        "set.a.speed = 30, rate = 5",
        'at_s = 2, end = ["copy"]',
    )
    assert drive(scenario, 4)["b.speed"][-1] == pytest.approx(11, abs=0.01)


@pytest.mark.parametrize("final", ["8", '"any"'])
def test_two_that_meet_arrive_together(drive, final):
    meet = 'own_m = "30 - b.odometer", other_m = "50 - a.odometer", other_speed = "a.speed"'
    trace = drive(events(f"set.b.speed = {final}, meet = {{ {meet}, steady_m = 8 }}"), 5)
    assert trace["b.odometer"][-1] == pytest.approx(30, abs=0.03)
    assert final != "8" or np.allclose(trace["b.speed"][-990:], 8)


def test_the_start_can_give_the_car_another_outline(drive):
    trace = drive("start.width_m = 3\ntraffic.a = { gap_m = -3, lateral_m = 3, width_m = 2 }", 0.1)
    assert trace["clearance"][-1] == pytest.approx(0.5)


def test_an_unknown_event_is_refused(drive):
    with pytest.raises(InputError, match="no event is called brak; did you mean brake"):
        drive(events('when = "brak.done"', 'name = "brake"'), 1)
