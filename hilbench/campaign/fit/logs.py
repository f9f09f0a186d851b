"""Drive logs, from CSV or CAN, as stretches that the plant can be run through."""

import logging
from array import array
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import savgol_filter

from hilbench import frames
from hilbench.errors import InputError, located
from hilbench.plant.columns import TIME, Columns, read_columns
from hilbench.plant.inputs import checked
from hilbench.plant.simulate import INPUT_COLUMNS, Drive, drive_of
from hilbench.signals.mapping import Mapping
from hilbench.units import UNITS

SPEED, YAW_RATE = "vx_mps", "yaw_rate_radps"
MAX_SECONDS = 4 * 3600
_GAP_S, _SHORTEST_S, _SMOOTHING_S = 0.25, 2.0, 0.5
_SETTLING_S, _STRAIGHT_RADPS = 1.5, 0.02  # the model starts straight, and the log may not

_DEG = UNITS["deg"].factor
# A log's column: the one it stands for, and the factor to that one's unit.
_COLUMNS = {
    SPEED: (SPEED, 1.0),
    "speed_mps": (SPEED, 1.0),
    "speed_kph": (SPEED, UNITS["km/h"].factor),
    YAW_RATE: (YAW_RATE, 1.0),
    "yaw_rate_degps": (YAW_RATE, _DEG),
    "ay_mps2": ("ay_mps2", 1.0),
    "ay_g": ("ay_mps2", UNITS["g"].factor),
    "vy_mps": ("vy_mps", 1.0),
    "steer_wheel_rad": ("steer_wheel_rad", 1.0),
    "steer_wheel_deg": ("steer_wheel_rad", _DEG),
}
_PEDAL_INPUTS = {"accelerator", "brake_pedal"}
_INPUTS = [name for name, (gives, _) in INPUT_COLUMNS.items() if gives != "speed"]
_PEDALS = {n: gives for n, (gives, _) in INPUT_COLUMNS.items() if gives in _PEDAL_INPUTS}
_QUANTITIES = {
    "yaw_rate": YAW_RATE,
    "speed": SPEED,
    "ay": "ay_mps2",
    "vy": "vy_mps",
    "steer_angle": "delta_rad",
    "steer_wheel_angle": "steer_wheel_rad",
}


class Stretch(NamedTuple):
    """A part of a log without gaps."""

    source: str
    drive: Drive
    speed: np.ndarray  # smoothed
    speed_noise: float
    measured: dict[str, np.ndarray]  # by the plant's output columns
    settled: np.ndarray  # where the model has forgotten its start


def read_log(
    path: Path, mapping: Mapping | None, steering_ratio: float, mu: float | None
) -> list[Stretch]:
    if path.suffix.casefold() in (".csv", ".tsv", ".txt"):
        wanted = [name for name in (*_COLUMNS, *_INPUTS) if name != "mu" or mu is None]
        columns = _with_both_pedals_or_none(read_columns(path, wanted))
    else:
        with located(path):
            columns = _read_frames(path, mapping)
    with located(path):
        values = _in_plant_terms(columns.values, steering_ratio)
        if mu is not None:
            values["mu"] = checked("mu", np.full(len(columns.times), mu), "--mu")
        times = values[TIME] = columns.times - columns.times[0]
        cuts = [0, *np.flatnonzero(np.diff(times) > _GAP_S) + 1, len(times)]
        parts = [slice(a, b) for a, b in pairwise(cuts)]
        parts = [part for part in parts if np.ptp(times[part]) >= _SHORTEST_S]
        if not parts:
            raise InputError(
                f"no stretch of {_SHORTEST_S:g} s without a gap over {_GAP_S:g} s; "
                f"is {TIME} in seconds?"
            )
        if sum(np.ptp(times[part]) for part in parts) > MAX_SECONDS:
            raise InputError(f"longer than the limit of {MAX_SECONDS // 3600} hours")
        return [
            _stretch(
                path,
                Columns(
                    {k: v[part] for k, v in values.items()}, columns.rows[part], columns.ignored
                ),
            )
            for part in parts
        ]


def _with_both_pedals_or_none(columns: Columns) -> Columns:
    """One pedal cannot explain the speed: what the other did would pass for drag or power."""
    pedals = [name for name in columns.values if name in _PEDALS]
    if len({_PEDALS[name] for name in pedals}) != 1:
        return columns
    rest = {name: values for name, values in columns.values.items() if name not in pedals}
    return Columns(rest, columns.rows, [*columns.ignored, f"{pedals[0]} (needs the other pedal)"])


