import copy
import math
import pickle

import numpy as np
import pytest

from benchmarks.validation import DYNAMIC, NO_RESISTANCE
from hilbench import InputError, Plant, RunError
from hilbench.plant import fleet
from hilbench.plant.vehicle import MODELS, PRESETS, load_vehicle


def turning(*args, **options):
    plant = Plant(*args, speed=10.0, **options)
    plant.command(steer=0.05, accelerator=0.2)
    return plant


def outcome(plant, index=0):
    return {**plant.state(index), "time": None}, plant.books(index)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("dt", "steps", "h"), [(0.05, 50, 1e-3), (0.007, 7, 1e-3), (1 / 60, 17, 1 / 60 / 17)]
)
def test_a_step_is_its_equal_substeps_bit_for_bit(model, dt, steps, h):
    whole, parts = turning(model=model), turning(model=model, substep_s=h)
    whole.step(dt)
    for _ in range(steps):
        parts.step(h)
    assert outcome(whole) == outcome(parts)
    assert whole.time == dt


def test_presets_cycle_and_each_vehicle_runs_as_it_would_alone():
    names, steer = ["humvee", "roboracer", "sedan"], np.linspace(-0.1, 0.1, 10)
    many = Plant(names, count=10, speed=5.0)
    many.command(steer=steer)
    many.step(0.5)
    for n in range(10):
        alone = Plant(names[n % 3], speed=5.0)
        alone.command(steer=steer[n])
        alone.step(0.5)
        assert outcome(many, n) == outcome(alone)
    assert many.states().y.tolist() == [many.state(n).y for n in range(10)]


def test_threads_change_no_bit(monkeypatch):
    results = []
    for cores in (1, 3):
        monkeypatch.setattr(fleet, "_cores", lambda cores=cores: cores)
        plant = Plant(PRESETS, 203, speed=np.linspace(0, 15, 203))
        plant.command(steer=0.1)
        plant.step(0.5)
        results.append(plant.states().y)
    assert np.array_equal(*results) and results[0][1:].all()


def test_a_copy_runs_on_by_itself():
    plant = turning(count=3)
    plant.step(0.1)
    twins = copy.deepcopy(plant), pickle.loads(pickle.dumps(plant))
    for each in (plant, *twins):
        each.step(0.1)
    assert outcome(plant) == outcome(twins[0]) == outcome(twins[1])


def test_the_ticks_books_add_up_to_the_runs():
    plant, ticks = turning(), []
    for _ in range(5):
        plant.step(0.1)
        ticks.append(plant.last_tick())
        assert plant.energy_step() == ticks[-1].drive > 0
    for line in ("kinetic", "drive", "dissipated", "flow"):
        assert plant.books()[line] == pytest.approx(sum(tick[line] for tick in ticks))


def test_the_state_has_the_rear_axles_position():
    plant = Plant()
    plant.reset(x=10, y=5, yaw=math.pi / 2)
    assert (plant.state().rear_x, plant.state().rear_y) == pytest.approx((10, 5 - 1.55))


def test_tire_use_is_one_at_the_peak_of_the_force():
    plant, log = Plant(model="single-track", speed=20.0, cg_height_m=0, **NO_RESISTANCE), []
    for steer in np.linspace(0, 0.4, 1000):
        plant.command(steer=steer, robot=1)
        plant.step(0.002)
        log.append((plant.state().front_side_force, plant.state().wheel_tire_use[0]))
    force, use = max(log)
    assert force == pytest.approx(1500 * 9.81 * 1.55 / 2.7, rel=0.002)
    assert use == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("model", DYNAMIC)
@pytest.mark.parametrize("ramp_s", [1.5, 10])
@pytest.mark.parametrize(
    "power_kw", [98, 500]
)  # its own engine cannot quite hold 20 m/s at the lock
def test_the_humvees_front_tyres_pass_their_peak_and_its_rear_never_do(model, ramp_s, power_kw):
    speeds, most = np.array([14.0, 16.0, 18.0, 20.0]), np.zeros((4, 4))
    plant = Plant("humvee", 4, model, speeds, max_power_kw=power_kw, max_speed_kph=200)
    plant.command(speed=speeds)
    while plant.time < ramp_s + 2:
        plant.command(steer=0.457 * min(1, plant.time / ramp_s))
        plant.step(0.05)
        most = np.maximum(most, plant.states().wheel_tire_use)
    assert (most[:, :2] > 1).all() and (most[:, 2:] < 1).all()
    assert plant.states().vx == pytest.approx(speeds, rel=0.02 if power_kw == 500 else 0.2)


def test_named_surfaces_and_single_wheels_set_the_friction():
    plant = Plant(count=2)
    plant.command(mu=["Wet", "ice"])
    assert plant.states().mu.tolist() == [[0.7] * 4, [0.1] * 4]
    plant.command(mu=[[1, "snow", 1, 0.3]])
    assert plant.state(1).mu == [1, 0.3, 1, 0.3]


