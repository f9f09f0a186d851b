"""Where a vehicle's numbers are in memory, and how the equations read them by name.

A vehicle is a run of float64 cells. A block of vehicles is an array of shape (cells, lanes).
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hilbench.quantities import LEDGER

Lanes = Any  # an array of shape (rows, lanes), or what stands for one while it is being compiled

POLYNOMIAL_TERMS = 9


def _record(single: str = "", per_wheel: str = "", **lengths: int) -> np.dtype[Any]:
    fields: list[Any] = [(name, "f8") for name in single.split()]
    lengths = dict.fromkeys(per_wheel.split(), 4) | lengths
    return np.dtype(fields + [(name, "f8", (n,)) for name, n in lengths.items()], align=True)


SPEC = _record(
    """mass wheelbase cg_to_front cg_to_rear track_front track_rear length width cg_to_nose
    wheel_radius wheel_inertia steering_ratio max_steer max_steer_rate max_pressure
    max_drive_torque max_power drag rolling_resistance understeer""",
    "brake_gain",
)
CONTROLS = _record("steer robot drive_torque slope", "brake_torque mu")
MOTION = _record(
    "x y yaw vx vy yaw_rate ax ay steer drive_torque front_side_force wheels_lifted",
    "wheel_spin brake_torque tire_use",
)
CONSTANTS = _record(
    """substep rate yaw_inertia max_spin steer_lag drive_lag brake_lag
    keep_steer keep_drive keep_brake tire_shape peak_slip load_sensitivity""",
    polynomial=POLYNOMIAL_TERMS,
)
CONTACTS = _record(
    per_wheel="""x y steered drive_share inertia mu static_load axle_share pitch_transfer
    roll_transfer stiffness_x stiffness_y spring_x spring_y damper_x damper_y
    spin deflection_x deflection_y"""
)
# Works the controls where no loop does. NaN leaves a control as it is.
DRIVER = _record("accelerator brake_pedal speed speed_rate trim")

_PUBLIC = [("spec", SPEC), ("controls", CONTROLS), ("motion", MOTION), ("books", LEDGER)]
_PRIVATE = [
    ("constants", CONSTANTS),
    ("contacts", CONTACTS),
    ("driver", DRIVER),
    ("steer_slewed", "f8"),  # the steering command after its rate limit, before its lag
    ("root_energy", "f8"),  # the kinematic model's state
    ("books_carry", LEDGER),  # what rounding has left out of `books`
    ("tick", LEDGER),  # the books since the owner last cleared this
]
LAYOUT = np.dtype([*_PUBLIC, ("model", "f8"), *_PRIVATE], align=True)
CELLS = LAYOUT.itemsize // 8
# The same memory with the private part unnamed: numba is slow on records with many names.
CAR = np.dtype(
    [*_PUBLIC, ("model", "f8"), ("private", "f8", (np.dtype(_PRIVATE).itemsize // 8,))], align=True
)


@cache
def cells_of(path: str) -> slice:
    """The cells of a field, such as "controls.mu"."""
    kind: Any = LAYOUT
    first = 0
    for name in path.split("."):
        kind, offset = kind.fields[name][:2]
        first += offset // 8
    return slice(first, first + kind.itemsize // 8)


def block_dtype(lanes: int) -> np.dtype[Any]:
    """A block as one record. Its vehicles share one model, so it can stand for a CAR."""
    offset, size = cells_of("model").start * lanes * 8, CELLS * lanes * 8
    return np.dtype({"names": ["model"], "formats": ["f8"], "offsets": [offset], "itemsize": size})


class View:
    """A block by name: `car.motion.vx` has shape (1, lanes), `car.controls.mu` (4, lanes)."""

    def __init__(self, memory: Any, kind: np.dtype[Any] = LAYOUT, path: str = "") -> None:
        vars(self).update(_memory=memory, _kind=kind, _path=path)

    def __getattr__(self, name: str) -> Any:
        if self._kind[name].names:
            return View(self._memory, self._kind[name], f"{self._path}{name}.")
        value = self._memory[cells_of(self._path + name)]
        return value.copy() if isinstance(value, np.ndarray) else value

    def __setattr__(self, name: str, value: Lanes) -> None:
        self._memory[cells_of(self._path + name)] = value


class Track(NamedTuple):
    """How the four wheels make up a model's contact points."""

    left: list[int]  # each contact's left wheel
    right: list[int]
    contact: list[int]  # each wheel's contact

    @property
    def wheels_per_contact(self) -> int:
        return 4 // len(self.left)

    def mean(self, per_wheel: Lanes) -> Lanes:
        if self.wheels_per_contact == 1:
            return per_wheel
        return 0.5 * (per_wheel[self.left] + per_wheel[self.right])


TWO_TRACK = Track([0, 1, 2, 3], [0, 1, 2, 3], [0, 1, 2, 3])
SINGLE_TRACK = Track([0, 2], [1, 3], [0, 0, 1, 1])


class Contacts:
    """A block's table of contact points, a row for each: four wheels, or two axles."""

    def __init__(self, car: View, track: Track) -> None:
        vars(self).update(_table=car.contacts, track=track)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._table, name)[self.track.left]

    def __setattr__(self, name: str, value: Lanes) -> None:
        setattr(self._table, name, value[self.track.contact])
