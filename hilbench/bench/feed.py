"""Hands what the loop writes to every sink, from a thread of its own."""

import threading
from collections import deque
from collections.abc import Callable

from hilbench.links.links import Links
from hilbench.loop.reader import Reader
from hilbench.loop.rig import Rig
from hilbench.quantities import BY_NAME
from hilbench.results import Batch, Event

Sink = Callable[[Batch], None]

KEPT_EVENTS = 10_000
_INTERVAL_S = 0.02


class Feed:
    def __init__(self, rig: Rig, links: Links) -> None:
        self._rig, self._links, self.reader = rig, links, Reader(rig)
        self.sinks: list[Sink] = []
        self.events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self.lock = threading.RLock()  # held while sinks run
        self.error: Exception | None = None  # the first that a sink raised
        self.told: deque[tuple[str, str]] = deque()  # kind and text, for the next batch's events
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="hilbench feed", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def flush(self) -> None:
        """Deliver all that the loop has written so far."""
        with self.lock:
            batch = self.reader.read()
            now = float(self._rig.values[BY_NAME["time"].cell])
            batch.events.extend(Event(now, kind, text) for _, kind, text in self._links.notes())
            batch.events.extend(Event(now, *self.told.popleft()) for _ in range(len(self.told)))
            self.events.extend(batch.events)
            for sink in list(self.sinks):
                try:
                    sink(batch)
                except Exception as error:  # the other sinks, and lockstep, must not be starved
                    self.sinks.remove(sink)
                    self.error = self.error or error

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()
        self.flush()

    def _run(self) -> None:
        while not self._stopping.wait(_INTERVAL_S):
            self.flush()
