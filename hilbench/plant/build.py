"""A vehicle's parameters, turned into the cells that the step reads."""

import math

import numpy as np

from hilbench.plant.actuators import retime
from hilbench.plant.layout import CELLS, LAYOUT, View
from hilbench.plant.tire import peak_slip, secant_polynomial
from hilbench.plant.vehicle import MODELS, Vehicle
from hilbench.units import GRAVITY, UNITS

_FRONT = np.array([True, True, False, False])
_LEFT = np.array([1.0, -1.0, 1.0, -1.0])


def cells_for(vehicle: Vehicle, substep_s: float) -> np.ndarray:
    """At rest at the origin, on a dry and level road."""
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
    for unused in ("accelerator", "brake_pedal", "speed"):
        full["driver"][unused] = math.nan
    retime(View(cells[:, None]))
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
        "cg_to_nose": v.cg_to_nose_m,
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
    return {
        "substep": substep_s,
        "yaw_inertia": v.yaw_inertia_kgm2,
        "max_spin": v.max_speed_kph * UNITS["km/h"].factor / v.wheel_radius_m,
        "steer_lag": v.steer_lag_s,
        "drive_lag": v.drive_lag_s,
        "brake_lag": v.brake_lag_s,
        "tire_shape": v.tire_shape,
        "peak_slip": peak_slip(v.tire_shape),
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
