"""What a vehicle can do on a dry, level road: closed forms, for planners and tables."""

import math

import numpy as np

from hilbench.plant.actuators import REV_LIMIT_BAND
from hilbench.plant.vehicle import Vehicle
from hilbench.units import GRAVITY, UNITS


def limits_of(v: Vehicle) -> dict[str, float]:
    steer = math.tan(v.max_steer_rad)
    return {
        "max_steer": v.max_steer_rad,
        "max_steer_rate": v.max_steer_rate_radps,
        "turn_radius": v.wheelbase_m / steer,
        "max_accel": _acceleration(v),
        "max_decel": _deceleration(v),
        "max_lateral_accel": min(v.mu_front * GRAVITY, v.mu_rear * GRAVITY, _tipping(v)),
        "top_speed": top_speed(v),
        "steer_lag": v.steer_lag_s,
        "drive_lag": v.drive_lag_s,
        "brake_lag": v.brake_lag_s,
        "length": v.length_m,
        "width": v.width_m,
        "wheelbase": v.wheelbase_m,
        "max_substep": v.max_substep_s,
    }


def rolling_force(v: Vehicle) -> float:
    return v.rolling_resistance * v.mass_kg * GRAVITY


def drive_force(v: Vehicle, speed: np.ndarray) -> np.ndarray:
    """The most that the powertrain gives at the road."""
    power_bound = v.max_power_kw * 1e3 / np.maximum(speed, 1e-9)
    fade = np.clip((1 - speed / (v.max_speed_kph * UNITS["km/h"].factor)) / REV_LIMIT_BAND, 0, 1)
    return np.minimum(v.max_drive_torque_nm / v.wheel_radius_m, power_bound) * fade


def top_speed(v: Vehicle) -> float:
    """Where the drive force falls to drag and rolling resistance."""
    speed = np.linspace(0, v.max_speed_kph * UNITS["km/h"].factor, 2001)
    shortfall = v.drag * speed**2 + rolling_force(v) - drive_force(v, speed)
    return float(np.interp(0.0, shortfall, speed))


def _rolling_mass(v: Vehicle) -> float:
    return v.mass_kg + 4 * v.wheel_inertia_kgm2 / v.wheel_radius_m**2


def _first_axle_to_slide(v: Vehicle, front_share: float, direction: int) -> float:
    """The a at which share m a = mu (static load -+ m a h / L) on either axle."""
    transfer = direction * v.cg_height_m / v.wheelbase_m
    axles = (
        (v.mu_front, v.weight_share_front, front_share + v.mu_front * transfer),
        (v.mu_rear, 1 - v.weight_share_front, 1 - front_share - v.mu_rear * transfer),
    )
    return min(mu * load * GRAVITY / demand for mu, load, demand in axles if demand > 0)


def _acceleration(v: Vehicle) -> float:
    force = v.max_drive_torque_nm / v.wheel_radius_m - rolling_force(v)
    return max(0.0, min(force / _rolling_mass(v), _first_axle_to_slide(v, v.drive_share_front, 1)))


def _deceleration(v: Vehicle) -> float:
    """Without locking a wheel."""
    gain = v.brake_front_nm_per_bar + v.brake_rear_nm_per_bar
    force = 2 * gain * v.max_pressure_bar / v.wheel_radius_m + rolling_force(v)
    front_share = v.brake_front_nm_per_bar / gain
    return min(force / _rolling_mass(v), _first_axle_to_slide(v, front_share, -1))


def _tipping(v: Vehicle) -> float:
    track = min(v.track_front_m, v.track_rear_m)
    return GRAVITY * track / (2 * v.cg_height_m) if v.cg_height_m else math.inf
