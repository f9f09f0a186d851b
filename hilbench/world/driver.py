"""The driver's feet and hands, and the steering column between the hands and the wheels."""

import math

from hilbench.native import Record, inner
from hilbench.plant.pursuit import pursuit_steer
from hilbench.world.actuators import available_torque, force_for, pressure_for
from hilbench.world.road import to_world
from hilbench.world.state import HANDS_OFF, LANE, REVERSE, ROBOT

_HOLD_GAIN, _HOLD_INTEGRAL_GAIN = 2.0, 0.8  # 1/s, 1/s^2
_HOLD_BRAKING, _HOLD_ACCELERATION = 5.0, 3.0  # the most that the speed hold asks for, m/s^2
_FOOT_MOVES = 0.15  # m/s^2 of braking below which the driver only lifts off

ALIGNING = 1.0  # Nm at the hand wheel per m/s^2 of front-axle side force, after power steering
_COLUMN_DAMPING = 16.0  # Nm per rad/s, times the steering ratio
_ARM_STIFFNESS = 60.0  # Nm/rad


@inner
def work_pedals(world: Record, spec: Record) -> None:
    """Set throttle and master pressure. A pressed pedal adds to the speed hold or overrules it."""
    values = world.values
    throttle, pressure = values.accelerator, values.brake_pedal * spec.max_pressure
    if math.isnan(values.speed_hold) or pressure > 0.0:
        world.hold_integral = 0.0
    else:
        direction = -1.0 if values.gear == REVERSE else 1.0
        error = abs(values.speed_hold) - direction * values.speed
        slope = (abs(values.speed_hold) - abs(world.last_hold)) / world.dt
        if abs(error) < 1.0:
            integral = world.hold_integral + _HOLD_INTEGRAL_GAIN * error * world.dt
            world.hold_integral = min(max(integral, -2.0), 2.0)
        wanted = _HOLD_GAIN * error + world.hold_integral + (slope if abs(slope) < 10.0 else 0.0)
        if values.speed_hold == 0.0:
            wanted = min(_HOLD_GAIN * -abs(error), -1.0)
        force = force_for(world, spec, min(max(wanted, -_HOLD_BRAKING), _HOLD_ACCELERATION))
        if force > 0.0:
            needed = force * spec.wheel_radius / available_torque(values.speed, spec)
            throttle = min(max(throttle, needed), 1.0)
        elif force < -_FOOT_MOVES * spec.mass and throttle == 0.0:
            pressure = pressure_for(-force, spec)
    world.last_hold = values.speed_hold
    values.throttle, values.master_pressure = throttle, pressure
    values.brake_switch = pressure > 0.0


@inner
def steer(world: Record, car: Record) -> None:
    """Turn the hand wheel. Left alone, it obeys damping * rate = ECU torque - aligning torque."""
    values, spec = world.values, car.spec
    front_mass = spec.mass * spec.cg_to_rear / spec.wheelbase
    aligning = ALIGNING * car.motion.front_side_force / front_mass
    angle = values.steer
    reach = max(values.preview * abs(values.speed), 2.0 * spec.wheelbase)
    values.preview_station = values.station - spec.cg_to_rear + reach
    if values.steering == LANE:
        x, y, _ = to_world(world.scene.road, values.preview_station, values.lane_target)
        dx, dy = x - values.x, y - values.y
        ahead = world.cos * dx + world.sin * dy + spec.cg_to_rear
        # An understeering car needs the angle of a longer one.
        length = spec.wheelbase + max(spec.understeer, 0.0) * values.speed * values.speed
        angle += spec.steering_ratio * pursuit_steer(length, ahead, world.cos * dy - world.sin * dx)
    values.driver_torque = aligning - values.steer_torque
    if values.steering == ROBOT:
        pass
    elif not math.isnan(values.steer_angle_request):
        angle, values.driver_torque = values.steer_angle_request, 0.0
    elif values.steering == HANDS_OFF:
        rate = (values.steer_torque - aligning) * spec.steering_ratio / _COLUMN_DAMPING
        angle, values.driver_torque = world.column_angle + rate * world.dt, 0.0
    else:
        angle += values.steer_torque / _ARM_STIFFNESS
    lock = spec.max_steer * spec.steering_ratio
    world.column_angle = min(max(angle, -lock), lock)
    car.controls.steer = world.column_angle / spec.steering_ratio
    car.controls.robot = values.steering == ROBOT
