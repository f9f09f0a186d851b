"""The dynamic models' physics at one instant. The step and the port-Hamiltonian form share it.

ISO 8855 axes: x forward, y left, yaw and steering positive to the left.
"""

from typing import NamedTuple

import numpy as np

from hilbench.plant import tire
from hilbench.plant.actuators import Applied
from hilbench.plant.layout import Contacts, Lanes, View
from hilbench.plant.maths import clip, cos_sin, norm, total
from hilbench.units import GRAVITY

LIFTED_LOAD = 1e-9  # a lifted wheel keeps this share of the weight, so its compliance stays finite


class Point(NamedTuple):
    """The states that hold energy."""

    vx: Lanes
    vy: Lanes
    yaw_rate: Lanes
    spin: Lanes
    deflection_x: Lanes
    deflection_y: Lanes


class Axes(NamedTuple):
    """Each contact's rolling direction t = (cos, sin, arm_t) and its normal (-sin, cos, arm_n)."""

    cos: Lanes
    sin: Lanes
    arm_t: Lanes
    arm_n: Lanes

    def hub(self, vx: Lanes, vy: Lanes, yaw_rate: Lanes) -> tuple[Lanes, Lanes]:
        """The hub's velocity, along and across the wheel."""
        return (
            self.cos * vx + self.sin * vy + self.arm_t * yaw_rate,
            self.cos * vy - self.sin * vx + self.arm_n * yaw_rate,
        )

    def on_body(self, fx: Lanes, fy: Lanes) -> tuple[Lanes, Lanes, Lanes]:
        """The summed forces and yaw moment of forces along and across each wheel."""
        return (
            total(self.cos * fx - self.sin * fy),
            total(self.sin * fx + self.cos * fy),
            total(self.arm_t * fx + self.arm_n * fy),
        )


class Coefficients(NamedTuple):
    """What depends on the state. With these held, the equations are linear."""

    gyro: Lanes  # m r: J v = gyro (vy, -vx, 0)
    drag: Lanes  # force per speed
    load: Lanes
    mu: Lanes
    compliance: tuple[Lanes, Lanes]
    capacity: Lanes  # Coulomb torque of brake and rolling resistance


def point_of(car: View, contacts: Contacts) -> Point:
    m, c = car.motion, contacts
    return Point(m.vx, m.vy, m.yaw_rate, c.spin, c.deflection_x, c.deflection_y)


def axes_of(contacts: Contacts, steer: Lanes) -> Axes:
    cos, sin = cos_sin(steer)
    steered = contacts.steered > 0.0
    cos, sin = np.where(steered, cos, 1.0), np.where(steered, sin, 0.0)
    return Axes(cos, sin, contacts.x * sin - contacts.y * cos, contacts.x * cos + contacts.y * sin)


def weight_on_road(car: View) -> Lanes:
    """N = m g cos(theta), with slope = tan(theta)."""
    return car.spec.mass * GRAVITY / np.sqrt(1.0 + car.controls.slope * car.controls.slope)


def gravity(car: View, heading: tuple[Lanes, Lanes]) -> tuple[Lanes, Lanes]:
    """The pull down a slope that rises along the world's x, in body axes."""
    downhill = weight_on_road(car) * car.controls.slope
    return -downhill * heading[0], downhill * heading[1]


def loads(car: View, contacts: Contacts, axes: Axes, at: Point) -> Lanes:
    """Each contact's Fz. Transfer follows the springs' forces: states, so no algebraic loop."""
    weight = weight_on_road(car)
    forward, left, _ = axes.on_body(
        contacts.spring_x * at.deflection_x, contacts.spring_y * at.deflection_y
    )
    axle = clip(contacts.axle_share * weight + contacts.pitch_transfer * forward, 0.0, weight)
    own = axle * (contacts.track.wheels_per_contact / 2) + contacts.roll_transfer * left
    return np.maximum(np.minimum(own, axle), LIFTED_LOAD * weight)


def slip_of(car: View, axes: Axes, at: Point) -> tuple[Lanes, tuple[Lanes, Lanes]]:
    """The hub's speed along the wheel, and the slip velocity e = (R w - t.v, -n.v)."""
    along, across = axes.hub(at.vx, at.vy, at.yaw_rate)
    return along, (car.spec.wheel_radius * at.spin - along, -across)


def coefficients(
    car: View, contacts: Contacts, axes: Axes, applied: Applied, at: Point
) -> Coefficients:
    spec = car.spec
    load = loads(car, contacts, axes, at)
    mu = tire.friction(car, contacts, load)
    along, slip = slip_of(car, axes, at)
    free = tire.sliding(car, contacts, mu, load, along, slip)
    pull = tire.force(contacts, free, slip, (at.deflection_x, at.deflection_y))
    return Coefficients(
        gyro=spec.mass * at.yaw_rate,
        drag=spec.drag * norm(at.vx, at.vy),
        load=load,
        mu=mu,
        compliance=tire.within_grip(contacts, free, pull, mu * load),
        capacity=applied.brake + spec.rolling_resistance * spec.wheel_radius * load,
    )
