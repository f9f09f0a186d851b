"""Handling figures: the linear bicycle, tyre curves, resistances, and where the grip runs out."""

import math

import numpy as np
from msgspec import Struct

from hilbench.errors import InputError
from hilbench.plant import limits, tire
from hilbench.plant.hamiltonian import tangent_dissipation, view_of
from hilbench.plant.plant import Plant
from hilbench.plant.vehicle import Vehicle
from hilbench.quantities import WHEELS
from hilbench.units import GRAVITY, UNITS

USUAL_SPEED = 80 * UNITS["km/h"].factor
_POINTS = 200
_RAMP_S, _RAMP_TICK_S = 40.0, 0.02


class Linear(Struct):
    """x' = A x + B delta with x = (vy, yaw rate), at one speed."""

    speed_mps: float
    a: list[list[float]]
    b: list[float]
    poles: list[tuple[float, float]]  # real and imaginary parts, 1/s
    stable: bool
    natural_frequency_hz: float | None
    damping_ratio: float | None


class Sweep(Struct):
    """Figures against speed. The gain is None past the critical speed."""

    speed_mps: list[float]
    yaw_gain_per_s: list[float | None]
    poles: list[list[tuple[float, float]]]
    drag_n: list[float]
    rolling_n: list[float]
    drive_n: list[float]


class Curve(Struct):
    """One tyre under its static load. Sideways slip is the tangent of the slip angle."""

    axle: str
    direction: str
    peak_slip: float
    peak_force_n: float
    slip: list[float]
    force_n: list[float]


class Onset(Struct):
    """Where the tangent dissipation first turns indefinite in a slow ramp of the steering."""

    speed_mps: float
    steer_rad: float | None = None  # None: it does not, up to the lock
    ay_mps2: float | None = None
    wheel: str | None = None  # the most used tyre there
    tips_first: bool = False  # two wheels lifted before it


class Analysis(Struct):
    vehicle: str
    model: str
    understeer_rad_per_mps2: float
    characteristic_speed_mps: float | None
    critical_speed_mps: float | None
    speed_mps: float
    yaw_gain_per_s: float | None
    linear: Linear | None  # the kinematic model has no lateral dynamics, and no tyres
    limits: dict[str, float]
    sweep: Sweep
    tires: list[Curve]
    tangent_indefinite: list[Onset]


def analyse(vehicle: Vehicle, speed: float | None = None) -> Analysis:
    """`speed` is where the state space is taken: by default 80 km/h, or half the top speed."""
    top = max(limits.top_speed(vehicle), 1.0)
    if speed is None:
        speed = USUAL_SPEED if top > 1.25 * USUAL_SPEED else top / 2
    if not 0.1 <= speed <= 150:
        raise InputError(f"the speed is {speed:g} m/s; the analysis needs 0.1 to 150 m/s")
    gradient, slips = vehicle.understeer, vehicle.model != "kinematic"
    notable = math.sqrt(vehicle.wheelbase_m / abs(gradient)) if gradient else None
    return Analysis(
        vehicle=vehicle.name,
        model=vehicle.model,
        understeer_rad_per_mps2=gradient,
        characteristic_speed_mps=notable if gradient > 0 else None,
        critical_speed_mps=notable if gradient < 0 else None,
        speed_mps=speed,
        yaw_gain_per_s=yaw_gain(vehicle, speed),
        linear=linear_bicycle(vehicle, speed) if slips else None,
        limits=limits.limits_of(vehicle),
        sweep=_sweep(vehicle, np.linspace(0, max(top, speed), _POINTS + 1)[1:]),
        tires=tire_curves(vehicle) if slips else [],
        tangent_indefinite=onsets(vehicle, top * np.array([0.25, 0.5, 0.75])) if slips else [],
    )


def yaw_gain(vehicle: Vehicle, speed: float) -> float | None:
    """Steady yaw rate over road-wheel angle: v / (L + K v^2)."""
    effective = vehicle.wheelbase_m + vehicle.understeer * speed**2
    return speed / effective if effective > 0 else None


