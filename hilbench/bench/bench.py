"""`hilbench.Bench`: a running bench, for Python."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from hilbench.bench.config import Config, Source, load_config
from hilbench.bench.feed import Sink
from hilbench.bench.session import Progress, Session
from hilbench.bench.trace import Trace
from hilbench.errors import InputError, RunError, located
from hilbench.loop.state import NEVER, Mail
from hilbench.quantities import BY_NAME
from hilbench.results import Event, Summary
from hilbench.settings import convert
from hilbench.world import scenario as tables
from hilbench.world.script import CANCEL


class Bench:
    """Use it in a `with` block: that opens the links, starts the ECU, and waits for its commands.

    The car stands at its start state until the first `run`. From then on, lockstep advances only
    inside `run` and `run_until`, while real time goes on between calls.
    """

    def __init__(
        self,
        config: Config | Source = None,
        lockstep: bool = False,
        progress: Progress = lambda stage: None,
    ) -> None:
        self.config = config if isinstance(config, Config) else load_config(config)
        self.lockstep = lockstep
        self.session = Session(self.config, lockstep, progress)
        self._rig, self._feed = self.session.rig, self.session.feed
        self._traces: list[Trace] = []
        self._state = "new"

    def __enter__(self) -> Self:
        if self._state != "new":
            raise InputError("a Bench opens once; make a new one")
        self._state = "closed"
        self.session.open()
        self._state = "open"
        return self

    def __exit__(self, *_: object) -> None:
        self._state = "closed"
        self.session.close()

    def run(self, seconds: float | None = None) -> Summary:
        """Run for `seconds` more, or without them to the end of the config's duration.

        An event with `stop = true` ends either early. The end of the duration also ends real time.
        """
        if seconds is None:
            duration = self.config.bench.duration_s
            self._advance(self._rig.ticks(duration) if duration else NEVER, finish=True)
        else:
            self._advance(self._tick_after(seconds))
        return self.summary()

    def run_until(self, condition: str, timeout_s: float = 60.0) -> bool:
        """Run until a condition such as "speed_kph < 1" holds. False if the time ran out."""
        end_tick = self._tick_after(timeout_s)
        with self._request("watch", condition=condition):
            program = self._rig.plan.program
            row = program.add(program.names.condition(condition))
        self._advance(end_tick, watch=row)
        if not (happened := program.is_done(row)):
            with self._request("unwatch"):
                program.add([], shape=CANCEL, target=row)
        return bool(happened)

    def set(self, settings: dict[str, Any] | None = None, /, **more: Any) -> None:
        """Change settings at the next tick: `set(mu=0.3)`, `set({"lead.speed_kph": 20})`."""
        self.play(set=(settings or {}) | more)

    def play(self, **event: Any) -> None:
        """Add an event, with the keys of an `[[event]]` table."""
        with self._request("play", event=event):
            self._rig.plan.program.add_event(convert(event, tables.Event))

    def inject(self, kind: str, **fault: Any) -> str:
        """Add a fault, with the keys of a `[[fault]]` table. Returns the name that clears it."""
        with self._request("inject", fault={"kind": kind, **fault}):
            return self._rig.add_fault(
                self._rig.plan, convert({"kind": kind, **fault}, tables.Fault)
            )

    def clear(self, name: str | None = None) -> None:
        """End the fault of that name, or every fault."""
        with self._request("clear", name=name):
            self._rig.plan.faults.clear(name)

    def restart(self, scenario: tables.Scenario | dict[str, Any] | None = None) -> None:
        """Start afresh at time 0, with the config's scenario or another. Ends every trace.

        Lockstep resets the ECU too, so the run is as that of a new bench.
        """
        self._require_open()
        self._rig.prepare(scenario := self._scenario(scenario))
        self._end_traces()
        self.session.restart(scenario)

    def adopt(self, config: Config) -> None:
        """Take a config with the same links, ECU and clock. Its vehicle drives from `restart`."""
        if self.session.recorder and config.vehicle != self.config.vehicle:
            raise InputError("a recording holds one vehicle; stop recording before changing it")
        self.config = self.session.config = config
        self._rig.vehicle = config.vehicle

    def swap(self, scenario: tables.Scenario | dict[str, Any], place: bool = False) -> None:
        """Change the scenario while the bus and the clock go on. Ends every trace.

        The new road starts where the car is, unless `place` puts the car at the scenario's start.
        """
        self._require_open()
        self._rig.prepare(scenario := self._scenario(scenario))
        with self._feed.lock:
            self._end_traces()
            self.session.load(Mail.PLACE if place else Mail.LOAD, "swap", scenario)
            self._feed.flush()

    def record(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Record to an MCAP file until the bench closes, through every `swap` and `restart`.

        A replay needs a run from its start, so call this before the `with` block, or as the first
        thing in it or after a `restart`.
        """
        session = self.session
        if self._state != "new":
            self._require_open()
        if session.recorder:
            raise InputError(f"already recording to {session.recorder.path}; stop that first")
        if not session.is_fresh:
            raise InputError(
                f"{path}: the run has begun, and a recording that lacks its start cannot be "
                "replayed; restart first, then record"
            )
        session.record(Path(path), overwrite)
        if self._state == "open":  # the hold so far has left its marks, so do it again
            self._rig.prepare(session.scenario)
            session.restart(session.scenario)

    def stop_recording(self) -> None:
        """Finish the file, if any. Raises RunError if the recording had ended early."""
        self.session.stop_recording()

    def __getitem__(self, name: str) -> float:
        """The present value of a quantity: `bench["speed_kph"]`, `bench["lead.gap"]`."""
        if not self._rig.plans:
            self._require_open()
        found = self._rig.plan.program.names.readable(name)
        return float(self._rig.values[found.cell]) / found.factor

    def trace(self, *names: str, every: int = 1) -> Trace:
        """Collect these quantities from now on, or with no names all of them, 8 bytes a sample."""
        self._require_open()
        self._traces.append(Trace(self._rig.plan.program.names, names, every))
        self._feed.flush()
        self.add_sink(self._traces[-1])
        return self._traces[-1]

    def add_sink(self, sink: Sink) -> None:
        """Have `sink(batch)` called, from another thread, with everything the loop writes."""
        with self._feed.lock:
            self._feed.sinks.append(sink)

    @property
    def events(self) -> list[Event]:
        with self._feed.lock:
            return list(self._feed.events)

    @property
    def time_s(self) -> float:
        return float(self._rig.values[BY_NAME["time"].cell])

    def summary(self) -> Summary:
        return self.session.summary()

    def _advance(self, end_tick: int, watch: int = -1, finish: bool = False) -> None:
        self._require_open()
        session, rig, script = self.session, self._rig, self._rig.plan.program.script
        session.check()
        if not self.lockstep and rig.run["released"] and session.runner.call.done():
            raise RunError("the real-time run has ended; restart() begins another")
        if self.lockstep or finish:  # otherwise the loop goes on, and only this call ends
            rig.control["obey_stop"], rig.control["watch"] = 1, watch
            rig.control["end_tick"] = end_tick
        began, before = time.monotonic(), session.wall_s
        if not rig.run["released"]:
            session.post(Mail.RELEASE, "release")
        elif not self.lockstep:
            before = int(rig.run["tick"]) * rig.timing.period_ns / 1e9
        if session.runner.call.done() and (self.lockstep or not rig.run["tick"]):
            session.runner.start()

        def is_over() -> bool:
            session.wall_s = before + time.monotonic() - began
            if self.lockstep or finish:
                return False
            watched = watch >= 0 and rig.plan.program.is_done(watch)
            return bool(rig.run["tick"] >= end_tick or script["stopped"] or watched)

        try:
            session.wait(is_over)
        finally:
            if self.lockstep or finish:
                session.runner.halt()
            is_over()
            script["stopped"] = 0
            self._feed.flush()

    @contextmanager
    def _request(self, kind: str, **body: Any) -> Iterator[None]:
        """What is staged inside takes effect at one tick, or on an error not at all."""
        self._require_open()
        plan = self._rig.plan
        try:
            yield
        except BaseException:
            plan.program.discard_staged()
            plan.faults.discard_staged()
            raise
        self.session.post(Mail.ADMIT, kind, **body)

    def _tick_after(self, seconds: float) -> int:
        if not 0 <= seconds <= 1e9:
            raise InputError(f"{seconds!r} is not a number of seconds from 0 to 1e9")
        return int(self._rig.run["tick"]) + self._rig.ticks(seconds)

    def _scenario(self, scenario: tables.Scenario | dict[str, Any] | None) -> tables.Scenario:
        if isinstance(scenario, dict):
            with located("scenario"):
                return convert(scenario, tables.Scenario)
        return scenario or self.config.scenario

    def _end_traces(self) -> None:
        with self._feed.lock:
            self._feed.flush()
            self._feed.sinks[:] = [sink for sink in self._feed.sinks if sink not in self._traces]
            self._traces.clear()

    def _require_open(self) -> None:
        if self._state != "open":
            raise InputError("the bench is not open; use `with Bench(...) as bench:`")
