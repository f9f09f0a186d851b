import dataclasses
import math

import numpy as np
import pytest

from benchmarks.validation import DYNAMIC, NO_LAG
from benchmarks.validation.energy import mismatch
from hilbench import InputError, Plant
from hilbench.plant import hamiltonian as form
from hilbench.plant.fleet import Fleet
from hilbench.plant.vehicle import MODELS, PRESETS, load_vehicle


def layout(v):
    """Each contact's place, steering share, static load, friction and stiffnesses."""
    sides = [1, -1] if v.model == "two-track" else [0]
    weight = v.mass_kg * 9.81 / v.wheelbase_m / len(sides)
    axles = (
        (
            v.cg_to_front_m,
            v.track_front_m,
            1,
            v.cg_to_rear_m,
            v.mu_front,
            v.cornering_front_per_rad,
        ),
        (-v.cg_to_rear_m, v.track_rear_m, 0, v.cg_to_front_m, v.mu_rear, v.cornering_rear_per_rad),
    )
    return [
        (complex(x, side * track / 2), steered, arm * weight, mu, cornering)
        for x, track, steered, arm, mu, cornering in axles
        for side in sides
    ]


def random_sample(v, random, slip):
    """A state with slips near `slip`, whether a tyre is past its peak, and the most grip used."""
    vx = random.choice([-0.5, 1, 1, 1]) * random.uniform(3, 18)
    vy, yaw_rate, steer = random.uniform(-slip, slip, 3) * [vx, vx / v.wheelbase_m, 1]
    spins, scaled, grips = [], [], []
    for place, steered, load, mu, cornering in layout(v):
        hub = (complex(vx, vy) + 1j * yaw_rate * place) * np.exp(-1j * steer * steered)
        ratio = random.uniform(-slip, slip)
        spins.append(hub.real * (1 + ratio) / v.wheel_radius_m)
        combined = math.hypot(v.slip_stiffness * ratio, cornering * hub.imag / hub.real)
        scaled.append(combined / (v.tire_shape * mu))
        grips.append(mu * load)
    springs = random.uniform(-0.3, 0.3, 2 * len(spins)) * np.tile(grips, 2)
    sample = form.Sample(v, [vx, vy, yaw_rate, *spins, *springs], steer=steer)
    angle = v.tire_shape * math.atan(max(scaled))
    return sample, angle > math.pi / 2, math.sin(min(angle, math.pi / 2))


@pytest.fixture(scope="module")
def states():
    """400 states, of which half have a tyre past its peak."""
    random, found = np.random.default_rng(7), []
    for v in (load_vehicle({"preset": p, "model": m}) for p in PRESETS for m in DYNAMIC):
        for past, slips in ((False, (0.002, 0.05)), (True, (0.2, 0.6))):
            drawn = iter(lambda v=v, s=slips: random_sample(v, random, random.uniform(*s)), None)
            matching = (state for state in drawn if state[1] == past)
            found += [next(matching) for _ in range(25)]
    return found


def lowest_eigenvalue(matrix):
    """Relative to the largest, after scaling the diagonal to 1: the rows differ in their units."""
    scale = 1 / np.sqrt(np.maximum(abs(matrix.diagonal()), 1e-30))
    eigenvalues = np.linalg.eigvalsh(matrix * np.outer(scale, scale))
    return eigenvalues[0] / eigenvalues[-1]


def test_j_is_skew_and_r_symmetric_and_never_indefinite(states):
    for sample, _, _ in states:
        j, r = form.interconnection(sample), form.dissipation(sample)
        assert np.array_equal(j, -j.T) and j.any()
        assert np.array_equal(r, r.T)
        assert lowest_eigenvalue(r) > -1e-12


def test_the_gradient_of_the_hamiltonian_is_the_velocity(states):
    random = np.random.default_rng(0)
    for sample, _, _ in states[::2]:
        p, inverse = form.momentum(sample), np.linalg.inv(form.mass(sample))
        nudge = 1e-4 * p * random.normal(size=len(p))
        up, down = (
            form.hamiltonian(dataclasses.replace(sample, velocity=inverse @ moved))
            for moved in (p + nudge, p - nudge)
        )
        assert (up - down) / 2 == pytest.approx(sample.velocity @ nudge, rel=1e-6)