def linear_bicycle(vehicle: Vehicle, speed: float) -> Linear:
    """M x' = -sum(C n n') x / v - m v r (1, 0) + C_front n_front delta, with n = (1, axle's x)."""
    v, weight = vehicle, vehicle.mass_kg * GRAVITY
    front = v.cornering_front_per_rad * weight * v.weight_share_front
    rear = v.cornering_rear_per_rad * weight * (1 - v.weight_share_front)
    arms = np.array([[1.0, 1.0], [v.cg_to_front_m, -v.cg_to_rear_m]])
    per_inertia = np.diag([1 / v.mass_kg, 1 / v.yaw_inertia_kgm2])
    a = -per_inertia @ arms @ np.diag([front, rear]) @ arms.T / speed
    a[0, 1] -= speed
    poles, squared = np.sort_complex(np.linalg.eigvals(a)), float(np.linalg.det(a))
    stable = squared > 0  # the trace is always negative
    return Linear(
        speed_mps=speed,
        a=a.tolist(),
        b=(per_inertia @ arms[:, 0] * front).tolist(),
        poles=[(pole.real, pole.imag) for pole in poles.tolist()],
        stable=stable,
        natural_frequency_hz=math.sqrt(squared) / math.tau if stable else None,
        damping_ratio=-float(np.trace(a)) / (2 * math.sqrt(squared)) if stable else None,
    )


def _sweep(vehicle: Vehicle, speeds: np.ndarray) -> Sweep:
    slips, listed = vehicle.model != "kinematic", speeds.tolist()
    return Sweep(
        speed_mps=listed,
        yaw_gain_per_s=[yaw_gain(vehicle, speed) for speed in listed],
        poles=[linear_bicycle(vehicle, speed).poles for speed in listed] if slips else [],
        drag_n=(vehicle.drag * speeds**2).tolist(),
        rolling_n=[limits.rolling_force(vehicle)] * len(speeds),
        drive_n=limits.drive_force(vehicle, speeds).tolist(),
    )


def tire_curves(vehicle: Vehicle) -> list[Curve]:
    """Pure-slip curves of a front and a rear tyre, from the step's own tyre."""
    car, c = view_of(vehicle)
    slip, rolling = np.linspace(0, 1, _POINTS + 1)[None] ** 2, 10.0
    curves = []
    for axis, direction in enumerate(("longitudinal", "lateral")):
        velocity = (slip * rolling, 0 * slip)[:: 1 - 2 * axis]
        force = tire.steady_force(car, c, c.mu, c.static_load, rolling, velocity)[axis]
        peak = car.constants.peak_slip * c.mu / (c.stiffness_x, c.stiffness_y)[axis]
        for row, axle in ((0, "front"), (-1, "rear")):
            wheels = c.track.wheels_per_contact
            grip = (c.mu * c.static_load)[row].item() / wheels
            along = (force[row] / wheels).tolist()
            curves.append(Curve(axle, direction, peak[row].item(), grip, slip[0].tolist(), along))
    return curves


def onsets(vehicle: Vehicle, speeds: np.ndarray) -> list[Onset]:
    """Hold each speed and wind on steering, slowly at first, watching the tangent's eigenvalues."""
    plant = Plant(vehicle, len(speeds), speed=speeds)
    plant.command(speed=speeds)
    found = [Onset(speed) for speed in speeds.tolist()]
    searching = np.ones(len(speeds), bool)
    while plant.time < _RAMP_S and searching.any():
        plant.command(steer=vehicle.max_steer_rad * (plant.time / _RAMP_S) ** 2)
        plant.step(_RAMP_TICK_S)
        now = plant.states()
        near = (now.tire_use > 0.5) | (now.wheels_lifted >= 2)
        for n in np.flatnonzero(searching & near).tolist():
            state = plant.state(n)
            eigenvalues = np.linalg.eigvalsh(tangent_dissipation(plant.sample(n)))
            tips = state.wheels_lifted >= 2
            if tips or eigenvalues[0] < -1e-9 * eigenvalues[-1]:
                wheel = WHEELS[int(np.argmax(state.wheel_tire_use))]
                found[n] = Onset(found[n].speed_mps, state.steer, state.ay, wheel, tips)
                searching[n] = False
    return found
