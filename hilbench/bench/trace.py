"""Collects chosen quantities, tick by tick, as NumPy arrays."""

from collections.abc import Sequence

import numpy as np

from hilbench.errors import InputError
from hilbench.quantities import BY_NAME
from hilbench.results import Batch
from hilbench.world.names import Names

_ALWAYS = ("time", "scene_time")


class Trace:
    """`trace["speed"]` is an array in SI units; `trace["speed_kph"]` converts it."""

    def __init__(self, names: Names, chosen: Sequence[str] = (), every: int = 1) -> None:
        if not isinstance(every, int) or not 1 <= every <= 10**9:
            raise InputError(f"every = {every!r}: must be a whole number of ticks from 1 to 1e9")
        self._names, self._every = names, every
        self.names = list(dict.fromkeys([*_ALWAYS, *(chosen or names.labels)]))
        self._cells = list(dict.fromkeys(names.readable(name).cell for name in self.names))
        self._chunks = [np.empty((0, len(self._cells)))]
        self.lost = 0  # ticks that the loop overwrote before they could be collected

    def __call__(self, batch: Batch) -> None:
        rows = batch.rows
        if self._every > 1:
            rows = rows[rows[:, BY_NAME["tick"].cell] % self._every == self._every - 1]
        if len(rows):
            self._chunks.append(np.take(rows, self._cells, axis=1))
        self.lost += batch.lost

    def take(self) -> np.ndarray:
        """Remove and return the rows so far, with a column for each distinct quantity."""
        count = len(self._chunks)  # the reader's thread may be appending
        rows = np.concatenate(self._chunks[:count])
        self._chunks[:count] = [rows[:0].copy()]
        return rows

    def __len__(self) -> int:
        return sum(map(len, self._chunks))

    def __getitem__(self, text: str) -> np.ndarray:
        name = self._names.readable(text)
        if name.cell not in self._cells:
            raise InputError(f"{text} is not in this trace; it holds {', '.join(self.names)}")
        if (count := len(self._chunks)) > 1:  # the reader's thread may be appending
            self._chunks[:count] = [np.concatenate(self._chunks[:count])]
        return self._chunks[0][:, self._cells.index(name.cell)] / name.factor
