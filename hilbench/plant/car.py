"""One vehicle, as the real-time loop holds it."""

import math
from functools import partial

import numpy as np

from hilbench.native import Record, address, compiled
from hilbench.plant import kinematic
from hilbench.plant.actuators import drive_range
from hilbench.plant.lanes import kernel
from hilbench.plant.layout import CAR, CELLS, LAYOUT, SINGLE_TRACK, TWO_TRACK, Contacts, View
from hilbench.plant.maths import clip
from hilbench.plant.step import step
from hilbench.plant.tire import secant_polynomial
from hilbench.plant.vehicle import MODELS, Vehicle
from hilbench.quantities import LEDGER
from hilbench.units import GRAVITY, UNITS

__all__ = ["CAR", "STEPS", "advance", "build_car", "cells_for", "place"]

STEPS = (partial(step, track=TWO_TRACK), partial(step, track=SINGLE_TRACK), kinematic.step)
_FRONT = np.array([True, True, False, False])
_LEFT = np.array([1.0, -1.0, 1.0, -1.0])


def build_car(car: Record, vehicle: Vehicle, substep_s: float) -> None:
    """Fill a CAR record: at rest at the origin, on a dry and level road."""
    built = cells_for(vehicle, substep_s).view(CAR)[0]
    for name in CAR.names or ():
        car[name] = built[name]


def cells_for(vehicle: Vehicle, substep_s: float) -> np.ndarray:
    """The same, as a flat array."""
    vehicle.check_substep(substep_s)
    cells = np.zeros(CELLS)
    full = cells.view(LAYOUT)[0]
    for part, values in (
        ("spec", _spec(vehicle)),
        ("constants", _constants(vehicle, substep_s)),
        ("contacts", _contacts(vehicle)),
    ):
        for name, value in values.items():
            full[part][name] = value
    full["model"] = MODELS.index(vehicle.model)
    full["controls"]["mu"] = 1.0
    return cells


def _spec(v: Vehicle) -> dict[str, object]:
    bar = UNITS["bar"].factor
    return {
        "mass": v.mass_kg,
        "wheelbase": v.wheelbase_m,
        "cg_to_front": v.cg_to_front_m,
        "cg_to_rear": v.cg_to_rear_m,
        "track_front": v.track_front_m,
        "track_rear": v.track_rear_m,
        "length": v.length_m,
        "width": v.width_m,
        "cg_to_nose": v.cg_to_front_m + (v.length_m - v.wheelbase_m) / 2,
        "wheel_radius": v.wheel_radius_m,
        "wheel_inertia": v.wheel_inertia_kgm2,
        "steering_ratio": v.steering_ratio,
        "max_steer": v.max_steer_rad,
        "max_steer_rate": v.max_steer_rate_radps,
        "brake_gain": np.where(_FRONT, v.brake_front_nm_per_bar, v.brake_rear_nm_per_bar) / bar,
        "max_pressure": v.max_pressure_bar * bar,
        "max_drive_torque": v.max_drive_torque_nm,
        "max_power": v.max_power_kw * 1e3,
        "drag": v.drag,
        "rolling_resistance": v.rolling_resistance,
        "understeer": v.understeer,
    }


def _constants(v: Vehicle, substep_s: float) -> dict[str, object]:
    def keep(lag_s: float) -> float:
        return math.exp(-substep_s / (2 * lag_s)) if lag_s else 0.0

    return {
        "substep": substep_s,
        "rate": 2 / substep_s,
        "yaw_inertia": v.yaw_inertia_kgm2,
        "max_spin": v.max_speed_kph * UNITS["km/h"].factor / v.wheel_radius_m,
        "keep_steer": keep(v.steer_lag_s),
        "keep_drive": keep(v.drive_lag_s),
        "keep_brake": keep(v.brake_lag_s),
        "tire_shape": v.tire_shape,
        "peak_slip": v.tire_shape * math.tan(math.pi / (2 * v.tire_shape)),  # times mu / K
        "load_sensitivity": v.load_sensitivity,
        "polynomial": secant_polynomial(v.tire_shape),
    }


def _contacts(v: Vehicle) -> dict[str, object]:
    """A bicycle's contact is a whole axle on the centre line; both wheels' rows describe it."""

    def split(front_share: float) -> np.ndarray:
        return np.where(_FRONT, front_share, 1 - front_share)

    wheels, side = (1, _LEFT) if v.model == "two-track" else (2, np.zeros(4))
    track = np.where(_FRONT, v.track_front_m, v.track_rear_m)
    load = split(v.weight_share_front) * v.mass_kg * GRAVITY * wheels / 2
    cornering = np.where(_FRONT, v.cornering_front_per_rad, v.cornering_rear_per_rad)
    spring_x = v.slip_stiffness * load / v.relaxation_x_m
    spring_y = cornering * load / v.relaxation_y_m
    return {
        "x": np.where(_FRONT, v.cg_to_front_m, -v.cg_to_rear_m),
        "y": side * track / 2,
        "steered": _FRONT,
        "drive_share": split(v.drive_share_front) * wheels / 2,
        "inertia": v.wheel_inertia_kgm2 * wheels,
        "mu": np.where(_FRONT, v.mu_front, v.mu_rear),
        "static_load": load,
        "axle_share": split(v.weight_share_front),
        "pitch_transfer": np.where(_FRONT, -1, 1) * v.cg_height_m / v.wheelbase_m,
        "roll_transfer": -side * split(v.roll_share_front) * v.cg_height_m / track,
        "stiffness_x": v.slip_stiffness,
        "stiffness_y": cornering,
        "spring_x": spring_x,
        "spring_y": spring_y,
        "damper_x": v.tire_damping_s * spring_x,
        "damper_y": v.tire_damping_s * spring_y,
    }


def roll(car: View) -> None:
    """Reset all but the pose and vx: running straight on relaxed tyres, with empty books."""
    motion, contacts = car.motion, car.contacts
    for name in ("vy", "yaw_rate", "ax", "ay", "steer", "tire_use", "front_side_force"):
        setattr(motion, name, 0.0)
    motion.wheels_lifted = car.steer_slewed = contacts.deflection_x = contacts.deflection_y = 0.0
    for ledger in (car.books, car.books_carry, car.tick):
        for name in LEDGER.names or ():
            setattr(ledger, name, 0.0)
    motion.wheel_spin = contacts.spin = motion.vx / car.spec.wheel_radius
    axles = Contacts(car, SINGLE_TRACK)
    car.root_energy = motion.vx / kinematic.gearing(car, axles, motion.steer).vx
    low, high = drive_range(car, motion.vx / car.spec.wheel_radius)
    motion.drive_torque = clip(car.controls.drive_torque, low, high)
    motion.brake_torque = np.maximum(car.controls.brake_torque, 0.0)


_roll = kernel(roll, 1)
_two_track, _single_track, _kinematic = (kernel(equations, 1) for equations in STEPS)


@compiled
def place(car: Record, x: float, y: float, yaw: float, speed: float) -> None:
    """Start afresh with the wheels rolling. Brakes and drive start at their present controls."""
    car.motion.x, car.motion.y, car.motion.yaw, car.motion.vx = x, y, yaw, speed
    _roll(address(car))


@compiled
def advance(car: Record, steps: int) -> None:
    """Take `steps` substeps under the held controls."""
    for _ in range(steps):
        if car.model == 0:
            _two_track(address(car))
        elif car.model == 1:
            _single_track(address(car))
        else:
            _kinematic(address(car))
