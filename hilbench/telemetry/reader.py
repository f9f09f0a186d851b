"""`hilbench.Recording`: a recording as NumPy arrays. It needs no numba, and runs nothing."""

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from hilbench.errors import InputError, located, suggest
from hilbench.results import Event, Summary
from hilbench.telemetry import columns, layout
from hilbench.telemetry.columns import Table
from hilbench.telemetry.container import Cut, Entry, read_entries
from hilbench.units import UNITS

_SCHEMAS = {"ticks": layout.TICKS, "frames": layout.FRAMES}
_PLACE = [("elapsed", "f8"), ("run", "i8")]


class Recording:
    """`recording["speed"]` has a value for each tick, in SI; `recording["speed_kph"]` converts.

    Each restart begins another `run`, whose `time` starts at 0. `elapsed` is the first run's
    time, carried on through the later ones.
    """

    setup: layout.Setup

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self.complete = Path(path), True
        self.dbcs: list[bytes] = []  # by link
        self.requests: list[layout.Request] = []
        self.events: list[Event] = []
        self.summaries: dict[int, Summary] = {}  # by run; a cut file lacks the last
        self.units = {"time": "s", "elapsed": "s", "run": "1"}
        self.types = {"time": "<f8", "elapsed": "<f8", "run": "<i8"}
        self._count = 0  # of entries, so that a file that still grows reads the same each time
        with self.checked():
            try:
                for entry in read_entries(self.path):
                    self._survey(entry)
                    self._count += 1
            except Cut:
                self.complete = False
            if not hasattr(self, "setup"):
                raise InputError("cut short before its first tick, so nothing can be read")
            if [zlib.crc32(dbc) for dbc in self.dbcs] != [k.dbc_crc32 for k in self.setup.links]:
                raise ValueError("a DBC is not the one that was written")
        if "tick" not in self.units:  # it ended before the car moved: each quantity is empty
            self._survey(Entry("state", b"", layout.state_layout(())[0]))
        releases = (r.ticks_before + r.bus_tick for r in self.requests if r.kind == "release")
        self._origin = next(releases, 0)

    @property
    def names(self) -> list[str]:
        return list(self.units)

    @property
    def warnings(self) -> list[str]:
        """What the file lacks."""
        cut = f"{self.path} is cut short: it was not closed, or this is only its beginning"
        gap = f"{self.path} has a gap: the bench was too busy to write every tick"
        has_gap = any(request.kind == "gap" for request in self.requests)
        return [cut] * (not self.complete) + [gap] * has_gap

    def __getitem__(self, name: str) -> np.ndarray:
        return self.read(name)[name]

    def read(self, *names: str) -> Table:
        """These quantities, or all, in one pass. A road user is NaN in scenes without it."""
        blocks = [self.no_rows(names), *self.blocks(names)]
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def frames(self) -> np.ndarray:
        """Every frame both ways, as a structured array."""
        return self._whole("frames")

    def ticks(self) -> np.ndarray:
        """Every tick's timing and digest, with those of the hold before a run."""
        return self._whole("ticks")

    def no_rows(self, names: Sequence[str] = ()) -> Table:
        return {name: np.empty(0, self.types[self.find(name)[0]]) for name in names or self.units}

    def blocks(self, names: Sequence[str] = ()) -> Iterator[Table]:
        """`read`, a stretch of ticks at a time."""
        wanted = {name: self.find(name) for name in names or self.units}
        needed, released = {"tick", *(name for name, _ in wanted.values())}, 0
        with self.checked():
            for entry, request in self.entries():
                if request and request.kind == "release":
                    released = request.ticks_before + request.bus_tick
                if entry.topic != "state":
                    continue
                picks = {
                    field.name: [i for i, name in enumerate(field.names) if name in needed]
                    for field in entry.schema
                }
                table = columns.unpack(entry.schema, entry.data, picks)
                found = {
                    field.names[i]: table[field.name][:, at]
                    for field in entry.schema
                    for at, i in enumerate(picks[field.name])
                }
                found["elapsed"] = self.elapsed(released + found["tick"])
                found["run"] = np.full(len(found["tick"]), entry.run, "<i8")
                absent = np.full(len(found["tick"]), np.nan, "<f4")
                yield {
                    name: found.get(kept, absent) / factor
                    if factor != 1
                    else found.get(kept, absent)
                    for name, (kept, factor) in wanted.items()
                }

    def logs(self, topic: str) -> Iterator[np.ndarray]:
        """`frames` or `ticks`, a stretch at a time."""
        before = 0
        with self.checked():
            for entry, request in self.entries():
                before = request.ticks_before if request else before
                if entry.topic == topic:
                    table = columns.unpack(entry.schema, entry.data)
                    table["elapsed"] = self.elapsed(before + table["bus_tick"])
                    block = np.empty(len(table["elapsed"]), _log_type(topic))
                    block["run"] = entry.run
                    for name, values in table.items():
                        block[name] = values
                    yield block

    def entries(self) -> Iterator[tuple[Entry, layout.Request | None]]:
        requests = iter(self.requests)
        for entry in islice(read_entries(self.path), self._count):
            yield entry, next(requests) if entry.topic == "request" else None

    def elapsed(self, bus_ticks: np.ndarray) -> np.ndarray:
        """At the end of these ticks, which count from the start of the recording."""
        return (bus_ticks + 1.0 - self._origin) * self.setup.period_ns / 1e9

    def find(self, name: str) -> tuple[str, float]:
        """The name under which a quantity is kept, and the factor of its unit suffix."""
        if name in self.units:
            return name, 1.0
        for unit in UNITS.values():
            if self.units.get(kept := name.removesuffix(f"_{unit.suffix}")) == unit.si:
                return kept, unit.factor
        raise InputError(f"{self.path}: no quantity is called {name}; {suggest(name, self.units)}")

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Inside it, whatever does not fit the format is an InputError that names the file."""
        with located(self.path):
            try:
                yield
            except InputError:
                raise
            except (ValueError, LookupError, RecursionError, Cut) as error:
                raise InputError(f"damaged: {error}") from None

    def _whole(self, topic: str) -> np.ndarray:
        return np.concatenate([np.empty(0, _log_type(topic)), *self.logs(topic)])

    def _survey(self, entry: Entry) -> None:
        topic, data = entry.topic, entry.data
        if topic == "dbc":
            self.dbcs.append(data)
        elif topic == "setup":
            self.setup = msgspec.json.decode(data, type=layout.Setup)
        elif topic == "request":
            self.requests.append(msgspec.json.decode(data, type=layout.Request))
        elif topic == "event":
            self.events.append(msgspec.json.decode(data, type=Event))
        elif topic == "summary":
            summary = msgspec.json.decode(data, type=dict)
            # JSON has no NaN, which is what the books of a run that diverged hold.
            books = {k: np.nan if v is None else v for k, v in dict(summary["books"]).items()}
            self.summaries[entry.run] = msgspec.convert(summary | {"books": books}, Summary)
        elif topic == "state":
            for field in entry.schema:
                self.units |= zip(field.names, field.units, strict=True)
                self.types |= dict.fromkeys(field.names, field.type)
        elif entry.schema != _SCHEMAS.get(topic, entry.schema):
            raise ValueError(f"its {topic} are not laid out as its format says")


def _log_type(topic: str) -> np.dtype:
    fields = [(f.name, f.type, (f.width,) if f.width > 1 else ()) for f in _SCHEMAS[topic]]
    return np.dtype([*_PLACE, *fields])
