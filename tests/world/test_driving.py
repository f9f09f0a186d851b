import math

import numpy as np
import pytest


def test_the_speed_hold_starts_from_rest_holds_and_stops_on_a_grade(drive):
    trace = drive("road.grade = 0.1\ndriver.speed_hold_kph = [[0, 50], [20, 50], [25, 0]]", 35)
    assert trace["speed_kph"][19_000] == pytest.approx(50, abs=0.1)
    assert trace["station"][-1] - trace["station"][30_000] == pytest.approx(0, abs=1e-4)
    assert trace["ax"][-1] == pytest.approx(9.81 * math.sin(math.atan(0.1)), abs=1e-3)
    assert trace["accel"][-1] == pytest.approx(0, abs=1e-3)


def test_reverse_is_reported_as_negative_speed(drive):
    trace = drive('[driver]\ngear = "reverse"\nspeed_hold = 2', 10)
    assert trace["speed"][-1] == pytest.approx(-2, abs=0.01)
    assert trace["reversing"][-1] == 1


@pytest.mark.parametrize("setting", ["ignition = false", 'gear = "neutral"', 'gear = "park"'])
def test_the_accelerator_does_nothing_without_ignition_and_gear(drive, setting):
    assert drive(f"[driver]\naccelerator = 1\n{setting}", 2)["odometer"][-1] < 1e-6


def test_the_lane_driver_follows_bends_both_ways(drive):
    trace = drive(
        """
        start.speed_kph = 72
        driver.speed_hold_kph = 72
        road.sections = [
            { length_m = 50 },
            { length_m = 400, radius_m = 200 },
            { length_m = 400, radius_m = -200 },
        ]
        """,
        40,
    )
    assert trace["yaw_rate"][[18_000, 38_000]] == pytest.approx([0.1, -0.1], rel=0.01)
    assert np.abs(trace["lateral"]).max() < 0.6
    inside = slice(5_000, 20_000)
    radius = np.hypot(trace["x"][inside] - 50, trace["y"][inside] - 200)
    assert trace["lateral"][inside] == pytest.approx(200 - radius, abs=1e-6)
    assert trace["lane_curvature"][18_000] == 1 / 200


def test_a_free_steering_wheel_returns_to_centre(drive):
    scenario = (
        'start.speed_kph = 80\ndriver.steer_deg = 20\n[[event]]\nat_s = 2\nset.steering = "off"'
    )
    trace = drive(scenario, 6)
    assert trace["driver_torque"][1990] == pytest.approx(trace["ay"][1990], rel=0.03)
    assert abs(trace["steer_wheel_angle_deg"][-1]) < 0.1


def test_only_the_robot_outruns_the_cars_steering_rate(drive):
    def fastest(mode):
        scenario = f'[driver]\nsteering = "{mode}"\nsteer_deg = [[0, 0], [0.1, 300]]'
        return drive(scenario, 1)["steer_wheel_rate"].max()

    assert fastest("hands") <= 1.5 * 16 * 1.001
    assert fastest("robot") == pytest.approx(math.radians(3000), rel=0.01)


def test_each_wheel_finds_its_own_patch(drive):
    trace = drive('start.speed_kph = 36\nroad.patches = [{mu = "ice", from_m = 10, left_m = 0}]', 2)
    first = {w: trace["station"][trace[f"wheel_mu_{w}"] == 0.1][:1] for w in ("fl", "fr", "rr")}
    assert not first["fl"].size
    assert [first["fr"][0], first["rr"][0]] == pytest.approx([10 - 1.15, 10 + 1.55], abs=0.011)


def test_the_line_margin_turns_negative_as_a_tyre_crosses(drive):
    trace = drive("start = { speed_kph = 50, lateral_m = 1.0 }", 0.01)
    assert trace["line_margin"][-1] == pytest.approx(1.75 - 0.06 - 1.0 - 1.55 * 1.13 / 2)
