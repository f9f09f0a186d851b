"""The step against scipy's Radau, on equations that share no code with the plant.

Closed books do not prove the forces: with the load transfer reversed they would still close.
"""

import math

import numpy as np
from scipy.integrate import solve_ivp

from benchmarks.table import Row
from benchmarks.validation import at_most
from hilbench.plant.fleet import Fleet
from hilbench.plant.vehicle import Vehicle, load_vehicle

G, SPEED, DRIVE, SLOPE = 9.81, 22.0, 300.0, 0.05
BRAKE = np.array([200.0, 0.0, 0.0, 0.0])
IS_FRONT, LEFT = np.array([True, True, False, False]), np.array([1, -1, 1, -1])


def steering(time: np.ndarray | float) -> np.ndarray:
    return 0.04 * np.sin(4 * time)


def two_track(time: float, state: np.ndarray, v: Vehicle) -> np.ndarray:
    """For wheels that roll forward. Plane vectors are complex; the tyre is the exact formula."""

    def axles(front: float, rear: float) -> np.ndarray:
        return np.where(IS_FRONT, front, rear)

    vx, vy, yaw_rate, yaw, steer, drive = state[:6]
    spin, brake, *deflection = state[6:].reshape(4, 4)
    velocity, incline = complex(vx, vy), math.atan(SLOPE)
    track = axles(v.track_front_m, v.track_rear_m)
    place = axles(v.cg_to_front_m, -v.cg_to_rear_m) + 0.5j * LEFT * track
    turn = np.exp(1j * steer * IS_FRONT)

    static = v.mass_kg * G * axles(v.cg_to_rear_m, v.cg_to_front_m) / (2 * v.wheelbase_m)
    stiffness = np.array(
        [[v.slip_stiffness] * 4, axles(v.cornering_front_per_rad, v.cornering_rear_per_rad)]
    )
    spring = stiffness * static / [[v.relaxation_x_m], [v.relaxation_y_m]]
    pull = [1, 1j] @ (spring * deflection) @ turn
    load = static * math.cos(incline) + v.cg_height_m * (
        axles(-1, 1) * pull.real / (2 * v.wheelbase_m)
        - LEFT * axles(v.roll_share_front, 1 - v.roll_share_front) * pull.imag / track
    )
    mu = axles(v.mu_front, v.mu_rear) * (1 - v.load_sensitivity * (load / static - 1))

    hub = (velocity + 1j * yaw_rate * place) / turn
    slip = np.array([v.wheel_radius_m * spin - hub.real, -hub.imag])
    scaled = np.hypot(*(stiffness * slip)) / (v.tire_shape * mu * hub.real) + 1e-30
    secant = load * stiffness * np.sin(v.tire_shape * np.arctan(scaled))
    secant /= v.tire_shape * scaled * hub.real
    force = secant * spring * (deflection + v.tire_damping_s * slip)
    force /= secant + v.tire_damping_s * spring

    on_body = [1, 1j] @ force * turn
    accel = (on_body.sum() - 0.6 * v.drag_area_m2 * abs(velocity) * velocity) / v.mass_kg
    accel -= 1j * yaw_rate * velocity + G * math.sin(incline) * np.exp(-1j * yaw)
    torque = drive * axles(v.drive_share_front, 1 - v.drive_share_front) / 2 - brake
    torque -= v.wheel_radius_m * (v.rolling_resistance * load + force[0])
    return np.hstack(
        [
            [accel.real, accel.imag, (place.conj() * on_body).imag.sum() / v.yaw_inertia_kgm2],
            [yaw_rate, (steering(time) - steer) / v.steer_lag_s, (DRIVE - drive) / v.drive_lag_s],
            torque / v.wheel_inertia_kgm2,
            (BRAKE - brake) / v.brake_lag_s,
            *(force / spring - deflection) / v.tire_damping_s,
        ]
    )


def errors(vehicle: Vehicle, substeps: list[float]) -> np.ndarray:
    """The worst error in (vx, vy, yaw rate) over 2 s of steering, driving and braking one wheel."""
    start = np.zeros(22)
    start[0], start[6:10] = SPEED, SPEED / vehicle.wheel_radius_m
    exact = solve_ivp(
        two_track, (0, 2), start, "Radau", dense_output=True, args=(vehicle,), rtol=1e-9, atol=1e-11
    ).sol
    worst = []
    for h in substeps:
        fleet = Fleet([vehicle], h)
        fleet.write("motion.vx", SPEED)
        fleet.restart()
        for name, value in (("drive_torque", DRIVE), ("brake_torque", BRAKE), ("slope", SLOPE)):
            fleet.write(f"controls.{name}", value)
        times = np.linspace(0, 2, round(2 / h) + 1)
        outputs = ["motion.vx", "motion.vy", "motion.yaw_rate"]
        log = fleet.replay(times, {"controls.steer": steering(times)}, outputs)
        ours = np.array([log[name].ravel() for name in outputs])
        tenths = slice(None, None, round(0.1 / h))
        worst.append(abs(ours[:, tenths] - exact(times[tenths])[:3]).max())
    return np.array(worst)


def convergence() -> list[Row]:
    vehicle = load_vehicle({"preset": "bmw320i", "load_sensitivity": 0.1})
    worst = errors(vehicle, [4e-3, 2e-3, 1e-3])
    order = float(np.log2(worst[0] / worst[2]) / 2)
    return [
        Row("Order against Radau, from 4 to 1 ms", order, "", "1.8 to 2.2", 1.8 <= order <= 2.2),
        at_most("Error in the body's velocities at 1 ms", worst[2], 1e-5, "m/s, rad/s"),
    ]
