import numpy as np
import pytest
from scipy import signal

from benchmarks.validation import NO_RESISTANCE
from hilbench import Plant
from hilbench.plant.analysis import analyse, linear_bicycle, tire_curves
from hilbench.plant.vehicle import load_vehicle


@pytest.fixture(scope="module")
def sedan():
    return analyse(load_vehicle({}))


def test_the_sedan_understeers_with_a_characteristic_speed_of_94_kph(sedan):
    assert sedan.understeer_rad_per_mps2 == pytest.approx(3.92e-3, rel=1e-3)
    assert sedan.characteristic_speed_mps * 3.6 == pytest.approx(94.5, abs=0.1)
    assert sedan.critical_speed_mps is None
    peak = sedan.sweep.speed_mps[np.argmax(sedan.sweep.yaw_gain_per_s)]
    assert peak == pytest.approx(sedan.characteristic_speed_mps, rel=0.01)


def test_resistances_are_drag_and_rolling(sedan):
    assert sedan.sweep.drag_n == pytest.approx(0.39 * np.square(sedan.sweep.speed_mps))
    assert sedan.sweep.rolling_n[0] == pytest.approx(147.15)


def test_the_state_space_predicts_the_plants_step_response(sedan):
    stiff = {"relaxation_y_m": 0.01, "substep_s": 1e-3}
    plant, log = Plant(model="single-track", speed=80 / 3.6, **stiff, **NO_RESISTANCE), [(0, 0)]
    plant.command(steer=1e-3, robot=1)
    for _ in range(100):
        plant.step(0.01)
        log.append((plant.state().vy, plant.state().yaw_rate))
    system = sedan.linear.a, np.array([sedan.linear.b]).T, np.eye(2), np.zeros((2, 1))
    _, expected = signal.step(system, T=np.linspace(0, 1, 101))
    assert (abs(np.array(log) / 1e-3 - expected).max(0) < 0.02 * abs(expected).max(0)).all()


def test_a_pole_crosses_zero_at_the_critical_speed():
    vehicle = load_vehicle({"cornering_front_per_rad": 26, "cornering_rear_per_rad": 13})
    analysis = analyse(vehicle, 30.0)
    assert analysis.critical_speed_mps * 3.6 == pytest.approx(94.5, abs=0.1)
    assert not analysis.linear.stable and analysis.yaw_gain_per_s is None
    assert max(linear_bicycle(vehicle, analysis.critical_speed_mps).poles)[0] == pytest.approx(
        0, abs=1e-9
    )


@pytest.mark.parametrize("model", ["two-track", "single-track"])
def test_tyre_curves_are_the_magic_formula(model):
    front, rear = 14715 * 1.55 / 5.4, 14715 * 1.15 / 5.4
    tyres = [(front, 1.0, 20), (rear, 0.95, 20), (front, 1.0, 13), (rear, 0.95, 26)]
    for curve, (load, mu, stiffness) in zip(
        tire_curves(load_vehicle({"model": model})), tyres, strict=True
    ):
        expected = (
            mu * load * np.sin(1.45 * np.arctan(stiffness / (1.45 * mu) * np.array(curve.slip)))
        )
        assert curve.force_n == pytest.approx(expected, rel=5e-5)
        assert curve.peak_slip == pytest.approx(curve.slip[expected.argmax()], rel=0.02)
        assert curve.peak_force_n == pytest.approx(mu * load)


def test_the_tangent_turns_indefinite_near_the_limit_of_grip(sedan):
    assert len(sedan.tangent_indefinite) == 3
    assert all(0.7 < onset.ay_mps2 / 9.81 < 1 for onset in sedan.tangent_indefinite)


def test_a_tall_car_tips_before_it_slides():
    tall = {"cg_height_m": 1.6, "roll_share_front": 0.574, **NO_RESISTANCE}
    assert analyse(load_vehicle(tall)).tangent_indefinite[1].tips_first


def test_the_kinematic_model_steers_neutrally_and_has_no_tyres():
    analysis = analyse(load_vehicle({"model": "kinematic"}), 10.0)
    assert analysis.yaw_gain_per_s == pytest.approx(10 / 2.7)
    assert analysis.linear is None and analysis.tires == []
