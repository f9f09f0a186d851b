"""`hilbench.RemoteBench`: control of a running service, with the methods of `Bench`."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Self

import msgspec
import numpy as np

from hilbench.errors import HilbenchError, InputError, RunError
from hilbench.results import Event, Summary
from hilbench.settings import parse_overrides
from hilbench.telemetry.control import DEFAULT_SERVICE, Address, Client, KeyFile
from hilbench.telemetry.requests import LEASE_S, Status, TraceLayout, TraceRows
from hilbench.verdicts import CaseResult


class RemoteTrace:
    """`trace["speed"]` is an array in SI units; `trace["speed_kph"]` converts it."""

    def __init__(self, layout: TraceLayout, collect: Callable[[], None]) -> None:
        self._layout, self._collect, self.names = layout, collect, layout.names
        self._data, self._lost = bytearray(), 0
        self._lock = threading.Lock()

    def extend(self, more: TraceRows) -> None:
        with self._lock:
            self._data += more.rows
            self._lost = more.lost

    @property
    def lost(self) -> int:
        self._collect()
        return self._lost

    def __len__(self) -> int:
        self._collect()
        return len(self._data) // (8 * self._layout.width)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._layout.columns:
            raise InputError(f"{name} is not in this trace; it holds {', '.join(self.names)}")
        column, factor = self._layout.columns[name]
        self._collect()
        with self._lock:
            return np.frombuffer(self._data, "<f8")[column :: self._layout.width] / factor


class RemoteBench:
    """Use it in a `with` block: that takes control, and at its end stops the car and lets go.

    Entering changes nothing on the bus. The service's clock and counters go on from its last reset.
    """

    def __init__(
        self,
        service: str = DEFAULT_SERVICE,
        key: KeyFile = None,
        server_key: KeyFile = None,
        program: str = "python",
    ) -> None:
        address = Address(service, key, server_key)
        self._client, self._collector = Client(address, program), Client(address, program)
        self._lease: str | None = None
        self._since_s = 0.0
        self._traces: dict[int, RemoteTrace] = {}
        self._collecting = threading.Lock()
        self._leaving = threading.Event()
        self._lost_control: RunError | None = None
        self._heart = threading.Thread(target=self._beat, name="hilbench lease", daemon=True)

    def __enter__(self) -> Self:
        if self._heart.ident:
            raise InputError("a RemoteBench opens once; make a new one")
        try:
            self._lease = self._client.call("take")
            self._heart.start()
            status = self.status()
        except BaseException:
            self._close()
            raise
        self.lockstep, self._since_s = status.clock == "lockstep", status.time_s
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """Raises RunError if control was lost on the way, since the block then proves nothing."""
        try:
            self._leaving.set()
            self._heart.join()  # a beat after the release would find the lease gone
            self._collect()
            self._call("release")
        except RunError:
            if failure is None:
                raise
        finally:
            self._close()

    def run(self, seconds: float | None = None) -> Summary:
        """Without `seconds`, until the scenario is as old as the config's duration."""
        _refuse_not_finite(seconds)
        return msgspec.convert(self._call("run", seconds=seconds), Summary)

    def run_until(self, condition: str, timeout_s: float = 60.0) -> bool:
        _refuse_not_finite(timeout_s)
        return bool(self._call("run_until", condition=condition, timeout_s=timeout_s))

    def set(self, settings: dict[str, Any] | None = None, /, **more: Any) -> None:
        self._call("set", settings=(settings or {}) | more)

    def play(self, **event: Any) -> None:
        _refuse_not_finite(*event.values())
        self._call("play", event=event)

    def inject(self, kind: str, **fault: Any) -> str:
        _refuse_not_finite(*fault.values())
        return str(self._call("inject", fault={"kind": kind, **fault}))

    def clear(self, name: str | None = None) -> None:
        self._call("clear", name=name)

    def swap(self, scenario: Any, place: bool = False) -> None:
        self._call("swap", scenario=scenario, place=place)

    def restart(self, scenario: Any = None) -> None:
        self._call("restart", scenario=scenario)
        self._since_s = 0.0

    def scene(self, scenario: Any = None) -> None:
        """Make the ECU ready, take the car to a scenario's start as a procedure does, and begin."""
        self._call("scene", scenario=scenario)
        self._since_s = 0.0 if self.lockstep else self._since_s

    def start(self) -> None:
        """Put the car at the start of the config's scenario, and play that."""
        self._call("start")

    def stop(self) -> None:
        """End the scenario and its faults, and return once the car is parked."""
        self._call("stop")

    def run_procedures(
        self,
        procedures: Iterable[str | os.PathLike[str]] = (),
        cases: Sequence[str] = (),
        overrides: Iterable[str] | dict[str, Any] = (),
        each: Callable[[CaseResult], None] = lambda result: None,
    ) -> list[CaseResult]:
        """As `hilbench test` does. `each` is called as a case ends. The car is parked after."""
        results: list[CaseResult] = []

        def add(result: Any) -> None:
            results.append(msgspec.convert(result, CaseResult))
            each(results[-1])

        names = [os.fspath(name) for name in procedures]
        count = self._call(
            "procedure",
            on_update=add,
            procedures=[os.path.abspath(n) if n.endswith(".py") else n for n in names],
            cases=list(cases),
            overrides=overrides if isinstance(overrides, dict) else parse_overrides(overrides),
        )["cases"]
        if count != len(results):
            raise RunError(f"only {len(results)} of {count} results arrived")
        return results

    def __getitem__(self, name: str) -> float:
        value = self._call("read", names=[name])[name]
        return math.nan if value is None else float(value)

    def trace(self, *names: str, every: int = 1) -> RemoteTrace:
        with self._collecting:
            layout = msgspec.convert(self._call("trace", names=names, every=every), TraceLayout)
            self._traces[layout.number] = RemoteTrace(layout, self._collect)
        return self._traces[layout.number]

    @property
    def events(self) -> list[Event]:
        """Those since control was taken."""
        events = msgspec.convert(self._call("events"), list[Event])
        return [event for event in events if event.time_s >= self._since_s]

    @property
    def time_s(self) -> float:
        return self["time"]

    def summary(self) -> Summary:
        return msgspec.convert(self._call("summary"), Summary)

    def status(self) -> Status:
        return msgspec.convert(self._call("status"), Status)

    def _call(self, op: str, **fields: Any) -> Any:
        if self._lease is None:
            raise InputError("the bench is not open; use `with RemoteBench(...) as bench:`")
        if self._lost_control:
            raise self._lost_control
        return self._client.call(op, lease=self._lease, **fields)

    def _collect(self) -> None:
        """Move the traces' new rows here, so that the service holds few. It renews the lease."""
        with self._collecting:
            if self._lost_control:
                raise self._lost_control
            if self._lease:
                try:
                    reply = self._collector.call("collect", lease=self._lease)
                except RunError as error:  # rows may have gone with it
                    self._lost_control = error
                    raise
                for rows in msgspec.convert(reply, list[TraceRows]):
                    self._traces[rows.number].extend(rows)

    def _beat(self) -> None:
        with suppress(HilbenchError):
            while not self._leaving.wait(LEASE_S / 5):
                self._collect()

    def _close(self) -> None:
        self._leaving.set()
        with self._collecting:
            self._lease = None
            self._client.close()
            self._collector.close()


def _refuse_not_finite(*values: Any) -> None:
    """JSON would make it null, which means that the key was left out."""
    for value in values:
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"{value}: must be a finite number")
