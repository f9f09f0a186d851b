"""One step of the two-track or single-track model: implicit midpoint, in two linear passes.

Each pass freezes the coefficients at the latest guess of the midpoint and solves for the midpoint
exactly. So whatever the guess, the energy of the step equals its powers, to rounding.
"""

from typing import NamedTuple

import numpy as np

from hilbench.plant import books, forces, tire
from hilbench.plant.actuators import Applied, actuate
from hilbench.plant.forces import Axes, Coefficients, Point
from hilbench.plant.layout import Contacts, Lanes, Track, View
from hilbench.plant.maths import cos_sin, flushed, total

PASSES = 2


class Carcass(NamedTuple):
    """A tyre axis with its deflection eliminated: midpoint force = preload + damping * slip."""

    preload: Lanes
    damping: Lanes


class Wheel(NamedTuple):
    """A wheel with its spin eliminated: midpoint spin = offset + gain * the hub's speed."""

    stuck: Lanes  # friction holds it, so it ends the step at rest
    friction: Lanes
    offset: Lanes
    gain: Lanes


class Solution(NamedTuple):
    """One pass: the midpoint, and what acted there."""

    middle: Point
    change: tuple[Lanes, Lanes, Lanes]  # of the body's velocities, from the start to the midpoint
    force: tuple[Lanes, Lanes]
    deflection_rate: tuple[Lanes, Lanes]
    wheel: Wheel
    held: Coefficients
    heading: tuple[Lanes, Lanes]
    gravity: tuple[Lanes, Lanes]


def step(car: View, track: Track) -> None:
    contacts = Contacts(car, track)
    applied = actuate(car, contacts)
    axes = forces.axes_of(contacts, applied.steer)
    start = guess = forces.point_of(car, contacts)
    for _ in range(PASSES):
        solution = _solve(car, contacts, axes, applied, start, guess)
        guess = solution.middle
    _report(car, contacts, axes, solution)
    move(car, solution.heading, guess.vx, guess.vy, guess.yaw_rate)
    books.enter(car, _finish(car, contacts, applied, start, solution))


def heading_at_middle(car: View, yaw_rate: Lanes) -> tuple[Lanes, Lanes]:
    return cos_sin(car.motion.yaw + 0.5 * car.constants.substep * yaw_rate)


def move(car: View, heading: tuple[Lanes, Lanes], vx: Lanes, vy: Lanes, yaw_rate: Lanes) -> None:
    """Advance the pose by the midpoint's velocities."""
    motion, h, (cos, sin) = car.motion, car.constants.substep, heading
    motion.x = motion.x + h * (cos * vx - sin * vy)
    motion.y = motion.y + h * (sin * vx + cos * vy)
    motion.yaw = flushed(motion.yaw + h * yaw_rate)


def _solve(
    car: View, contacts: Contacts, axes: Axes, applied: Applied, start: Point, guess: Point
) -> Solution:
    c, radius, half = contacts, car.spec.wheel_radius, 0.5 * car.constants.substep
    held = forces.coefficients(car, contacts, axes, applied, guess)
    heading = heading_at_middle(car, guess.yaw_rate)
    gravity = forces.gravity(car, heading)
    gx, gy = held.compliance
    x = _carcass(c.spring_x, c.damper_x, gx, start.deflection_x, half)
    y = _carcass(c.spring_y, c.damper_y, gy, start.deflection_y, half)
    along, _ = axes.hub(guess.vx, guess.vy, guess.yaw_rate)
    wheel = _wheel(car, contacts, applied, held, x, start.spin, along)

    def tires(vx: Lanes, vy: Lanes, yaw_rate: Lanes) -> tuple[Lanes, ...]:
        along, across = axes.hub(vx, vy, yaw_rate)
        spin = wheel.offset + wheel.gain * along
        ex, ey = radius * spin - along, -across
        return spin, ex, ey, x.preload + x.damping * ex, y.preload + y.damping * ey

    forward, left, moment = axes.on_body(*tires(start.vx, start.vy, start.yaw_rate)[-2:])
    push = (
        gravity[0] + held.gyro * start.vy - held.drag * start.vx + forward,
        gravity[1] - held.gyro * start.vx - held.drag * start.vy + left,
        moment,
    )
    change = _body(car, axes, held, x.damping * (1.0 - radius * wheel.gain), y.damping, push)
    vx, vy, yaw_rate = start.vx + change[0], start.vy + change[1], start.yaw_rate + change[2]
    spin, ex, ey, fx, fy = tires(vx, vy, yaw_rate)
    rate = ex - gx * fx, ey - gy * fy
    zx, zy = start.deflection_x + half * rate[0], start.deflection_y + half * rate[1]
    middle = Point(vx, vy, yaw_rate, spin, zx, zy)
    return Solution(middle, change, (fx, fy), rate, wheel, held, heading, gravity)


def _carcass(spring: Lanes, damper: Lanes, compliance: Lanes, start: Lanes, half: Lanes) -> Carcass:
    """P = k z0 / (1 + kappa G),  D = kappa / (1 + kappa G),  kappa = d + k h / 2"""
    kappa = damper + half * spring
    share = 1.0 / (1.0 + kappa * compliance)
    return Carcass(share * (spring * start), share * kappa)


