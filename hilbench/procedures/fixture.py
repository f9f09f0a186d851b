"""What the pytest plugin lends to a test: one bench for the session, and a scene for each test."""

import os
import tomllib
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import hilbench
from hilbench.bench.bench import Bench
from hilbench.errors import InputError, RunError, located
from hilbench.procedures.attempt import doubt_in
from hilbench.procedures.plan import SOFTWARE_ECU, Plan, parked
from hilbench.procedures.run_up import Arming, NoStart, RunUp
from hilbench.procedures.samples import Samples
from hilbench.procedures.suite import run_plan
from hilbench.quantities import BY_NAME, NEUTRAL, QUANTITIES
from hilbench.results import Summary
from hilbench.settings import convert
from hilbench.verdicts import CaseResult
from hilbench.world.scenario import Scenario

_SHOWN = ("speed_kph", "accel", "yaw_rate_degps", "ay", "steer_wheel_angle_deg", "lateral", "gap")
_COMMANDS = [quantity.name for quantity in QUANTITIES if quantity.role == "command"]
_HEALTH = ("degraded", "ecu_lost", "wheels_lifted")
_EVERY, _SHOWN_S, _SHOWN_ROWS, _SHOWN_EVENTS = 10, 2.0, 11, 12

Tables = Scenario | dict[str, Any] | str | None


class Options(NamedTuple):
    config: str | None
    set: list[str] | None
    clock: str | None
    attach: str | None
    key: str | None
    server_key: str | None


class Stand:
    """Opens the bench on first use, and again after a test has left it broken."""

    def __init__(self, options: Options, folder: Path, workers: int) -> None:
        self._options, self._stack = options, ExitStack()
        self._lent: BenchUnderTest | None = None
        self.bench: Any = None
        self.run_up: RunUp | None = None
        one_wire = True
        if options.attach:
            if options.config or options.set or options.clock:
                raise InputError("--hil-attach uses the service's own config and clock")
        else:
            source = folder / options.config if options.config else SOFTWARE_ECU
            written = hilbench.load_config(source, options.set)
            self.config = written.private()
            with located(self.config.name):
                self._arming = Arming(self.config)
            self._lockstep = options.clock == "lockstep" or not (options.clock or options.config)
            one_wire = any(written.links[name] == link for name, link in self.config.links.items())
        if one_wire and workers > 1:
            raise InputError(
                "xdist's workers cannot share one ECU; run this rig without -n, or for an "
                "ecu.command on the local bus, delete the link's channel"
            )

    def lend(self, scene: Tables = None) -> BenchUnderTest:
        if self._options.attach:
            service, keys = self._options.attach, (self._options.key, self._options.server_key)
            self.bench = self._stack.enter_context(hilbench.RemoteBench(service, *keys, "pytest"))
        elif self.bench is None:
            self.bench = self._stack.enter_context(Bench(parked(self.config), self._lockstep))
            self.run_up = RunUp(self.bench, self._arming)
        self._lent = BenchUnderTest(self)
        try:
            self._lent.scene(scene)
        except BaseException:
            self.close()
            raise
        return self._lent

    def take_back(self) -> None:
        if self._options.attach or (self._lent and self._lent.broken):
            self.close()
        elif self.run_up and self._lent and self._lent.had_faults:
            self.run_up.disarm()

    def close(self) -> None:
        with suppress(NoStart, RunError):  # every outcome is in
            if self.run_up and not self.bench.lockstep:
                self.run_up.come_to_rest()
        self.bench = self.run_up = None
        with suppress(RunError):
            self._stack.close()


