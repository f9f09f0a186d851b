"""What may be commanded of a vehicle outside the bench's loop, and within which bounds."""

from typing import NamedTuple

import numpy as np

from hilbench.errors import InputError
from hilbench.quantities import BY_NAME


class Input(NamedTuple):
    field: str  # in `layout`
    bounds: tuple[float, float]
    unit: str = ""


INPUTS = {
    "steer": Input("controls.steer", (-np.pi, np.pi), "rad at the road wheel"),
    "accelerator": Input("driver.accelerator", (-1.0, 1.0)),
    "brake_pedal": Input("driver.brake_pedal", BY_NAME["brake_pedal"].declared.bounds),
    "speed": Input("driver.speed", BY_NAME["speed_hold"].declared.bounds, "m/s"),
    "drive_torque": Input("controls.drive_torque", (-1e9, 1e9), "N m"),
    "brake_torque": Input("controls.brake_torque", (0.0, 1e9), "N m"),
    "mu": Input("controls.mu", BY_NAME["mu"].declared.bounds),
    "grade": Input("controls.slope", BY_NAME["grade"].declared.bounds, "rise over run"),
    "robot": Input("controls.robot", (0.0, 1.0)),
}
_POSE = Input("", (-1e9, 1e9))


def first_outside(name: str, values: np.ndarray) -> tuple[int, str] | None:
    """The flat index of the first value that is NaN or out of bounds, and what it must be."""
    _, (low, high), unit = INPUTS.get(name, _POSE)
    inside = (values >= low) & (values <= high)
    if inside.all():
        return None
    return int(np.argmin(inside)), f"must be from {low:.3g} to {high:.3g} {unit}".rstrip()


def checked(name: str, values: np.ndarray, called: str = "") -> np.ndarray:
    if fault := first_outside(name, values):
        raise InputError(f"{called or name} = {values.flat[fault[0]]:g}: {fault[1]}")
    return values
