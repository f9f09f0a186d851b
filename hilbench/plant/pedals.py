"""Pedals and a speed hold, for vehicles that run outside the bench's loop."""

import numpy as np

from hilbench.plant import forces
from hilbench.plant.actuators import drive_range
from hilbench.plant.layout import Lanes, View
from hilbench.plant.maths import clip, total
from hilbench.units import GRAVITY

GRIP_SHARE = 0.8  # of the road's grip, that the speed hold will use
PARKING_SPEED = 0.1  # m/s; below it, a target of 0 puts the brakes on hard


def work_pedals(car: View) -> None:
    """Set the drive and brake controls from whichever of the driver's wishes are not NaN."""
    spec, controls, driver = car.spec, car.controls, car.driver
    low, high = drive_range(car, car.motion.vx / spec.wheel_radius)
    pressed = driver.accelerator * np.where(driver.accelerator < 0.0, -low, high)
    drive = np.where(_given(driver.accelerator), pressed, controls.drive_torque)
    pressed = driver.brake_pedal * spec.max_pressure * spec.brake_gain
    brake = np.where(_given(driver.brake_pedal), pressed, controls.brake_torque)

    holding = _given(driver.speed)
    held_drive, pressure, trim = _hold_speed(car, low, high)
    controls.drive_torque = np.where(holding, held_drive, drive)
    controls.brake_torque = np.where(holding, pressure * spec.brake_gain, brake)
    driver.trim = np.where(holding, trim, 0.0)


def _given(wish: Lanes) -> Lanes:
    return abs(wish) < np.inf


def _hold_speed(car: View, low: Lanes, high: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """A PI on vx over the known resistances. Returns drive torque, pressure and the integral."""
    spec, driver, constants = car.spec, car.driver, car.constants
    target, error = driver.speed, driver.speed - car.motion.vx
    gain = 0.6 / np.maximum(np.maximum(constants.drive_lag, constants.brake_lag), 0.15)
    rolling = np.copysign(spec.rolling_resistance * forces.weight_on_road(car), target)
    force = spec.mass * (gain * error + driver.trim + driver.speed_rate)
    torque = spec.wheel_radius * (force + spec.drag * target * abs(target) + rolling)

    traction, stopping = _grip_torques(car)
    drive = clip(clip(torque, low, high), -traction, traction)
    going, driving = abs(target) > 0.0, torque * target > 0.0
    downhill = spec.wheel_radius * forces.weight_on_road(car) * abs(car.controls.slope)
    parking = np.where(abs(error) < PARKING_SPEED, stopping, downhill)
    brake = np.minimum(abs(torque) + np.where(going, 0.0, parking), stopping)

    saturated = abs(torque) > np.where(driving, abs(drive), brake)
    trim = driver.trim + np.where(saturated, 0.0, 0.25 * gain * gain * constants.substep * error)
    pressure = np.minimum(brake / total(spec.brake_gain), spec.max_pressure)
    return (
        np.where(driving, drive, 0.0),
        np.where(driving, 0.0, pressure),
        np.where(going, trim, 0.0),
    )


def _grip_torques(car: View) -> tuple[Lanes, Lanes]:
    """The total drive and brake torques that use GRIP_SHARE of the grip under static loads."""
    contacts = car.contacts
    weight = car.spec.mass * GRAVITY * car.spec.wheel_radius * GRIP_SHARE
    grip = car.controls.mu * contacts.mu * weight
    each = grip * contacts.static_load / np.maximum(contacts.drive_share, 1e-9)
    each = each * total(contacts.drive_share) / total(contacts.static_load)
    axles = np.minimum(each[::2], each[1::2])
    return np.minimum(axles[[0]], axles[[1]]), 0.5 * total(grip * contacts.axle_share)