class BenchUnderTest:
    """Has the methods of `hilbench.Bench`, and these."""

    def __init__(self, stand: Stand) -> None:
        self._stand, self._bench = stand, stand.bench
        self._trace: Any = None
        self._doubts: list[str] = []
        self.broken = self.had_faults = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._bench, name)

    def __getitem__(self, name: str) -> float:
        return self._bench[name]

    def scene(self, tables: Tables = None) -> None:
        """Take the car to the start of a scenario, by default the config's, and begin it."""
        self._end_scene()
        scenario, run_up = _scenario(tables), self._stand.run_up
        if run_up:
            try:
                self._bench.swap(run_up.to_start_of(scenario or self._stand.config.scenario))
            except NoStart as error:
                raise RunError(str(error)) from None
        else:
            self._bench.scene(scenario)
        self._watch()

    def run(self, seconds: float | None = None) -> Summary:
        """Without `seconds`, until the scene is as old as the config's duration."""
        if seconds is None and self._stand.run_up:
            duration = self._stand.config.bench.duration_s or 1e9
            seconds = max(duration - self._bench["scene_time"], 0.0)
        return self._bench.run(seconds)

    def inject(self, kind: str, **fault: Any) -> str:
        self.had_faults = True
        return self._bench.inject(kind, **fault)

    def swap(self, scenario: Tables, place: bool = False) -> None:
        self._end_scene()
        self._bench.swap(_scenario(scenario), place)
        self._watch()

    def restart(self, scenario: Tables = None) -> None:
        self.scene(scenario)

    def procedure(self, name: str | os.PathLike[str], *cases: str) -> list[CaseResult]:
        """Run a procedure, or its cases that match these patterns. A failed case fails the test."""
        __tracebackhide__ = True
        self._end_scene()
        self.had_faults = True  # it leaves the car and the ECU as it likes
        if self._stand.run_up:
            plan = Plan(self._stand.config, [os.fspath(name)], cases)  # the bench's has no faults
            results = list(run_plan(self._bench, plan))
        else:
            results = self._bench.run_procedures([name], cases)
        if failed := [f"{r.title}: {r.why}" for r in results if r.verdict == "fail"]:
            raise AssertionError("\n".join(failed))
        if invalid := [f"{r.title}: {r.why}" for r in results if r.verdict == "invalid"]:
            raise RunError("; ".join(invalid))
        self._watch()
        return results

    def doubt(self, error: BaseException | None) -> str:
        """Why the test's outcome proves nothing about the ECU, if it does not."""
        try:
            if isinstance(error, RunError):
                raise error
            if self._trace is not None:
                self._bench.run(0)  # raises if the ECU has died since
                self._doubts.append(self._doubt_in_scene())
        except RunError as failure:
            self._doubts.append(str(failure))
            self.broken = True
        return next(filter(None, self._doubts), "")

    def last_moments(self) -> str:
        """The main signals, and every command that was not neutral, as a table."""
        if self._trace is None or not len(times := self._trace["scene_time"]):
            return "the scene had not begun, or a procedure had taken over"
        first = int(np.searchsorted(times, times[-1] - _SHOWN_S))
        rows = np.unique(np.linspace(first, len(times) - 1, _SHOWN_ROWS).round().astype(int))
        lines = []
        for name in ("scene_time", *_SHOWN, *_COMMANDS):
            values = self._trace[name][: len(times)]
            idle = NEUTRAL[BY_NAME[name].cell] if name in _COMMANDS else np.nan
            if not np.isclose(values[first:], idle, equal_nan=True).all():
                lines.append(f"{name:<22}" + "".join(f"{value:>10.4g}" for value in values[rows]))
        zero = float(self._trace["time"][0] - times[0])
        events = [event for event in self._bench.events if event.time_s >= zero - 1e-9]
        lines += [f"{e.time_s - zero:8.3f} s  {e.kind}: {e.text}" for e in events[-_SHOWN_EVENTS:]]
        return "\n".join(lines).replace(" nan", "   -")

    def _watch(self) -> None:
        self._counts = {name: self._bench[name] for name in _HEALTH[:2]}
        self._trace = self._bench.trace(*_SHOWN, *_COMMANDS, *_HEALTH, every=_EVERY)

    def _doubt_in_scene(self) -> str:
        if self._trace.lost:
            return "the bench was too busy to collect every sample"
        samples = Samples(self._trace, slice(len(self._trace)))
        changed = [name for name, before in self._counts.items() if self._bench[name] > before]
        unsampled = f"the bench counted {changed[0]} ticks" if changed else ""
        return (len(samples.time) > 1 and doubt_in(samples, self._tick_s())) or unsampled

    def _tick_s(self) -> float:
        return float(np.diff(self._trace["time"][:2])[0]) / _EVERY

    def _end_scene(self) -> None:
        if self._trace is not None:
            self._doubts.append(self._doubt_in_scene())
        self._trace = None


def _scenario(tables: Tables) -> Scenario | None:
    with located("scene"):
        if isinstance(tables, str):
            try:
                tables = tomllib.loads(tables)
            except tomllib.TOMLDecodeError as error:
                raise InputError(f"not valid TOML: {error}") from None
        return (
            tables if tables is None or isinstance(tables, Scenario) else convert(tables, Scenario)
        )
