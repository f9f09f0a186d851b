"""How a drive's outputs change with the vehicle's parameters."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import inspect, structs

from hilbench.errors import InputError, suggest
from hilbench.plant.simulate import Drive, simulate
from hilbench.plant.vehicle import Vehicle

_RELATIVE_STEP = 1e-4
_FLOATS = {
    field.name: field.type
    for field in inspect.type_info(Vehicle).fields  # type: ignore[attr-defined]
    if isinstance(field.type, inspect.FloatType)
}


class Sensitivity(NamedTuple):
    values: np.ndarray  # (times,)
    gradient: np.ndarray  # (times, parameters): per unit of each parameter


def parameter_bounds(key: str) -> tuple[float, float]:
    if key not in _FLOATS:
        raise InputError(f"no vehicle parameter is called {key}; {suggest(key, _FLOATS)}")
    kind = _FLOATS[key]
    low = kind.ge if kind.ge is not None else (kind.gt or 0.0) + 1e-3
    return low, kind.le if kind.le is not None else np.inf


def sensitivities(
    vehicle: Vehicle,
    parameters: Sequence[str] | Mapping[str, float],
    drive: Drive,
    outputs: Sequence[str],
    substep_s: float | None = None,
) -> dict[str, Sensitivity]:
    """Central differences, from one pass of a fleet: the vehicle, and two more per parameter.

    A mapping gives each parameter's typical size, which sets its step; by default its value does.
    """
    fleet, spans = [vehicle], []
    for key in parameters:
        (low, high), value = parameter_bounds(key), getattr(vehicle, key)
        size = parameters[key] if isinstance(parameters, Mapping) else abs(value) or 1.0
        ends = max(value - _RELATIVE_STEP * size, low), min(value + _RELATIVE_STEP * size, high)
        fleet += [structs.replace(vehicle, **{key: end}) for end in ends]
        spans.append(ends[1] - ends[0])
    table = simulate(fleet, drive, substep_s, outputs)
    del table["t_s"]
    return {
        name: Sensitivity(runs[0], (runs[2::2] - runs[1::2]).T / spans)
        for name, runs in table.items()
    }
