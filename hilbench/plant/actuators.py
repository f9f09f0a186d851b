"""From the held controls to what acts during one step: limits, then first-order lags."""

from typing import NamedTuple

import numpy as np

from hilbench.plant.layout import Contacts, Lanes, View
from hilbench.plant.maths import clip, decay, flushed, total

REV_LIMIT_BAND = 0.03  # the last share of the top speed, over which the drive fades to nothing


class Applied(NamedTuple):
    steer: Lanes  # road-wheel angle
    drive: Lanes  # torque at each contact
    brake: Lanes  # most torque that each contact's brake can give


def retime(car: View) -> None:
    """Work out what follows from the length of a step."""
    constants = car.constants
    constants.rate = 2.0 / constants.substep
    for name in ("steer", "drive", "brake"):
        lag = np.maximum(getattr(constants, f"{name}_lag"), 1e-100)
        setattr(constants, f"keep_{name}", decay(0.5 * constants.substep / lag))


def actuate(car: View, contacts: Contacts) -> Applied:
    """Advance the actuators by a step. Returns their values in the middle of it."""
    spec, constants, controls, motion = car.spec, car.constants, car.controls, car.motion

    robot = abs(controls.robot) > 0.0
    wanted = clip(controls.steer, -spec.max_steer, spec.max_steer)
    reach = spec.max_steer_rate * constants.substep
    slewed = np.where(
        robot, wanted, clip(wanted, car.steer_slewed - reach, car.steer_slewed + reach)
    )
    car.steer_slewed = slewed
    steer, motion.steer = _lag(motion.steer, slewed, np.where(robot, 0.0, constants.keep_steer))

    low, high = drive_range(car, shaft_spin(contacts))
    drive, motion.drive_torque = _lag(
        clip(motion.drive_torque, low, high),
        clip(controls.drive_torque, low, high),
        constants.keep_drive,
    )
    brake, motion.brake_torque = _lag(
        motion.brake_torque, np.maximum(controls.brake_torque, 0.0), constants.keep_brake
    )
    return at_contacts(contacts, steer, drive, brake)


def at_contacts(contacts: Contacts, steer: Lanes, drive: Lanes, brake: Lanes) -> Applied:
    """Share out the total drive torque and the four wheels' brake torques."""
    track = contacts.track
    return Applied(
        steer, contacts.drive_share * drive, track.wheels_per_contact * track.mean(brake)
    )


def shaft_spin(contacts: Contacts) -> Lanes:
    """The wheels' spin as the motor feels it, through open differentials."""
    return total(contacts.drive_share * contacts.spin)


def drive_range(car: View, shaft: Lanes) -> tuple[Lanes, Lanes]:
    """The least and most total torque that the torque, power and rev limits allow at this spin."""
    most = np.minimum(car.spec.max_drive_torque, car.spec.max_power / np.maximum(abs(shaft), 1e-9))
    revs = shaft / car.constants.max_spin
    return (
        -most * clip((1.0 + revs) * (1 / REV_LIMIT_BAND), 0.0, 1.0),
        most * clip((1.0 - revs) * (1 / REV_LIMIT_BAND), 0.0, 1.0),
    )


def _lag(value: Lanes, wanted: Lanes, keep: Lanes) -> tuple[Lanes, Lanes]:
    """The exact middle and end of a step. `keep` is exp(-h / 2 tau)."""
    left = (value - wanted) * keep
    return wanted + left, flushed(wanted + left * keep)