def _wheel(
    car: View,
    contacts: Contacts,
    applied: Applied,
    held: Coefficients,
    x: Carcass,
    spin: Lanes,
    along: Lanes,
) -> Wheel:
    """I w' = drive - friction - R Fx. It sticks if friction can stop it within the step."""
    radius, inertia = car.spec.wheel_radius, car.constants.rate * contacts.inertia
    resistance = inertia + radius * radius * x.damping
    to_hold = inertia * spin + applied.drive - radius * (x.preload - x.damping * along)
    stuck = np.minimum(abs(to_hold), abs(to_hold - 0.5 * resistance * spin)) < held.capacity
    friction = np.copysign(held.capacity, to_hold)
    ease = 1.0 / resistance
    torque = applied.drive - friction - radius * (x.preload + radius * x.damping * spin)
    return Wheel(
        stuck,
        friction,
        offset=np.where(stuck, 0.0, spin + torque * ease),
        gain=np.where(stuck, 0.0, radius * x.damping * ease),
    )


def _body(
    car: View, axes: Axes, held: Coefficients, dx: Lanes, dy: Lanes, push: tuple[Lanes, ...]
) -> tuple[Lanes, Lanes, Lanes]:
    """Solve [2M/h - J + drag + sum(dx t t' + dy n n')] change = push, by cofactors.

    The matrix's symmetric part is positive definite, so it is never singular.
    """
    cos, sin, arm_t, arm_n = axes
    mass = car.constants.rate * car.spec.mass + held.drag
    xx = mass + total(dx * (cos * cos) + dy * (sin * sin))
    yy = mass + total(dx * (sin * sin) + dy * (cos * cos))
    rr = car.constants.rate * car.constants.yaw_inertia
    rr = rr + total(dx * (arm_t * arm_t) + dy * (arm_n * arm_n))
    coupling = total((dx - dy) * (cos * sin))
    xy, yx = coupling - held.gyro, coupling + held.gyro
    xr = total(dx * (cos * arm_t) - dy * (sin * arm_n))
    yr = total(dx * (sin * arm_t) + dy * (cos * arm_n))
    a, b, c = yy * rr - yr * yr, yr * xr - yx * rr, yx * yr - yy * xr
    inverse = 1.0 / (xx * a + xy * b + xr * c)
    fx, fy, moment = push
    return (
        (a * fx + (xr * yr - xy * rr) * fy + (xy * yr - xr * yy) * moment) * inverse,
        (b * fx + (xx * rr - xr * xr) * fy + (xr * yx - xx * yr) * moment) * inverse,
        (c * fx + (xy * xr - xx * yr) * fy + (xx * yy - xy * yx) * moment) * inverse,
    )


def _report(car: View, contacts: Contacts, axes: Axes, solution: Solution) -> None:
    """Outputs that are not states. They are those of the middle of the step."""
    motion, rate, middle, held = car.motion, car.constants.rate, solution.middle, solution.held
    turn = held.gyro / car.spec.mass
    motion.ax = rate * solution.change[0] - turn * middle.vy
    motion.ay = rate * solution.change[1] + turn * middle.vx
    use = tire.use(car, contacts, held.mu, *forces.slip_of(car, axes, middle))
    motion.tire_use = use[contacts.track.contact]
    motion.front_side_force = total(contacts.steered * solution.force[1])
    lifted = held.load < 2 * forces.LIFTED_LOAD * forces.weight_on_road(car)
    motion.wheels_lifted = total(np.where(lifted, contacts.track.wheels_per_contact, 0.0))


def _finish(
    car: View, contacts: Contacts, applied: Applied, start: Point, solution: Solution
) -> books.Lines:
    """Store end = 2 midpoint - start, and work out the step's books."""
    c, motion, h = contacts, car.motion, car.constants.substep
    middle, held, wheel = solution.middle, solution.held, solution.wheel
    (dvx, dvy, dr), (fx, fy) = solution.change, solution.force
    (gx, gy), (rate_x, rate_y) = held.compliance, solution.deflection_rate

    inertias = Point(
        car.spec.mass, car.spec.mass, car.constants.yaw_inertia, c.inertia, c.spring_x, c.spring_y
    )
    reached = Point(
        start.vx + 2.0 * dvx,
        start.vy + 2.0 * dvy,
        start.yaw_rate + 2.0 * dr,
        np.where(wheel.stuck, 0.0, 2.0 * middle.spin - start.spin),
        start.deflection_x + h * rate_x,
        start.deflection_y + h * rate_y,
    )
    settled = map(books.settle, inertias, start, reached, strict=True)
    end, gained, lost = (Point(*column) for column in zip(*settled, strict=True))
    motion.vx, motion.vy, motion.yaw_rate, c.spin, c.deflection_x, c.deflection_y = end
    motion.wheel_spin = end.spin[c.track.contact]

    stopping = 0.5 * c.inertia * start.spin * start.spin
    heat = np.where(wheel.stuck, stopping, h * wheel.friction * middle.spin)
    in_brake = heat * (applied.brake / np.maximum(held.capacity, 1e-100))
    in_tire = gx * fx * fx + gy * fy * fy
    in_tire = in_tire + (c.damper_x * rate_x * rate_x + c.damper_y * rate_y * rate_y)
    in_air = held.drag * (middle.vx * middle.vx + middle.vy * middle.vy)
    return books.Lines(
        kinetic=gained.vx + gained.vy + gained.yaw_rate + gained.spin,
        stored=gained.deflection_x + gained.deflection_y,
        drive=h * total(applied.drive * middle.spin),
        brake=total(in_brake),
        dissipated=h * in_air + total(heat - in_brake + h * in_tire),
        grade=h * (solution.gravity[0] * middle.vx + solution.gravity[1] * middle.vy),
        limiter=-sum(lost),
    )
