"""One vehicle, as the real-time loop holds it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hilbench.native import Record, compiled, flat
from hilbench.plant import kinematic
from hilbench.plant.actuators import drive_range
from hilbench.plant.build import cells_for
from hilbench.plant.lanes import kernel
from hilbench.plant.layout import CAR, SINGLE_TRACK, TWO_TRACK, Contacts, View
from hilbench.plant.maths import clip
from hilbench.plant.step import step
from hilbench.plant.vehicle import MODELS, Vehicle
from hilbench.quantities import LEDGER

__all__ = ["CAR", "STEPS", "advance", "build_car", "place", "roll"]

STEPS: tuple[Callable[[View], None], ...] = (
    partial(step, track=TWO_TRACK),
    partial(step, track=SINGLE_TRACK),
    kinematic.step,
)  # as in MODELS
_TWO_TRACK, _SINGLE_TRACK, _KINEMATIC = range(len(MODELS))


def build_car(car: Record, vehicle: Vehicle, substep_s: float) -> None:
    """Fill a CAR record: at rest at the origin, on a dry and level road."""
    flat(car)[:] = cells_for(vehicle, substep_s)


def roll(car: View) -> None:
    """Reset all but the pose, vx and steering: rolling on relaxed tyres, with empty books."""
    motion, contacts = car.motion, car.contacts
    for name in ("ax", "ay", "tire_use", "front_side_force", "wheels_lifted"):
        setattr(motion, name, 0.0)
    contacts.deflection_x = contacts.deflection_y = car.driver.trim = 0.0
    for ledger in (car.books, car.books_carry, car.tick):
        for name in LEDGER.names or ():
            setattr(ledger, name, 0.0)

    per = kinematic.gearing(car, Contacts(car, SINGLE_TRACK), motion.steer)
    car.root_energy = motion.vx / per.vx
    railed = car.model > _KINEMATIC - 0.5
    motion.vy = np.where(railed, per.vy * car.root_energy, 0.0)
    motion.yaw_rate = np.where(railed, per.yaw_rate * car.root_energy, 0.0)
    motion.wheel_spin = contacts.spin = motion.vx / car.spec.wheel_radius

    car.steer_slewed = motion.steer
    low, high = drive_range(car, motion.vx / car.spec.wheel_radius)
    motion.drive_torque = clip(car.controls.drive_torque, low, high)
    motion.brake_torque = np.maximum(car.controls.brake_torque, 0.0)


_roll = kernel(roll)
_two_track, _single_track, _kinematic = map(kernel, STEPS)


@compiled
def place(car: Record, x: float, y: float, yaw: float, speed: float) -> None:
    """Start afresh with the wheels rolling. Brakes and drive start at their present controls."""
    motion = car.motion
    motion.x, motion.y, motion.yaw, motion.vx, motion.steer = x, y, yaw, speed, 0.0
    _roll(car)


@compiled
def advance(car: Record, steps: int) -> None:
    """Take `steps` substeps under the held controls. `car` may be a fleet's block too."""
    for _ in range(steps):
        if car.model == _TWO_TRACK:
            _two_track(car)
        elif car.model == _SINGLE_TRACK:
            _single_track(car)
        else:
            _kinematic(car)