@pytest.mark.parametrize("model", MODELS)
def test_the_speed_hold_climbs_reverses_parks_and_yields_to_a_pedal(model):
    plant = Plant(PRESETS, model=model)
    for target in (8.0, -2.0, 0.0):
        plant.command(speed=target, grade=0.1)
        plant.step(20.0)
        assert plant.states().vx == pytest.approx(target, abs=0.01)
    plant.command(brake_pedal=0.0)
    plant.step(2.0)
    assert (plant.states().vx < -1).all()


@pytest.mark.parametrize("preset", PRESETS)
def test_the_vehicle_reaches_its_stated_limits(preset):
    plant = Plant(preset)
    limits, v = plant.limits(), plant.vehicles[0]
    plant.command(speed=150.0)
    plant.step(300.0)
    assert plant.state().vx == pytest.approx(limits.top_speed, rel=0.02)

    plant = Plant(preset, drag_area_m2=0.0)
    mass = v.mass_kg + 4 * v.wheel_inertia_kgm2 / v.wheel_radius_m**2
    plant.command(drive_torque=0.9 * limits.max_accel * mass * v.wheel_radius_m)
    plant.step(0.8)
    assert plant.state().ax == pytest.approx(0.9 * limits.max_accel, rel=0.08)
    gains = 2 * (v.brake_front_nm_per_bar + v.brake_rear_nm_per_bar) * v.max_pressure_bar
    plant.command(accelerator=0)
    plant.reset(speed=15.0)
    plant.command(brake_pedal=0.9 * limits.max_decel * mass * v.wheel_radius_m / gains)
    plant.step(0.8)
    assert -plant.state().ax == pytest.approx(0.9 * limits.max_decel, rel=0.05)
    assert plant.state().tire_use < 1


def test_configure_swaps_one_vehicle_where_it_stands():
    plant, untouched, alone = turning(count=2), turning(), Plant("humvee", mass_kg=3000)
    for each in (plant, untouched):
        each.step(0.0025)
    before = plant.state(1)
    plant.configure(1, "humvee", mass_kg=3000)
    assert (plant.state(1).x, plant.state(1).vx) == (before.x, before.vx)
    assert plant.limits(1) == alone.limits() and plant.books(1).flow == 0
    for each in (plant, untouched):
        each.step(1.0)
    assert outcome(plant) == outcome(untouched)
    assert plant.state(1).x == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda p: p.configure(0, "humvy"), "did you mean humvee"),
        (lambda p: p.configure(0, mass_kg=-1), "vehicle.mass_kg"),
        (lambda p: p.configure(0, model="two-track"), "all single-track"),
        (lambda p: p.configure(0, tire_damping_s=2e-4), "too long"),
        (lambda p: p.command(steer=0.3, mu=0), "mu = 0: must be from 0.01"),
        (lambda p: p.command(steer=math.nan), "steer = nan"),
        (lambda p: p.command(steer=[0.1, 0.2]), "each of the 3 vehicles"),
        (lambda p: p.command(steer="left"), "steer: needs numbers"),
        (lambda p: p.command(mu="icy"), "did you mean ice"),
        (lambda p: p.command(speed=3, brake_pedal=1), "same control"),
        (lambda p: p.command(steer=0.3, brake_torque=[[9, 0, 0, 0]]), "use the two-track model"),
        (lambda p: p.reset(x=1, speed=math.inf), "speed = inf"),
        (lambda p: p.step(-0.1), "dt = -0.1"),
        (lambda p: p.step(math.nan), "dt = nan"),
        (lambda p: p.step(1e12), "limit of"),
    ],
)
def test_a_mistake_raises_and_changes_nothing(mistake, message):
    plant, untouched = (turning(count=3, model="single-track") for _ in range(2))
    with pytest.raises(InputError, match=message):
        mistake(plant)
    for each in (plant, untouched):
        each.step(0.2)
    assert outcome(plant) == outcome(untouched)
    assert (plant.time, plant.vehicles) == (untouched.time, untouched.vehicles)


@pytest.mark.parametrize(
    "options",
    [
        {"count": 0},
        {"count": 10**9},
        {"count": 1.5},
        {"vehicles": []},
        {"model": "bike"},
        {"substep_s": 0.02},
        {"substep_s": 0},
        {"mass": 3},
    ],
)
def test_a_plant_that_cannot_be_is_refused(options):
    with pytest.raises(InputError):
        Plant(**options)


def test_a_spare_lane_is_no_vehicle():
    with pytest.raises(IndexError, match="has 3"):
        Plant(count=3).state(3)


def test_a_state_that_is_not_finite_stops_the_run():
    cars = fleet.Fleet([load_vehicle({})] * 3)
    cars.write("motion.vx", [[1], [math.nan], [1]])
    with pytest.raises(RunError, match="vehicle 1"):
        cars.advance(0.01)