def test_the_hamiltonian_of_a_rolling_car_is_its_kinetic_energy():
    expected = 0.5 * 1500 * 20**2 + 4 * 0.5 * 1.2 * (20 / 0.32) ** 2
    for model in MODELS:
        assert form.hamiltonian(Plant(model=model, speed=20).sample()) == pytest.approx(expected)


def test_steering_alone_never_adds_energy(states):
    for sample, _, _ in states:
        assert sample.velocity @ form.right_hand_side(sample) < 0


@pytest.mark.parametrize("model", MODELS)
def test_a_live_car_gains_no_energy_from_wild_steering(model):
    plant, random = Plant(PRESETS, model=model, speed=15.0), np.random.default_rng(1)
    for _ in range(200):
        plant.command(steer=random.uniform(-0.6, 0.6, 4), robot=1)
        plant.step(0.01)
        assert all(tick.kinetic + tick.stored <= 0 for tick in map(plant.last_tick, range(4)))


def test_the_tangent_is_definite_below_half_the_grip_and_indefinite_somewhere_above(states):
    gentle = [sample for sample, _, grip in states if grip < 0.5]
    assert len(gentle) > 50
    assert min(lowest_eigenvalue(form.tangent_dissipation(sample)) for sample in gentle) > -1e-8
    past = [form.tangent_dissipation(sample) for sample, is_past, _ in states if is_past]
    assert sum(lowest_eigenvalue(tangent) < -1e-6 for tangent in past) > len(past) / 2


def test_the_tangent_of_a_straight_run_is_the_linear_bicycles():
    tangent = form.tangent_dissipation(Plant(speed=20.0, drag_area_m2=0.0).sample())
    front, rear = 13 * 14715 * 1.55 / 2.7, 26 * 14715 * 1.15 / 2.7
    assert tangent[1, 1] == pytest.approx((front + rear) / 20, rel=1e-4)
    assert tangent[1, 2] == pytest.approx((1.15 * front - 1.55 * rear) / 20, rel=1e-4)


def test_the_step_follows_the_right_hand_side_from_any_state(states):
    for sample, _, _ in states[::5]:
        v = sample.vehicle
        fleet, wheels = Fleet([v], 1e-6), len(layout(v))
        p, rows = form.momentum(sample), np.arange(4) * wheels // 4
        for n, name in enumerate(("vx", "vy", "yaw_rate")):
            fleet.write(f"motion.{name}", sample.velocity[n])
        fleet.write("contacts.spin", sample.velocity[3 + rows])
        fleet.write("contacts.deflection_x", p[3 + wheels + rows])
        fleet.write("contacts.deflection_y", p[3 + 2 * wheels + rows])
        fleet.write("controls.steer", sample.steer)
        fleet.write("controls.robot", 1.0)
        fleet.write("controls.slope", 0.1)
        fleet.advance(1e-6)
        assert mismatch(sample, form.sample_of(v, fleet.cells(0)), 1e-6) < 1.6e-4


@pytest.mark.parametrize("model", MODELS)
def test_each_power_is_the_rate_of_its_line_in_the_books(model):
    plant = Plant(model=model, speed=15.0, **NO_LAG)
    plant.command(steer=0.05, accelerator=0.3, brake_pedal=0.05, grade=0.1)
    plant.step(1.0)
    sample = plant.sample()
    plant.step(1e-5)
    power, tick = form.power(sample), plant.last_tick()
    for line in ("drive", "brake", "dissipated", "grade"):
        assert getattr(power, line) == pytest.approx(tick[line] / 1e-5, rel=1e-4)
    assert power.total == pytest.approx(sample.velocity @ form.right_hand_side(sample))
    assert form.output(sample) @ form.inputs(sample) == pytest.approx(power.drive - power.brake)


@pytest.mark.parametrize("model", MODELS)
def test_a_car_held_on_a_grade_is_at_rest_in_the_form_too(model):
    plant = Plant(model=model)
    plant.command(brake_pedal=1.0, grade=0.2)
    plant.step(20.0)
    assert abs(form.right_hand_side(plant.sample())).max() < 1e-3


def test_an_outside_force_accelerates_and_works():
    sample, push = Plant(speed=10.0).sample(), np.eye(15)[0] * 500
    assert (form.right_hand_side(sample, push) - form.right_hand_side(sample))[0] == pytest.approx(
        500
    )
    assert form.power(sample, push).external == 5000


def test_a_sample_of_the_wrong_size_is_refused():
    with pytest.raises(InputError, match="15 entries"):
        form.Sample(load_vehicle({}), [1, 2, 3])
