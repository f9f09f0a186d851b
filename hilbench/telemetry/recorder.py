"""A sink that writes all it gets to a recording, from a thread of its own."""

import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hilbench.errors import RunError
from hilbench.quantities import BY_NAME
from hilbench.results import Batch, Summary
from hilbench.telemetry import columns, layout
from hilbench.telemetry.container import Entry, Output, create

_BLOCK_S, _BLOCK_TICKS = 0.5, 2048  # whichever comes first goes to the disk
_QUEUED_BLOCKS = 16  # what a slow disk may fall behind by
_TICK = BY_NAME["tick"].cell

Piece = tuple[Entry, list[columns.Table]]  # an entry, and the tables that are yet to be its data


def _encode(value: Any) -> bytes:
    return msgspec.json.encode(
        value, enc_hook=lambda v: v.tolist() if isinstance(v, np.generic | np.ndarray) else str(v)
    )


class Recorder:
    """It never raises into the run. A failure ends the recording, is told, and `close` raises it.

    In the file, a tick comes after every request and frame that took effect in it.
    """

    def __init__(
        self,
        path: Path,
        setup: layout.Setup,
        dbcs: Sequence[bytes],
        overwrite: bool,
        tell: Callable[[str], None],
    ) -> None:
        self.path, self._setup, self._tell = path, setup, tell
        self.error: str | None = None
        self._output = Output(create(path, overwrite))
        self._lock, self._holds = threading.Lock(), 0
        self._blocks: queue.Queue[list[Piece] | None] = queue.Queue(_QUEUED_BLOCKS)
        self._run = self._ticks_before = self._ticks = self._ticks_written = 0
        self._released, self._due = False, 0.0
        self._origin = 0  # the count of ticks at the end of the first released one
        self._scenes = [(0, *layout.state_layout(()))]  # from which tick, schema, cells
        self._notes = [Entry("dbc", dbc) for dbc in dbcs]
        self._states: list[Piece] = []
        self._tables: dict[str, list[columns.Table]] = defaultdict(list)
        self._note("setup", setup)
        self._hand_over()
        self._thread = threading.Thread(target=self._write, name="hilbench recorder", daemon=True)
        self._thread.start()

    def __call__(self, batch: Batch) -> None:
        if self.error:
            return
        with self._lock:
            if batch.lost:
                self._request("gap", self._ticks - self._ticks_before, {})
                self._tell(f"{self.path} has a gap: the loop overwrote what was not yet read")
            for event in batch.events:
                self._note("event", event)
            self._add_rows(batch.rows)
            if len(batch.frames):
                self._tables["frames"].append(layout.frame_table(batch.frames))
            if len(batch.ticks):
                self._tables["ticks"].append({f.name: batch.ticks[f.name] for f in layout.TICKS})
                self._ticks = self._ticks_before + int(batch.ticks["bus_tick"][-1]) + 1
            full = self._ticks - self._ticks_written >= _BLOCK_TICKS
            if not self._holds and (full or time.monotonic() >= self._due):
                self._hand_over()

    @property
    def elapsed_s(self) -> float:
        """The reader's `elapsed`, of the last tick so far."""
        ticks = max(self._ticks - self._origin + 1, 0) if self._origin else 0
        return ticks * self._setup.period_ns / 1e9

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Around a request, whose tick is known only once the loop has gone past it."""
        with self._lock:
            self._holds += 1
        try:
            yield
        finally:
            with self._lock:
                self._holds -= 1

    def request(self, kind: str, bus_tick: int, body: dict[str, Any]) -> None:
        with self._lock:
            if kind == "restart":
                self._hand_over()
                self._run += self._released  # a run that never left its hold does not count
                self._released, self._ticks_before, self._scenes = False, self._ticks, []
            if kind == "release":
                self._released = True
                self._origin = self._origin or self._ticks_before + bus_tick + 1
            self._request(kind, bus_tick, body)

    def scene(self, tick: int, traffic: Sequence[str]) -> None:
        """Rows have these road users from `tick` on. No batch may have brought that tick yet."""
        with self._lock:
            self._scenes.append((tick, *layout.state_layout(traffic)))

    def end_run(self, summary: Summary) -> None:
        with self._lock:
            self._hand_over()
            self._note("summary", summary)

    def close(self) -> None:
        with self._lock:
            self._hand_over()
        self._blocks.put(None)
        self._thread.join()
        if not self._ticks and self.path.is_file():
            self.path.unlink()  # the bench never ran, and its next try should find the name free
        elif self.error:
            raise RunError(self.error)

    def _request(self, kind: str, bus_tick: int, body: dict[str, Any]) -> None:
        self._note("request", layout.Request(kind, bus_tick, body, self._run, self._ticks_before))

    def _note(self, topic: str, value: Any) -> None:
        self._notes.append(Entry(topic, _encode(value), (), self._run))

    def _add_rows(self, rows: np.ndarray) -> None:
        while len(rows):
            (_, schema, cells), *later = self._scenes
            count = int(np.searchsorted(rows[:, _TICK], later[0][0])) if later else len(rows)
            if count:
                if not self._states or self._states[-1][0].schema is not schema:
                    self._states.append((Entry("state", b"", schema, self._run), []))
                with np.errstate(over="ignore"):
                    table = {f.name: rows[:count, cells[f.name]].astype(f.type) for f in schema}
                self._states[-1][1].append(table)
            if count < len(rows):
                self._scenes = later
            rows = rows[count:]

    def _hand_over(self) -> None:
        pieces: list[Piece] = [(note, []) for note in self._notes] + self._states
        for topic, schema in (("frames", layout.FRAMES), ("ticks", layout.TICKS)):
            if tables := self._tables.pop(topic, None):
                pieces.append((Entry(topic, b"", schema, self._run), tables))
        time_ns = self._setup.began_ns + self._ticks_written * self._setup.period_ns
        if pieces:
            self._blocks.put([(entry._replace(time_ns=time_ns), parts) for entry, parts in pieces])
        self._notes, self._states = [], []
        self._ticks_written, self._due = self._ticks, time.monotonic() + _BLOCK_S

    def _write(self) -> None:
        block: list[Piece] | None = []
        try:
            while block is not None:
                for entry in _packed(block):
                    self._output.write(entry)
                self._output.flush()
                block = self._blocks.get()
            self._output.finish()
        except Exception as error:
            cause = error.strerror if isinstance(error, OSError) else repr(error)
            self.error = (
                f"the recording {self.path} ended early: {cause}; it can be read up to there"
            )
            self._tell(self.error)
            while block is not None:
                block = self._blocks.get()
        finally:
            self._output.close()


def _packed(block: list[Piece]) -> Iterator[Entry]:
    for entry, parts in block:
        if not parts:
            yield entry
            continue
        table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for start in range(0, len(next(iter(table.values()))), columns.MAX_ROWS):
            rows = {name: each[start : start + columns.MAX_ROWS] for name, each in table.items()}
            yield entry._replace(data=columns.pack(entry.schema, rows))
