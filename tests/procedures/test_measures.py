"""The measurements, on made-up traces whose answers are known in closed form."""

import numpy as np
import pytest
from pytest import approx

from hilbench.plant.vehicle import load_vehicle
from hilbench.procedures import abs as braking
from hilbench.procedures import acc, aeb_ncap, aeb_r152, lane_change, measures, step_steer
from hilbench.procedures import sine_with_dwell as swd
from hilbench.procedures.findings import Findings, NotMeasurable
from hilbench.procedures.samples import Samples
from hilbench.verdicts import CaseResult
from hilbench.world.names import Names

SEDAN = load_vehicle({})
T = np.arange(1, 8001) / 1000


class Made(dict):
    """Columns in SI that convert as a trace's do."""

    def __missing__(self, text):
        name = Names().readable(text)
        return dict(self)[name.quantity.name] / name.factor


def samples(**columns):
    return Samples(Made({name: value + 0 * T for name, value in columns.items()}, scene_time=T))


def values(found):
    return {criterion.name: criterion.value for criterion in found.criteria}


def sine_run(amplitude=100.0, side=1, decay_s=1.0, offset=0.0, yaw=None):
    """The yaw rate peaks at -30 deg/s at 3 s, and decays as a bell. ay is a steady 4 m/s^2."""
    t = T - 1.5
    steer = np.select(
        [t < 0, t < 0.75 / 0.7, t < 0.75 / 0.7 + 0.5, t < 1 / 0.7 + 0.5],
        [0, np.sin(1.4 * np.pi * t), -1, np.sin(1.4 * np.pi * (t - 0.5))],
    )
    if yaw is None:
        yaw = -30 * np.exp(-(((T - 3) / np.where(T < 3, 0.3, decay_s)) ** 2))
        yaw += 40 * np.exp(-(((T - 1.9) / 0.12) ** 2))
    return samples(
        steer_wheel_angle=np.radians(side * amplitude * steer + offset),
        yaw_rate=np.radians(side * yaw + offset),
        ay=side * 4.0 * (t > 0) + offset,
        speed=80 / 3.6,
        sideslip=0.0,
    )


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("amplitude", [20, 28, 100, 300])
def test_peak_ratios_and_displacement_despite_sensor_offsets(amplitude, side):
    found = swd.judge(sine_run(amplitude, side, decay_s=1.5, offset=3.0), side, 80, 1.83)
    begin, completion = (found.measurements[f"{n}_of_steer_s"] for n in ("begin", "completion"))
    # The filter rounds the corners at both ends of the steer.
    assert begin == approx(1.5 + np.arcsin(5 / amplitude) / (1.4 * np.pi), abs=0.008)
    assert completion == approx(1.5 + 1 / 0.7 + 0.5, abs=0.02)
    assert found.measurements["peak_yaw_rate_degps"] == approx(-30 * side, abs=0.1)
    assert list(values(found).values()) == approx(
        [
            100 * np.exp(-(((completion + 1.0 - 3) / 1.5) ** 2)),
            100 * np.exp(-(((completion + 1.75 - 3) / 1.5) ** 2)),
            0.5 * 4 * 1.07**2,
        ],
        rel=0.03,
    )
    assert [criterion.passed for criterion in found.criteria] == [False, True, True]


def test_the_peak_is_the_first_after_the_reversal_not_the_largest():
    yaw = -20 * np.exp(-(((T - 2.8) / 0.2) ** 2)) - 50 * np.exp(-(((T - 4.43) / 0.4) ** 2))
    found = swd.judge(sine_run(yaw=yaw), 1, 80, None)
    assert values(found)["yaw rate ratio at 1.00 s"] == approx(250, rel=0.01)


@pytest.mark.parametrize("way", [1, -1])
def test_a_spin_either_way_fails_both_ratios(way):
    found = swd.judge(sine_run(yaw=way * 20 * np.maximum(T - 1.5, 0)), 1, 80, None)
    assert [criterion.passed for criterion in found.criteria] == [False, False]


def test_a_run_without_steering_is_not_measurable():
    with pytest.raises(NotMeasurable):
        swd.judge(sine_run(amplitude=0), 1, 80, None)


def test_a_is_where_the_regression_reaches_three_tenths_of_g():
    steer = 13.5 * np.maximum(T - 1, 0)
    ay_g = np.minimum(np.maximum(steer - 2, 0) / 100, 0.4 + steer / 1e4)
    run = samples(steer_wheel_angle=-np.radians(steer), ay=-9.81 * ay_g, speed=80 / 3.6)
    assert swd.judge_ramp(run, -1, 80).measurements == {"a_deg": 32.0}


@pytest.mark.parametrize(
    ("a", "count", "ending"), [(30, 16, [255, 270]), (44, 11, [264, 286]), (50, 10, [275, 300])]
)
def test_the_series_ends_at_the_larger_of_6_5_a_and_270_but_not_over_300(a, count, ending):
    series = swd.amplitudes(a)
    assert (series[0], len(series), series[-2:]) == (1.5 * a, count, approx(ending))


@pytest.mark.parametrize("hz", [3, 6, 9])
def test_the_filter_has_twelve_poles_and_no_phase(hz):
    wave = np.sin(2 * np.pi * hz * T)
    gain = 1 / (1 + (hz / 6) ** 12)
    assert measures.low_pass(T, wave, 6)[2000:6000] == approx(gain * wave[2000:6000], abs=1e-3)