def _in_plant_terms(columns: dict[str, np.ndarray], ratio: float) -> dict[str, np.ndarray]:
    values, sources = {}, dict[str, str]()
    for column, numbers in columns.items():
        name, factor = _COLUMNS.get(column, (column, 1.0))
        if sources.setdefault(name, column) != column:
            raise InputError(f"the columns {sources[name]} and {column} say the same; keep one")
        values[name] = numbers * factor
    hand_wheel = values.pop("steer_wheel_rad", None)
    if not values.keys() & {"delta_rad", "delta_deg"}:
        if hand_wheel is None:
            raise InputError("no steering: it needs delta_rad, delta_deg or steer_wheel_deg")
        values["delta_rad"] = hand_wheel / ratio
    for name, what in ((SPEED, "speed"), (YAW_RATE, "yaw rate")):
        if name not in values:
            spellings = ", ".join(
                column for column, (means, _) in _COLUMNS.items() if means == name
            )
            raise InputError(f"no {what}: it needs one of {spellings}")
    return values


def smoothed(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Local straight lines, on an even grid: uneven times must not bend the result."""
    grid = np.linspace(times[0], times[-1], max(len(times), 16))
    window = max(3, round(_SMOOTHING_S / (grid[1] - grid[0]))) | 1
    return np.interp(times, grid, savgol_filter(np.interp(grid, times, values), window, 1))


def _stretch(path: Path, columns: Columns) -> Stretch:
    values, times = columns.values, columns.times
    drive = drive_of(columns)
    speed = smoothed(values[SPEED], times)
    outputs = [YAW_RATE, "ay_mps2", "vy_mps"]
    if drive.inputs.keys() & _PEDAL_INPUTS:
        outputs.append(SPEED)
    else:
        drive.inputs["speed"] = speed
    turning = abs(smoothed(values[YAW_RATE], times)[0]) > _STRAIGHT_RADPS
    return Stretch(
        str(path),
        drive._replace(speed=float(speed[0])),
        speed,
        float(np.std(values[SPEED] - speed)),
        {name: values[name] for name in outputs if name in values},
        times >= times[0] + _SETTLING_S * turning,
    )


def _read_frames(path: Path, mapping: Mapping | None) -> Columns:
    """Each quantity at the times of the yaw rate's frames, where all of them keep arriving."""
    import can

    if mapping is None:
        raise InputError("a CAN log needs --config, whose [send] tables say where the signals are")
    wanted: dict[int, list[str]] = {}
    for quantity in _QUANTITIES.keys() & mapping.carriers.keys():
        wanted.setdefault(mapping.carriers[quantity][1], []).append(quantity)
    streams = {q: (array("d"), array("d")) for names in wanted.values() for q in names}
    channels: dict[str, set[str]] = {quantity: set() for quantity in streams}
    logging.getLogger("can").setLevel(logging.ERROR)
    try:
        with can.LogReader(path) as reader:
            for frame in reader:
                can_id = frame.arbitration_id | frames.EXTENDED * frame.is_extended_id
                for quantity in () if frame.is_error_frame else wanted.get(can_id, ()):
                    link, _, carrier = mapping.carriers[quantity]
                    described = mapping.describe(link, can_id, bytes(frame.data))
                    if described and (value := carrier.read(described[1])) is not None:
                        streams[quantity][0].append(frame.timestamp)
                        streams[quantity][1].append(value)
                        channels[quantity].add(str(frame.channel))
    except Exception as error:  # python-can's readers raise whatever their parsing meets
        raise InputError(f"cannot be read as a CAN log: {error}") from None
    for quantity, seen in sorted(channels.items()):
        if len(seen) > 1:
            raise InputError(
                f"the id that carries {quantity} is on the channels {', '.join(sorted(seen))}, "
                "where it may mean different things; cut the log down to the right one"
            )
    found = {q: np.array(pair)[:, np.argsort(pair[0])] for q, pair in streams.items() if pair[0]}
    if missing := [q for q in ("yaw_rate", "speed") if q not in found]:
        cause = "the log has no frame with" if missing[0] in streams else "the config does not map"
        raise InputError(f"{cause} {missing[0]}")
    times = found["yaw_rate"][0]
    for stamps, _ in found.values():
        after = np.searchsorted(stamps, times).clip(1, len(stamps) - 1)
        inside = (stamps[0] <= times) & (times <= stamps[-1])
        times = times[inside & (stamps[after] - stamps[after - 1] <= _GAP_S)]
    if not len(times):
        raise InputError(f"{', '.join(found)} never arrive together")
    values = {_QUANTITIES[q]: np.interp(times, *pair) for q, pair in found.items()}
    return Columns({TIME: times, **values}, np.arange(len(times)) + 1, [])
