"""`hilbench.Plant`: vehicles to command and step from Python."""

import math
import operator
import os
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from hilbench.errors import InputError
from hilbench.native import Record
from hilbench.plant.actuators import retime
from hilbench.plant.build import cells_for
from hilbench.plant.car import roll
from hilbench.plant.fleet import MAX_VEHICLES, Fleet
from hilbench.plant.hamiltonian import Sample, sample_of
from hilbench.plant.inputs import INPUTS, checked
from hilbench.plant.layout import View, cells_of
from hilbench.plant.limits import limits_of
from hilbench.plant.vehicle import Vehicle, load_vehicle, surface

Source = str | os.PathLike[str] | dict[str, Any] | Vehicle
_LONGITUDINAL = ("accelerator", "brake_pedal", "drive_torque", "brake_torque")
_RIVALS = (("accelerator", "drive_torque"), ("brake_pedal", "brake_torque"))


class Readings(dict[str, Any]):
    """A dict whose keys read as attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class Plant:
    """One vehicle or many. SI units, ISO 8855 axes, wheels in the order fl, fr, rl, rr.

    `vehicles` are presets' names, TOML files or [vehicle] tables, cycled up to `count`.
    Further keywords override a parameter of every vehicle.
    """

    def __init__(
        self,
        vehicles: Source | Sequence[Source] = "sedan",
        count: int | None = None,
        model: str | None = None,
        speed: ArrayLike = 0.0,
        substep_s: float | None = None,
        **parameters: float,
    ) -> None:
        overrides: dict[str, Any] = parameters | ({} if model is None else {"model": model})
        many = isinstance(vehicles, Sequence) and not isinstance(vehicles, str)
        sources: Any = vehicles if many else [vehicles]
        kinds = [_vehicle(source, overrides) for source in sources]
        if not kinds:
            raise InputError("vehicles: name at least one")
        count = len(kinds) if count is None else count
        if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_VEHICLES:
            raise InputError(
                f"count = {count!r}: must be a whole number from 1 to {MAX_VEHICLES:,}"
            )
        self.vehicles = [kinds[index % len(kinds)] for index in range(count)]
        self._fleet = Fleet(self.vehicles, substep_s)
        self.model, self.substep_s, self.time = kinds[0].model, self._fleet.substep_s, 0.0
        self.reset(speed=speed)

    def __len__(self) -> int:
        return len(self.vehicles)

    def reset(
        self, x: ArrayLike = 0.0, y: ArrayLike = 0.0, yaw: ArrayLike = 0.0, speed: ArrayLike = 0.0
    ) -> None:
        """Start again from a pose, at time 0 with empty books. Commands stay, and act at once."""
        start = {"x": x, "y": y, "yaw": yaw, "speed": speed}
        shaped = [self._shaped(name, value) for name, value in start.items()]
        for field, values in zip(("x", "y", "yaw", "vx"), shaped, strict=True):
            self._fleet.write(f"motion.{field}", values)
        self._fleet.restart()
        self.time = 0.0

    def configure(self, index: int, vehicle: Source | None = None, **parameters: float) -> None:
        """Swap a vehicle or change its parameters. It rolls on from its pose, with empty books."""
        index = self._index(index)
        source = self.vehicles[index] if vehicle is None else vehicle
        new = _vehicle(source, {"model": self.model} | parameters)
        if new.model != self.model:
            raise InputError(f"model = {new.model!r}: this plant's vehicles are all {self.model}")
        built, memory = cells_for(new, self.substep_s), self._fleet.cells(index)
        for part in map(cells_of, ("controls", "driver", "motion")):
            built[part] = memory[part]
        car = View(built[:, None])
        car.constants.substep = View(memory[:, None]).constants.substep  # as its block's others
        retime(car)
        roll(car)
        memory[:], self.vehicles[index] = built, new

    def command(
        self,
        *,
        steer: ArrayLike | None = None,
        accelerator: ArrayLike | None = None,
        brake_pedal: ArrayLike | None = None,
        speed: ArrayLike | None = None,
        drive_torque: ArrayLike | None = None,
        brake_torque: ArrayLike | None = None,
        mu: ArrayLike | None = None,
        grade: ArrayLike | None = None,
        robot: ArrayLike | None = None,
    ) -> None:
        """Set inputs, each a scalar or one value per vehicle. They hold until set again.

        `brake_torque` and `mu` also take a row of four wheels per vehicle, and `mu` the names of
        surfaces. `speed` holds a speed with the pedals until a pedal or torque is commanded.
        """
        wishes = {name: value for name, value in locals().items() if name in INPUTS}
        given = {name: self._shaped(name, v) for name, v in wishes.items() if v is not None}
        for pair in (*_RIVALS, *(("speed", name) for name in _LONGITUDINAL)):
            if pair[0] in given and pair[1] in given:
                raise InputError(f"{pair[0]} and {pair[1]} work the same control; give one of them")
        if self.model != "two-track" and "brake_torque" in given:
            wheels = np.broadcast_to(given["brake_torque"], (len(self), 4))
            if (wheels[:, ::2] != wheels[:, 1::2]).any():
                raise InputError(
                    f"brake_torque: the {self.model} model cannot brake left and right "
                    "differently; use the two-track model"
                )
        released = {pedal: math.nan for pedal, torque in _RIVALS if torque in given}
        if "speed" in given:
            released = {pedal: 0.0 for pedal, _ in _RIVALS}  # what is left when the hold ends
        elif not given.keys().isdisjoint(_LONGITUDINAL):
            released["speed"] = math.nan
        for name, values in (released | given).items():
            self._fleet.write(INPUTS[name].field, values)

    def step(self, dt: float) -> None:
        """Move on by `dt` seconds, in ceil(dt / substep_s) equal steps and one compiled call."""
        self._fleet.advance(dt)
        self.time += dt

    def state(self, index: int = 0) -> Readings:
        """Pose and motion. `tire_use` is the most used tyre's slip over its slip at peak force."""
        state = self._state(self._record(index))
        return Readings({name: value.tolist() for name, value in state.items()})

    def states(self) -> Readings:
        """`state` of every vehicle, as arrays."""
        return self._state(self._fleet.records())

    def books(self, index: int = 0) -> Readings:
        """The energy books since the start, in joules."""
        return _readings(self._record(index)["books"])

    def last_tick(self, index: int = 0) -> Readings:
        """The energy books of the last call of `step`."""
        return _readings(self._record(index)["tick"])

    def energy_step(self, index: int = 0) -> float:
        """The drive's work in the last call of `step`."""
        return self.last_tick(index).drive

    def sample(self, index: int = 0) -> Sample:
        """The present state, for the functions of `hilbench.plant.hamiltonian`."""
        index = self._index(index)
        return sample_of(self.vehicles[index], self._fleet.cells(index))

    def limits(self, index: int = 0) -> Readings:
        """What the vehicle can do on a dry, level road."""
        return Readings(limits_of(self.vehicles[self._index(index)]))

    def _state(self, car: Record) -> Readings:
        motion, rear = car["motion"], car["spec"]["cg_to_rear"]
        state = Readings({name: motion[name] for name in motion.dtype.names})
        state.update(
            time=np.float64(self.time),
            speed=motion["vx"],
            rear_x=motion["x"] - rear * np.cos(motion["yaw"]),
            rear_y=motion["y"] - rear * np.sin(motion["yaw"]),
            sideslip=np.arctan2(motion["vy"], np.maximum(abs(motion["vx"]), 1e-3)),
            tire_use=motion["tire_use"].max(axis=-1),
            wheel_tire_use=motion["tire_use"],
            mu=car["controls"]["mu"],
        )
        return state

    def _index(self, index: int) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"vehicle {index}: the plant has {len(self)}, from 0")
        return index % len(self)

    def _record(self, index: int) -> Record:
        return self._fleet.record(self._index(index))

    def _shaped(self, name: str, value: Any) -> np.ndarray:
        """A checked array of shape (1 or vehicles, 1 or 4)."""
        try:
            if name == "mu" and np.asarray(value).dtype.kind == "U":
                value = np.vectorize(lambda road: surface(str(road)), otypes=[float])(value)
            values = np.asarray(value, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name}: needs numbers; {error}") from None
        per_wheel = name in ("brake_torque", "mu")
        if values.shape in ((), (len(self),)):
            values = values.reshape(-1, 1)
        elif per_wheel and values.shape in ((4,), (1, 4), (len(self), 4)):
            values = values.reshape(-1, 4)
        else:
            wheels = ", or four wheels per vehicle" if per_wheel else ""
            raise InputError(
                f"{name} has shape {values.shape}: give one value, "
                f"or one for each of the {len(self)} vehicles{wheels}"
            )
        return checked(name, values)


def _vehicle(source: Source, overrides: dict[str, Any]) -> Vehicle:
    if isinstance(source, Vehicle):
        source = msgspec.structs.asdict(source)
    elif not isinstance(source, dict):
        source = {"preset": str(source)}
    table = source | overrides
    return load_vehicle({k: v.item() if isinstance(v, np.generic) else v for k, v in table.items()})


def _readings(record: Record) -> Readings:
    return Readings(zip(record.dtype.names, record.tolist(), strict=True))