def test_the_onset_goes_back_from_one_to_three_tenths_and_skips_a_brake_jerk():
    decel = 10 * np.maximum(T - 4, 0) + 0.6 * ((T > 2) & (T < 2.3))
    assert measures.onset(T, decel, 0.3, 1.0) == approx(4.03)
    assert measures.onset(T, np.minimum(decel, 0.9), 0.3, 1.0) is None


def test_the_envelope_averages_over_its_windows_and_follows_the_speed():
    def envelope(start_mps, accel):
        found = Findings()
        acc.envelope(samples(speed=start_mps + np.cumsum(accel) / 1000, accel=accel), found)
        return found

    one_second = envelope(40, np.interp(T, [2, 2.5, 3, 3.5], [0, -4, -4, 0]))
    assert list(values(one_second).values()) == approx([2.0, 0, 4.0], abs=0.03)
    assert [(c.limit, c.passed) for c in one_second.criteria] == [(3.5, 1), (2, 1), (2.5, 0)]
    slow_ramp = envelope(60, np.interp(T, [1, 3], [0, -3]))
    assert values(slow_ramp)["negative jerk over 1 s"] == approx(1.5, abs=0.01)
    assert [c.limit for c in envelope(12.5, 0 * T).criteria] == approx([4.25, 3.0, 3.75])


def test_the_demand_is_read_from_any_command_but_not_from_the_pedal():
    def demand(**commands):
        quiet = {name: 0 if "add" in name else np.nan for name in measures.DEMAND}
        run = samples(**quiet | {"master_pressure": 20e5} | commands)
        return measures.braking_demand(run, SEDAN)[0]

    assert demand() == demand(accel_request=2) == demand(brake_pressure_fl=5e5) == 0
    assert demand(accel_request=-2, aeb_accel_request=-6) == 6
    assert demand(brake_force_request=-3000) == 2
    assert demand(brake_pressure_fl=44e5) == demand(brake_add_fr=24e5) == approx(24 * 20 / 480)


def test_a_steady_stop_gives_its_rate_distance_and_mean_deceleration():
    speed = np.maximum(100 / 3.6 - 7 * np.maximum(T - 1, 0), 0)
    run, found = samples(speed=speed, vy=0.0, odometer=np.cumsum(speed) / 1000), Findings()
    braking.stops_short(run, found)
    assert list(values(found).values()) == approx([(100 / 3.6) ** 2 / 14, 7], rel=1e-3)
    assert braking.braking_rate(run, 45, 15) == approx(0.849 / (30 / 3.6 / 7), rel=1e-3)
    even = load_vehicle({"mu_rear": 1.0})
    assert braking.best_braking(even, 0.8) == approx(0.8)


def test_a_second_order_step_gives_its_overshoot_and_peak_time():
    t, damping, omega = np.maximum(T - 1, 0), 0.5, 8.0
    ringing = omega * np.sqrt(1 - damping**2)
    wave = np.cos(ringing * t) + damping * omega / ringing * np.sin(ringing * t)
    step = step_steer.describe(T, -3 * (1 - np.exp(-damping * omega * t) * wave), 1.0)
    assert step == approx((-3, 2.126 / omega, np.pi / ringing, 16.30), rel=5e-3)


def test_the_linear_model_has_the_textbook_gain():
    model = step_steer.linear_model(SEDAN, 25.0)
    gain = 25 / (2.7 + (1 / 13 - 1 / 26) / 9.81 * 25**2)
    assert (-model.C @ np.linalg.solve(model.A, model.B)).ravel() == approx([gain, 25 * gain])


def test_a_car_that_goes_straight_through_the_course_is_across_the_side_lane():
    run = samples(station=12 * T, lateral=0.0, lane_heading=0.0)
    assert lane_change.cone_clearance(run, SEDAN, 1) == approx(-(0.9 + 1.115 + 1))
    assert lane_change.cone_clearance(run.between(0, 3.5), SEDAN, 1) == approx(1.115 - 0.9)


def test_the_highest_entry_speed_is_one_that_passed_to_both_sides():
    verdicts = {"left-40": "pass", "right-40": "pass", "left-50": "pass", "right-50": "fail"}
    results = [CaseResult("lane-change", *pair) for pair in verdicts.items()]
    assert lane_change.PROCEDURE.conclusion(results).endswith("is 40 km/h")


def test_the_tables_of_impact_speed_and_overlap():
    speeds = (40, 41, 42, 43, 50, 60)
    assert [aeb_r152.most_impact_kph(v, "running-order") for v in speeds] == [0, 0, 0, 15, 25, 35]
    assert [aeb_r152.most_impact_kph(v, "maximum") for v in speeds] == [0, 10, 10, 15, 25, 35]
    offsets = [aeb_ncap.offset_m(percent, 1.8) for percent in (100, 50, -75)]
    assert offsets == approx([0, 1.71 / 2, -(1.71 / 2 - 0.45)])


@pytest.mark.parametrize("value", [None, np.nan, np.inf])
@pytest.mark.parametrize("relation", ["<=", ">="])
def test_a_value_that_is_no_number_meets_no_limit(value, relation):
    found = Findings()
    found.require("x", value, relation, 1)
    assert not found.criteria[0].passed


def test_a_plot_keeps_a_spike_of_one_sample():
    found = Findings()
    found.plot("y", T, {"spike": 9.0 * (T[4321] == T)})
    (curve,) = found.plots[0].curves
    assert max(curve.y) == 9 and len(curve.y) < 300
