"""A case's trace, as its judge sees it."""

from typing import Protocol

import numpy as np


class Columns(Protocol):
    def __getitem__(self, name: str, /) -> np.ndarray: ...


class Samples:
    """`run["speed_kph"]` is an array with a value per tick; `run.time` counts from the start."""

    def __init__(self, columns: Columns, rows: slice = slice(None)) -> None:
        self._columns, self._rows = columns, rows
        self.time = self["scene_time"]

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name][self._rows]

    def between(self, start_s: float = 0.0, end_s: float | None = None) -> Samples:
        """The samples in that time. None is the end of the case."""
        first = np.searchsorted(self.time, start_s - 1e-9)
        last = None if end_s is None else np.searchsorted(self.time, end_s + 1e-9)
        return Samples(self, slice(first, last))

    def at(self, name: str, time_s: float) -> float:
        return float(np.interp(time_s, self.time, self[name]))

    def first(self, holds: np.ndarray) -> float | None:
        """The time of the first true sample."""
        return float(self.time[holds.argmax()]) if holds.any() else None
