"""The controller's traces. Their rows wait here only until it collects them."""

import itertools
import threading
from collections.abc import Sequence

from hilbench.bench.bench import Bench
from hilbench.bench.trace import Trace
from hilbench.errors import InputError
from hilbench.telemetry.requests import TraceLayout, TraceRows
from hilbench.units import UNITS

MAX_TRACES = 64


class Traces:
    def __init__(self) -> None:
        self._live: dict[int, Trace] = {}
        self._ended: dict[int, Trace] = {}
        self._numbers = itertools.count()
        self._lock = threading.Lock()

    def add(self, bench: Bench, chosen: Sequence[str], every: int) -> TraceLayout:
        if len(self._live) == MAX_TRACES:
            raise InputError(f"more than the limit of {MAX_TRACES} traces in one scenario")
        trace, names = bench.trace(*chosen, every=every), bench.session.rig.plan.program.names
        cells = list(dict.fromkeys(names.readable(name).cell for name in trace.names))
        columns = {}
        for label in names.labels:
            if (found := names.readable(label)).cell in cells:
                columns[label] = (column := cells.index(found.cell), 1.0)
                for unit in UNITS.values():
                    if unit.si == found.quantity.unit and unit.suffix:
                        columns[f"{label}_{unit.suffix}"] = (column, unit.factor)
        with self._lock:
            self._live[number := next(self._numbers)] = trace
        return TraceLayout(number, trace.names, len(cells), columns)

    def collect(self) -> list[TraceRows]:
        with self._lock:
            traces, self._ended = self._ended | self._live, {}
        return [TraceRows(n, t.take().astype("<f8").tobytes(), t.lost) for n, t in traces.items()]

    def end(self) -> None:
        """The bench has ended them. They are forgotten once collected."""
        with self._lock:
            self._ended, self._live = self._ended | self._live, {}

    def drop(self, bench: Bench) -> None:
        """Their controller has gone."""
        feed = bench.session.feed
        with self._lock, feed.lock:
            feed.sinks[:] = [sink for sink in feed.sinks if sink not in self._live.values()]
            self._live, self._ended = {}, {}
