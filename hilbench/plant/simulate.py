"""The plant alone: a table of inputs in, a table of states and books out."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hilbench.errors import InputError, located
from hilbench.plant.columns import TIME, Columns, read_columns
from hilbench.plant.fleet import Fleet
from hilbench.plant.inputs import INPUTS, checked, first_outside
from hilbench.plant.vehicle import Vehicle
from hilbench.quantities import LEDGER, WHEELS
from hilbench.units import UNITS

START_SPEED = "vx_mps"
# Column: the input that it gives, and the factor to SI.
INPUT_COLUMNS = {
    "delta_rad": ("steer", 1.0),
    "delta_deg": ("steer", UNITS["deg"].factor),
    "accelerator": ("accelerator", 1.0),
    "throttle": ("accelerator", 1.0),
    "brake_pedal": ("brake_pedal", 1.0),
    "brake": ("brake_pedal", 1.0),
    "target_speed_mps": ("speed", 1.0),
    "target_speed_kph": ("speed", UNITS["km/h"].factor),
    "mu": ("mu", 1.0),
    "grade": ("grade", 1.0),
}
# Column: its field. A field with a cell per wheel makes four columns.
OUTPUT_COLUMNS = {
    "delta_rad": "motion.steer",
    "vx_mps": "motion.vx",
    "vy_mps": "motion.vy",
    "yaw_rate_radps": "motion.yaw_rate",
    "ay_mps2": "motion.ay",
    "ax_mps2": "motion.ax",
    "x_m": "motion.x",
    "y_m": "motion.y",
    "yaw_rad": "motion.yaw",
    "drive_torque_nm": "motion.drive_torque",
    "spin_{}_radps": "motion.wheel_spin",
    "tire_use_{}": "motion.tire_use",
    "wheels_lifted": "motion.wheels_lifted",
    **{f"{line}_j": f"books.{line}" for line in LEDGER.names or ()},
}


class Drive(NamedTuple):
    times: np.ndarray
    inputs: dict[str, np.ndarray]  # by the names of `Plant.command`; linear between the times
    speed: float  # at the start
    ignored: Sequence[str] = ()  # the file's columns that play no part


def read_drive(path: Path, speed: float | None = None, mu: float | None = None) -> Drive:
    """A CSV of inputs. `speed` and `mu` take the place of its start speed and mu column."""
    wanted = [name for name in INPUT_COLUMNS if name != "mu" or mu is None]
    columns = read_columns(path, wanted, first_only=[START_SPEED] if speed is None else [])
    with located(path):
        drive = drive_of(columns)
    if mu is not None:
        drive.inputs["mu"] = checked("mu", np.full(len(drive.times), mu))
    if speed is not None:
        drive = drive._replace(speed=checked("speed", np.array(speed), "the start speed").item())
    return drive


def drive_of(columns: Columns) -> Drive:
    """The inputs among a file's columns, checked and in SI."""
    inputs: dict[str, np.ndarray] = {}
    sources: dict[str, str] = {}
    for column, (name, factor) in INPUT_COLUMNS.items():
        if column in columns.values:
            if sources.setdefault(name, column) != column:
                raise InputError(f"the columns {sources[name]} and {column} say the same; keep one")
            inputs[name] = _within_bounds(columns, column, name, columns.values[column] * factor)
    for pedal in ("accelerator", "brake_pedal"):
        if pedal in inputs and "speed" in inputs:
            raise InputError(
                f"the columns {sources[pedal]} and {sources['speed']} both work a pedal; keep one"
            )
    start = _within_bounds(
        columns, START_SPEED, "speed", columns.values.get(START_SPEED, [0.0])[:1]
    )
    return Drive(columns.times, inputs, float(start[0]), columns.ignored)


def _within_bounds(columns: Columns, column: str, name: str, si: ArrayLike) -> np.ndarray:
    si = np.asarray(si)
    if fault := first_outside(name, si):
        at, bounds = fault
        raise InputError(
            f"row {columns.rows[at]}: {column} = {columns.values[column][at]:g}: {bounds}"
        )
    return si


def simulate(
    vehicles: Sequence[Vehicle],
    drive: Drive,
    substep_s: float | None = None,
    outputs: Sequence[str] = tuple(OUTPUT_COLUMNS),
) -> dict[str, np.ndarray]:
    """Each output at the drive's times, with shape (vehicles, times). They run as one fleet."""
    fleet = Fleet(vehicles, substep_s)
    inputs = {INPUTS[name].field: values for name, values in drive.inputs.items()}
    for field, values in inputs.items():
        fleet.write(field, values[0])
    fleet.write("motion.vx", drive.speed)
    fleet.restart()
    log = fleet.replay(drive.times, inputs, [OUTPUT_COLUMNS[name] for name in outputs])
    table = {TIME: np.broadcast_to(drive.times, (len(vehicles), len(drive.times)))}
    for name in outputs:
        cells = log[OUTPUT_COLUMNS[name]].T
        table |= {name.format(wheel): cell for wheel, cell in zip(WHEELS, cells, strict=False)}
    return table


def remarks(vehicle: Vehicle, drive: Drive) -> list[str]:
    """Where the run will not do what its file may seem to say."""
    found = [f"Ignored columns: {', '.join(drive.ignored)}"] if drive.ignored else []
    if not drive.inputs:
        found.append(f"No input column, so it coasts. They are: {', '.join(INPUT_COLUMNS)}")
    elif not drive.speed and not drive.inputs.keys() & {"accelerator", "speed", "grade"}:
        found.append(f"It starts at rest and stays there; give --speed-kph or {START_SPEED}")
    if (most := np.abs(drive.inputs.get("steer", 0.0)).max()) > vehicle.max_steer_rad:
        found.append(
            f"The road-wheel angle reaches {most:g} rad; it is cut to the vehicle's "
            f"{vehicle.max_steer_rad:g} rad"
        )
    return found


def tips_at(table: dict[str, np.ndarray]) -> float | None:
    """The first time by which two wheels have left the road. A planar model then does not hold."""
    times = table[TIME][table["wheels_lifted"] >= 2]
    return float(times.min()) if len(times) else None
