"""Engine and brake hydraulics: from pedals and the ECU's commands to torques at the wheels."""

import math

from hilbench.native import Record, inner
from hilbench.units import GRAVITY
from hilbench.world.state import DRIVE, HOLD, PARK, RELEASE, REVERSE

_BUILD_RATE, _RELEASE_RATE = 6.0, 12.0  # through the valves, in full pressures per second
_CREEP_SPEED = 0.3  # m/s; below it, a request to slow down holds the car


@inner
def slope_accel(world: Record) -> float:
    """What gravity takes from the forward acceleration: g sin(slope) cos(yaw)."""
    grade = world.values.grade
    return GRAVITY * grade / math.sqrt(1.0 + grade * grade) * world.cos


@inner
def force_for(world: Record, spec: Record, accel: float) -> float:
    """Force at the road that gives `accel` in the gear's direction. Negative means braking."""
    direction = -1.0 if world.values.gear == REVERSE else 1.0
    speed, uphill = direction * world.values.speed, direction * slope_accel(world)
    if accel <= 0.0 and speed < _CREEP_SPEED:
        return spec.mass * (accel - abs(uphill))
    inertia = spec.mass + 4.0 * spec.wheel_inertia / (spec.wheel_radius * spec.wheel_radius)
    resistance = spec.drag * speed * speed + spec.mass * GRAVITY * spec.rolling_resistance
    return inertia * accel + resistance + spec.mass * uphill


@inner
def pressure_for(force: float, spec: Record) -> float:
    gain = spec.brake_gain[0] + spec.brake_gain[1] + spec.brake_gain[2] + spec.brake_gain[3]
    return min(force * spec.wheel_radius / gain, spec.max_pressure)


@inner
def available_torque(speed: float, spec: Record) -> float:
    return min(spec.max_drive_torque, spec.max_power * spec.wheel_radius / max(abs(speed), 1e-3))


@inner
def actuate(world: Record, car: Record) -> None:
    """A request that needs the brakes cuts the drive. Otherwise the larger torque wins."""
    values, spec = world.values, car.spec
    torque = values.throttle * available_torque(values.speed, spec)
    accel = values.accel_request
    braking_only = values.aeb_accel_request < 0.0
    if braking_only:
        torque = 0.0
        if not accel < values.aeb_accel_request:
            accel = values.aeb_accel_request
    force = math.nan if math.isnan(accel) else force_for(world, spec, accel)
    if abs(values.brake_force_request) > 0.0 and not force < -abs(values.brake_force_request):
        force = -abs(values.brake_force_request)
    supply = values.master_pressure
    if force < 0.0:
        torque, supply = 0.0, max(supply, pressure_for(-force, spec))
    elif force > 0.0 and supply == 0.0 and not braking_only:
        torque = max(torque, min(force * spec.wheel_radius, spec.max_drive_torque))
    direction = 1.0 if values.gear == DRIVE else -1.0 if values.gear == REVERSE else 0.0
    kept = 1.0 - min(max(values.torque_reduction, 0.0), 1.0)
    car.controls.drive_torque = direction * kept * torque if values.ignition else 0.0
    car.controls.slope = values.grade

    for wheel in range(4):
        wanted = values.brake_pressure[wheel]
        if math.isnan(wanted):
            wanted = supply
        wanted = min(max(wanted + values.brake_add[wheel], 0.0), spec.max_pressure)
        pressure, step = world.line_pressure[wheel], spec.max_pressure * world.dt
        if values.brake_valve[wheel] == RELEASE:
            pressure = max(pressure - _RELEASE_RATE * step, 0.0)
        elif values.brake_valve[wheel] != HOLD:
            pressure = pressure + _BUILD_RATE * step if world.modulated[wheel] else wanted
        world.modulated[wheel] = pressure < wanted
        world.line_pressure[wheel] = pressure = min(pressure, wanted)
        if values.gear == PARK:
            pressure = spec.max_pressure
        brake = pressure * spec.brake_gain[wheel] * values.brake_health[wheel]
        car.controls.brake_torque[wheel] = brake
        car.controls.mu[wheel] = values.wheel_mu[wheel]
