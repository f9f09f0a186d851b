"""What the car's own sensors read: IMU, wheels, steering, brakes and the lane camera."""

import math

from hilbench.native import Record, inner
from hilbench.units import GRAVITY
from hilbench.world.actuators import slope_accel
from hilbench.world.road import friction, locate
from hilbench.world.state import PARK

_STANDSTILL = 0.05  # m/s
_TYRE_WIDTH = 0.13  # as a share of the track


@inner
def sense_motion(world: Record, car: Record, dt: float) -> None:
    values, motion, spec = world.values, car.motion, car.spec
    values.x, values.y, values.yaw = motion.x, motion.y, motion.yaw
    world.cos, world.sin = math.cos(motion.yaw), math.sin(motion.yaw)
    values.speed, values.vy, values.yaw_rate = motion.vx, motion.vy, motion.yaw_rate
    pull = GRAVITY * values.grade / math.sqrt(1.0 + values.grade * values.grade)
    values.accel, values.ax = motion.ax, motion.ax + slope_accel(world)
    values.ay = motion.ay - pull * world.sin
    ground_speed = math.sqrt(motion.vx * motion.vx + motion.vy * motion.vy)
    values.odometer += ground_speed * dt
    values.standstill = ground_speed < _STANDSTILL
    values.reversing = motion.vx <= -_STANDSTILL
    values.sideslip = 0.0 if values.standstill else math.atan2(motion.vy, abs(motion.vx))
    hand_wheel = motion.steer * spec.steering_ratio
    values.steer_wheel_rate = (hand_wheel - values.steer_wheel_angle) / dt if dt else 0.0
    values.steer_angle, values.steer_wheel_angle = motion.steer, hand_wheel
    values.drive_torque, values.wheels_lifted = motion.drive_torque, motion.wheels_lifted
    for wheel in range(4):
        values.wheel_speed[wheel] = motion.wheel_spin[wheel] * spec.wheel_radius
        values.tire_use[wheel] = motion.tire_use[wheel]
        pressure = motion.brake_torque[wheel] / max(spec.brake_gain[wheel], 1e-30)
        parked = values.gear == PARK  # the parking lock is not hydraulic
        values.wheel_pressure[wheel] = world.line_pressure[wheel] if parked else pressure
    values.books = car.books


@inner
def sense_road(world: Record, spec: Record) -> None:
    values, road = world.values, world.scene.road
    station, lateral, heading, bend = locate(road, values.x, values.y, values.station)
    error = values.yaw - heading
    error -= 2.0 * math.pi * math.floor(error / (2.0 * math.pi) + 0.5)
    values.station, values.lateral = station, lateral
    values.lane_offset = lateral - road.lane_width * math.floor(lateral / road.lane_width + 0.5)
    values.lane_heading, values.lane_curvature, values.lane_width = error, bend, road.lane_width
    cos, sin = (world.cos, world.sin) if heading == 0.0 else (math.cos(error), math.sin(error))
    outermost = 0.0
    for wheel in range(4):
        ahead = spec.cg_to_front if wheel < 2 else -spec.cg_to_rear
        track = spec.track_front if wheel < 2 else spec.track_rear
        left = (0.5 - wheel % 2) * track
        across = lateral + sin * ahead + cos * left
        values.wheel_mu[wheel] = friction(
            road, station + cos * ahead - sin * left, across, values.mu
        )
        outermost = max(outermost, abs(across) + 0.5 * _TYRE_WIDTH * track)
    values.line_margin = 0.5 * (road.lane_width - road.marking_width) - outermost
