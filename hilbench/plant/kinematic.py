"""The kinematic bicycle: tyres that never slip, so the rear axle's speed u sets every velocity.

    v = u g(delta),   H = 1/2 M(delta) u^2 = 1/2 s^2,   s' = force / sqrt(M)

Constraint forces do no work, so steering leaves the state s = sqrt(M) u as it is.
"""

from typing import NamedTuple

import numpy as np

from hilbench.plant import books, forces
from hilbench.plant.actuators import Applied, actuate
from hilbench.plant.layout import SINGLE_TRACK, Contacts, Lanes, View
from hilbench.plant.maths import clip, cos_sin, norm, total
from hilbench.plant.step import PASSES, heading_at_middle, move
from hilbench.units import GRAVITY


class Gearing(NamedTuple):
    """Each velocity per unit of the state s."""

    vx: Lanes
    vy: Lanes
    yaw_rate: Lanes
    spin: Lanes


class Torques(NamedTuple):
    """At each axle, cut to what the road can carry."""

    drive: Lanes
    brake: Lanes
    rolling: Lanes
    mu: Lanes  # of the whole vehicle


def gearing(car: View, contacts: Contacts, steer: Lanes) -> Gearing:
    cos, sin = cos_sin(steer)
    yaw_rate = sin / (cos * car.spec.wheelbase)
    vy = car.spec.cg_to_rear * yaw_rate
    spin = 1.0 / (np.where(contacts.steered > 0.0, cos, 1.0) * car.spec.wheel_radius)
    mass = car.spec.mass * (1.0 + vy * vy) + car.constants.yaw_inertia * yaw_rate * yaw_rate
    vx = 1.0 / np.sqrt(mass + total(contacts.inertia * spin * spin))
    return Gearing(vx, vx * vy, vx * yaw_rate, vx * spin)


def torques(car: View, contacts: Contacts, applied: Applied) -> Torques:
    mu = contacts.mu * contacts.track.mean(car.controls.mu)
    leverage = contacts.axle_share * forces.weight_on_road(car) * car.spec.wheel_radius
    grip = mu * leverage
    carried = np.minimum(total(grip) / np.maximum(total(applied.brake), 1e-100), 1.0)
    return Torques(
        drive=clip(applied.drive, -grip, grip),
        brake=carried * applied.brake,
        rolling=car.spec.rolling_resistance * leverage,
        mu=total(contacts.axle_share * mu),
    )


def drag_rate(car: View, per: Gearing, state: Lanes) -> Lanes:
    """Drag's share of s' is -drag_rate s."""
    speed = norm(per.vx, per.vy)
    return car.spec.drag * speed * speed * speed * abs(state)


def step(car: View) -> None:
    contacts, h, rate = Contacts(car, SINGLE_TRACK), car.constants.substep, car.constants.rate
    applied = actuate(car, contacts)
    per, torque = gearing(car, contacts, applied.steer), torques(car, contacts, applied)
    drive, brake = total(torque.drive * per.spin), total(torque.brake * per.spin)
    capacity = brake + total(torque.rolling * per.spin)
    start = middle = car.root_energy
    for _ in range(PASSES):
        heading = heading_at_middle(car, per.yaw_rate * middle)
        gx, gy = forces.gravity(car, heading)
        grade, drag = gx * per.vx + gy * per.vy, drag_rate(car, per, middle)
        to_stop = 0.5 * (rate - drag) * start + drive + grade
        friction = clip(to_stop, -capacity, capacity)
        change = (drive + grade - friction - drag * start) / (rate + drag)
        change = np.where(abs(to_stop) < capacity, -0.5 * start, change)
        middle = start + change

    move(car, heading, per.vx * middle, per.vy * middle, per.yaw_rate * middle)
    car.root_energy, gained, lost = books.settle(1.0, start, start + 2.0 * change)
    _report(car, contacts, per.yaw_rate * middle, torque.mu)
    heat = h * friction * middle
    in_brake = heat * (brake / np.maximum(capacity, 1e-100))
    dissipated = heat - in_brake + h * drag * middle * middle
    lines = books.Lines(
        gained, 0.0, h * drive * middle, in_brake, dissipated, h * grade * middle, -lost
    )
    books.enter(car, lines)


def _report(car: View, contacts: Contacts, turn: Lanes, mu: Lanes) -> None:
    """Velocities at the end of the step, and mean accelerations over it."""
    motion, state, h = car.motion, car.root_energy, car.constants.substep
    per = gearing(car, contacts, motion.steer)
    vx, vy = per.vx * state, per.vy * state
    ax = (vx - motion.vx) / h - 0.5 * turn * (vy + motion.vy)
    ay = (vy - motion.vy) / h + 0.5 * turn * (vx + motion.vx)
    motion.vx, motion.vy, motion.yaw_rate = vx, vy, per.yaw_rate * state
    motion.ax, motion.ay = ax, ay
    contacts.spin = per.spin * state
    motion.wheel_spin = contacts.spin[contacts.track.contact]
    motion.tire_use = norm(ax, ay) / (mu * GRAVITY)  # there is no slip: the share of grip needed
    motion.front_side_force = car.spec.mass * total(contacts.steered * contacts.axle_share) * ay
