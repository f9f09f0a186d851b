"""The step, through the record that the loop holds."""

import numpy as np
import pytest

from hilbench import InputError, Plant
from hilbench.native import flat, new_record
from hilbench.plant import forces, maths
from hilbench.plant.car import CAR, STEPS, advance, build_car, place
from hilbench.plant.layout import View
from hilbench.plant.vehicle import MODELS, PRESETS, load_vehicle


def new_car(speed=0.0, substep_s=1e-3, **table):
    car = new_record(CAR)
    build_car(car, load_vehicle(table), substep_s)
    place(car, 0.0, 0.0, 0.0, speed)
    return car, car["controls"], car["motion"]


def log(car, field, steps, stride=1):
    values = []
    for _ in range(steps // stride):
        advance(car, stride)
        values.append(np.copy(car["motion"][field]))
    return np.array(values)


@pytest.mark.parametrize("model", MODELS)
def test_numpy_the_loops_car_and_a_fleet_give_the_same_bits(model):
    car, controls, motion = new_car(20.0, model=model)
    controls["steer"], controls["drive_torque"], controls["brake_torque"] = 0.1, 500, 200
    controls["mu"], controls["slope"] = [0.3, 1, 0.5, 1], 0.1
    plain = flat(car).copy()[:, None]
    for _ in range(40):
        STEPS[MODELS.index(model)](View(plain))
    advance(car, 40)
    assert np.array_equal(plain[:, 0], flat(car), equal_nan=True)

    fleet = Plant(count=11, model=model, speed=20.0)
    fleet.command(steer=0.1, drive_torque=500, brake_torque=200, mu=[0.3, 1, 0.5, 1], grade=0.1)
    fleet.step(0.04)
    assert (fleet.state(10).vy, fleet.state(10).y) == (motion["vy"], motion["y"])
    assert tuple(fleet.books(10).values()) == car["books"].tolist()


def test_a_broken_force_opens_the_books(monkeypatch):
    def leak():
        car, controls, _ = new_car(20.0)
        controls["steer"] = 0.05
        for _ in range(50):
            STEPS[0](View(flat(car)[:, None]))
        return abs(car["books"]["residual"]) / car["books"]["flow"]

    assert leak() < 1e-10
    sound = forces.Axes.on_body
    monkeypatch.setattr(forces.Axes, "on_body", lambda axes, x, y: sound(axes, x, 1.01 * y))
    assert leak() > 1e-4


def test_own_sine_cosine_and_exponential_match_numpys():
    angles = np.random.default_rng(0).uniform(-2000, 2000, 10_000)
    assert np.allclose(maths.cos_sin(angles), [np.cos(angles), np.sin(angles)], 0, 1e-15)
    assert np.allclose(maths.decay(abs(angles) / 40), np.exp(-abs(angles) / 40), 0, 1e-15)


@pytest.mark.parametrize("model", MODELS)
def test_steering_at_rest_moves_nothing_and_the_car_then_pulls_away(model):
    car, controls, motion = new_car(model=model)
    controls["steer"] = 0.3
    advance(car, 2000)
    assert (motion["x"], motion["y"], motion["yaw_rate"]) == (0, 0, 0)
    controls["drive_torque"] = 300
    advance(car, 5000)
    assert motion["vx"] > 2
    assert motion["yaw_rate"] == pytest.approx(motion["vx"] * np.tan(0.3) / 2.7, rel=0.04)


@pytest.mark.parametrize("model", MODELS)
def test_reversing_turns_at_the_geometric_rate_with_a_negative_speed(model):
    plant = Plant(model=model, speed=-3.0)
    plant.command(steer=0.3, speed=-3.0)
    plant.step(10.0)
    state = plant.state()
    assert state.vx == pytest.approx(-3.0, abs=1e-3) and max(state.wheel_spin) < 0
    assert state.yaw_rate == pytest.approx(-3 * np.tan(0.3) / 2.7, rel=0.04)


@pytest.mark.parametrize("model", MODELS)
def test_brakes_stop_the_car_and_never_drive_it_backwards(model):
    car, controls, motion = new_car(10.0, model=model, drag_area_m2=0, rolling_resistance=0)
    controls["brake_torque"] = (
        8 * 0.32 * (1500 + 4 * 1.2 / 0.32**2) * np.array([20, 20, 5.5, 5.5]) / 51
    )
    x = log(car, "x", 5000, 10)
    assert x.max() == pytest.approx(6.25 + 10 * 0.03, rel=0.01)
    assert x.max() - x[-1] < 0.015
    assert not motion["wheel_spin"].any()
    assert abs(motion["vx"]) < 1e-6 and abs(motion["ax"]) < 1e-4


@pytest.mark.parametrize("model", MODELS)
def test_ten_minutes_parked_leave_no_subnormal_to_slow_the_step(model):
    car, controls, _ = new_car(5.0, model=model)
    controls["steer"], controls["drive_torque"], controls["brake_torque"] = 0.05, 100, 1000
    advance(car, 3000)
    controls["steer"] = controls["drive_torque"] = controls["brake_torque"] = 0
    for steps in (5000, 15_000, 40_000, 540_000):
        advance(car, steps)
        with np.errstate(under="raise"):  # every intermediate result, not only the states
            STEPS[MODELS.index(model)](View(flat(car)[:, None]))
    assert abs(car["motion"]["vx"]) < 1e-9


def test_an_hours_books_lose_nothing_to_rounding():
    plant = Plant(speed=30.0, substep_s=0.01)
    plant.command(speed=30.0)
    ticks = []
    for _ in range(3600):
        plant.step(1.0)
        ticks.append(plant.energy_step())
    assert plant.books().drive == pytest.approx(np.sum(ticks), rel=1e-14)


def test_steering_obeys_its_rate_limit_lag_and_lock_unless_a_robot_steers():
    car, controls, motion = new_car()
    controls["steer"] = 2.0
    advance(car, 300)
    assert motion["steer"] == pytest.approx(1.5 * (0.3 - 0.02), abs=1e-3)
    advance(car, 1000)
    assert motion["steer"] == pytest.approx(0.6)
    controls["steer"], controls["robot"] = -2.0, 1
    advance(car, 1)
    assert motion["steer"] == -0.6


def test_brake_and_drive_follow_their_first_order_lags():
    car, controls, motion = new_car(10.0)
    controls["drive_torque"], controls["brake_torque"] = 400, [100, 0, 0, -50]
    advance(car, 30)
    assert motion["drive_torque"] == pytest.approx(400 * (1 - np.exp(-0.2)))
    assert motion["brake_torque"] == pytest.approx([100 * (1 - np.exp(-1)), 0, 0, 0])


def test_the_drive_keeps_to_its_torque_and_power():
    car, controls, motion = new_car(30.0)
    controls["drive_torque"] = 1e6
    advance(car, 2000)
    assert motion["drive_torque"] * motion["wheel_spin"][0] == pytest.approx(110e3, rel=0.01)
    place(car, 0.0, 0.0, 0.0, 0.0)
    assert motion["drive_torque"] == 2500


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("sign", [1, -1])
def test_the_rev_limit_holds_wheels_that_spin_on_ice(preset, sign):
    vehicle = load_vehicle({"preset": preset})
    car, controls, _ = new_car(preset=preset, substep_s=vehicle.max_substep_s)
    controls["drive_torque"], controls["mu"] = sign * 1e6, 0.05
    shares = np.repeat([vehicle.drive_share_front, 1 - vehicle.drive_share_front], 2) / 2
    fastest = (sign * log(car, "wheel_spin", 1000) @ shares).max() * vehicle.wheel_radius_m * 3.6
    assert 0.95 < fastest / vehicle.max_speed_kph < 1.1


def test_placing_forgets_the_past_and_starts_the_brakes_at_their_controls():
    used, controls, _ = new_car(20.0)
    controls["steer"], controls["brake_torque"] = 0.2, 900
    advance(used, 700)
    fresh, _, motion = new_car()
    fresh["controls"] = controls
    for car in (used, fresh):
        place(car, 1.0, 2.0, 0.5, 8.0)
    assert np.array_equal(flat(used), flat(fresh), equal_nan=True)
    assert motion["brake_torque"].tolist() == [900] * 4
    assert motion["wheel_spin"].tolist() == [25] * 4


def test_braking_one_side_or_on_split_friction_turns_the_car_that_way():
    for brakes, mu in (([500, 0, 500, 0], 1.0), (1500, [1, 0.1, 1, 0.1])):
        car, controls, motion = new_car(20.0)
        controls["brake_torque"], controls["mu"] = brakes, mu
        advance(car, 500)
        assert motion["yaw_rate"] > 0.03


@pytest.mark.parametrize("model", MODELS)
def test_ice_limits_braking_and_drive_on_every_model(model):
    car, controls, _ = new_car(20.0, model=model, drag_area_m2=0, rolling_resistance=0)
    controls["mu"], controls["brake_torque"] = 0.1, 3000
    assert 0.07 * 9.81 < -log(car, "ax", 1000).min() < 0.102 * 9.81
    controls["brake_torque"], controls["drive_torque"] = 0, 2500
    place(car, 0.0, 0.0, 0.0, 20.0)
    assert 0.03 * 9.81 < log(car, "ax", 1000).max() < 0.06 * 9.81


@pytest.mark.parametrize("model", MODELS)
def test_the_front_tyres_carry_their_share_of_a_steady_turn(model):
    car, controls, motion = new_car(15.0, model=model)
    controls["steer"] = 0.03
    advance(car, 3000)
    assert motion["ay"] == pytest.approx(motion["vx"] * motion["yaw_rate"], rel=0.01)
    assert motion["front_side_force"] == pytest.approx(1500 * motion["ay"] * 1.55 / 2.7, rel=0.02)


def test_a_tall_car_reports_two_lifted_wheels_and_a_sedan_none():
    for height, lifted in ((0.55, 0), (1.3, 2)):
        car, controls, _ = new_car(25.0, cg_height_m=height)
        controls["steer"] = 0.08
        assert log(car, "wheels_lifted", 2000, 10).max() == lifted


def test_load_sensitivity_costs_grip_where_load_is_transferred():
    def most_grip(sensitivity):
        car, controls, _ = new_car(25.0, load_sensitivity=sensitivity, mu_rear=1.3)
        controls["steer"] = 0.2
        return log(car, "ay", 1500, 10)[-1]

    # The front axle slides. Its loads are Fz (1 +- t), so its force falls by sensitivity t^2.
    ay = most_grip(0.2)
    transfer = 0.55 * ay * 0.55 / 1.55 / (9.81 * 1.55 / 2.7 / 2)
    assert 1 - ay / most_grip(0.0) == pytest.approx(0.2 * transfer**2, rel=0.3)


def test_a_substep_too_long_for_the_vehicle_is_refused():
    with pytest.raises(InputError, match=r"substep_s = 0\.01: too long for the vehicle roboracer"):
        new_car(preset="roboracer", substep_s=0.01)
