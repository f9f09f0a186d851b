import numpy as np
import pytest

from hilbench import InputError


def at(trace, name, seconds):
    """The value that the tick starting at `seconds` ran with."""
    return trace[name][round(seconds * 1000)]


def test_an_event_takes_effect_in_the_tick_that_starts_at_its_time(drive):
    trace = drive("[[event]]\nat_s = 0.3\nset = { user_0 = 5 }", 1)
    assert (at(trace, "user_0", 0.299), at(trace, "user_0", 0.3)) == (0, 5)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("set = { user_0 = 4 }\nover_s = 2", lambda t: 2 * np.clip(t, 0, 2)),
        ("set = { user_0 = 4 }\nrate = 8", lambda t: np.clip(8 * t, 0, 4)),
        (
            "set = { user_0 = 4 }\nover_s = 2\nsmooth = true",
            lambda t: 2 - 2 * np.cos(np.pi * np.clip(t, 0, 2) / 2),
        ),
        ("set = { user_0 = 4 }\nfor_s = 0.5", lambda t: 4.0 * ((t >= 0) & (t < 0.5))),
        (
            "set = { user_0 = 4 }\nsine_hz = 2\nover_s = 1",
            lambda t: 4 * np.sin(4 * np.pi * np.clip(t, 0, 1)),
        ),
        (
            "set = { user_0 = [[0, 0], [1, 3], [1.5, -1]] }",
            lambda t: np.interp(t, [0, 1, 1.5], [0, 3, -1]),
        ),
    ],
)
def test_shapes_follow_their_closed_forms(drive, shape, expected):
    trace = drive(f"[[event]]\nat_s = 1\n{shape}", 4)
    assert trace["user_0"] == pytest.approx(expected((np.arange(4000) - 1000) / 1000), abs=1e-9)


def test_points_can_run_along_the_road_and_values_can_be_relative(drive):
    trace = drive(
        """
        start.speed_kph = 36
        [[event]]
        set = { user_0 = [[0, 0], [20, 10]] }
        along = "station"
        [[event]]
        at_s = 1
        set = { user_1 = 2 }
        relative_to = "scene_time"
        """,
        1.5,
    )
    assert trace["user_0"][1:] == pytest.approx(trace["station"][:-1] / 2)
    assert trace["user_1"][-1] == pytest.approx(3)


def test_after_waits_for_the_earlier_event_to_finish(drive):
    trace = drive(
        """
        [[event]]
        name = "ramp"
        set = { user_0 = 1, user_1 = 3 }
        rate = 2
        [[event]]
        after = "ramp"
        delay_s = 0.25
        stop = true
        """,
        5,
    )
    assert trace["time"][-1] == pytest.approx(1.751)


@pytest.mark.parametrize(
    ("condition", "fires_at"),
    [
        ("user_0 >= 0.5 and user_0 < 2", 0.501),
        ("user_0 > 5 or time_ms >= 700", 0.7),
        ("user_0", 0.002),
        ("not user_1 and gear == drive and speed_hold == off", 0),
        ("gap < 1e9", None),
        ("gap != 3", None),
    ],
)
def test_conditions(drive, condition, fires_at):
    scenario = f'driver.user_0 = [[0, 0], [1, 1]]\n[[event]]\nwhen = "{condition}"\nset.user_2 = 1'
    fired = np.flatnonzero(drive(scenario, 1)["user_2"]) / 1000
    assert fired[:1].tolist() == pytest.approx([] if fires_at is None else [fires_at], abs=0.0011)


def test_the_newest_event_on_a_setting_takes_over(drive):
    scenario = "driver.user_0 = [[0, 0], [10, 10]]\n[[event]]\nat_s = 1\nset.user_0 = -1"
    assert drive(scenario, 2)["user_0"][-1] == -1


def test_a_long_lived_bench_reuses_finished_actions(drive):
    drive('[[event]]\nname = "late"\nat_s = 1.9\nset.user_1 = 7', 0)
    for count in range(1500):
        drive.bench.set(user_0=count)
        drive.bench.run(0.001)
    drive.bench.run(0.5)
    assert (drive.bench["user_0"], drive.bench["user_1"]) == (1499, 7)


def test_a_refused_request_changes_nothing(drive):
    drive("", 0.1)
    with pytest.raises(InputError, match="mu"):
        drive.bench.set(user_0=3, mu=-1)
    drive.bench.set(user_1=1)
    drive.bench.run(0.1)
    assert [drive.bench[name] for name in ("user_0", "user_1", "mu")] == [0, 1, 1]


def test_run_until_stops_at_the_tick_and_says_when_it_timed_out(drive):
    drive("driver.user_0 = [[0, 0], [10, 10]]", 0)
    assert drive.bench.run_until("user_0 >= 2", 5)
    assert drive.bench.time_s == pytest.approx(2.002, abs=0.0011)
    assert not drive.bench.run_until("user_0 >= 9", 1)
    assert drive.bench.run(7).sim_s == pytest.approx(10.002, abs=0.0011)
