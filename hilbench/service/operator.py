"""Works the bench for the service. One thread calls all but the methods that only look."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from msgspec.structs import asdict, replace

from hilbench.bench.bench import Bench
from hilbench.bench.config import Config
from hilbench.errors import HilbenchError, InputError, RunError, located
from hilbench.procedures.plan import Plan, parked
from hilbench.procedures.run_up import Arming, NoStart, RunUp
from hilbench.procedures.suite import run_plan
from hilbench.results import Batch, Event, Summary
from hilbench.service.recordings import Recordings
from hilbench.service.traces import Traces
from hilbench.settings import convert
from hilbench.telemetry import requests as rq
from hilbench.verdicts import CaseResult, overall
from hilbench.world import scenario as tables
from hilbench.world.scenario import Scenario

_REOPEN_S = (1.0, 30.0)  # the first pause after a failure, and the longest
_BRAKING_S = 30.0  # after this the wheels are locked, whatever the ECU does with the valves
_PROCEDURE_TABLES = ("procedure", "arming", "radar", "fault")


class Operator:
    def __init__(
        self,
        config: Config,
        lockstep: bool,
        record: Recordings | None,
        log: Callable[[Event], None],
    ) -> None:
        self.config, self._lockstep, self._record, self._log = config, lockstep, record, log
        self._parked = parked(config)
        self.traces = Traces()
        self.state: rq.State = "failed"
        self.failure: str | None = None
        self.watchdog: Callable[[], None] = lambda: None
        self.report: Callable[[CaseResult], None] = lambda result: None
        self._case: str | None = None
        self._run_up: RunUp | None = None  # the controller's, which knows if it has armed the ECU
        self._stop_event_parks = False
        self._pause_s, self._reopen_at = _REOPEN_S[0], math.inf
        self._stack = ExitStack()

    def open(self, progress: Callable[[str], None] = lambda stage: None) -> None:
        """The bus comes alive with the car parked. An ECU on the wire may come and go."""
        bench = Bench(self._parked, self._lockstep, progress)
        bench.session.awaits_ecu = self._lockstep or bool(
            self.config.ecu.command or self.config.ecu.stub is not None
        )
        bench.session.watchdog = lambda: self.watchdog()
        bench.add_sink(self._log_events)
        if self._record:
            self._record.begin(bench)
        with ExitStack() as stack:
            stack.enter_context(bench)
            bench.run(0)
            self._stack = stack.pop_all()
        self.bench, self.state = bench, "idle"

    def close(self) -> None:
        self.state = "failed"
        self._stack.close()

    def tend(self) -> None:
        """Between requests: notice a failure, mend one, and obey the scenario's stop event."""
        try:
            if self.state != "failed":
                self.bench.session.check()
                script = self.bench.session.rig.plan.program.script
                if self._stop_event_parks and script["stopped"]:
                    self.stop()
            elif time.monotonic() > self._reopen_at:
                self.open()
                self.note("the bench is open again")
        except HilbenchError as error:
            if not self.handle(error):
                self.note(str(error))

    def handle(self, error: HilbenchError) -> bool:
        """If the error has ended the bench, close it to be opened again, and return True."""
        session = self.bench.session
        if self.state != "failed" and not (
            session.failure or (session.ecu and session.ecu.ending())
        ):
            return False
        self.note(f"the bench failed: {error}")
        if self.state != "failed" and self.bench.time_s > _REOPEN_S[1]:
            self._pause_s = _REOPEN_S[0]
        self.failure = str(error)
        with suppress(RunError):  # of a recording that ended early, which was told at the time
            self.close()
        self._reopen_at = time.monotonic() + self._pause_s
        self._pause_s = min(2 * self._pause_s, _REOPEN_S[1])
        return True

    def note(self, text: str) -> None:
        """Tell the log, the watchers and the recording."""
        if self.state == "failed":
            self._log(Event(self.bench.time_s, "control", text))
        else:
            self.bench.session.feed.told.append(("control", text))

    # These only look.

    def status(self, _: rq.Request) -> rq.Status:
        bench, session = self.bench, self.bench.session
        summary, plan, recorder = bench.summary(), session.rig.plan, session.recorder
        faults = [n for row, n in list(plan.faults.rows.items()) if not plan.program.is_done(row)]
        return rq.Status(
            state=self.state,
            config=self.config.name,
            config_digest=self.config.digest,
            clock=summary.clock,
            time_s=bench.time_s,
            speed_kph=bench["speed_kph"],
            timing=summary.timing,
            missed=summary.missed,
            invalid=summary.invalid,
            faults=list(dict.fromkeys(faults)),
            case=self._case,
            failure=self.failure or (recorder.error if recorder else None),
            telemetry=session.publisher.endpoint if session.publisher else None,
            recording=str(recorder.path) if recorder and not recorder.error else None,
        )

    def summary(self, _: rq.Request) -> Summary:
        return self.bench.summary()

    def events(self, _: rq.Request) -> list[Event]:
        return self.bench.events

    def read(self, request: rq.Read) -> dict[str, float]:
        self._require_bench()
        return {name: self.bench[name] for name in request.names}

    def collect(self, _: rq.Request) -> list[rq.TraceRows]:
        return self.traces.collect()

    # These act.

    def act(self, op: str, request: rq.Request) -> Any:
        if op not in ("stop", "reset"):
            self._require_bench()
        return getattr(self, op)(request)

    def take(self, _: rq.Request) -> None:
        self._stop_event_parks = False  # it now ends the controller's `run`, as on a Bench
        self._run_up = None

    def start(self, request: rq.Request | None = None) -> None:
        self._play(self.config.scenario, place=True)
        self._stop_event_parks = request is None or request.lease is None

    def stop(self, _: rq.Request | None = None) -> None:
        """Brake on a dry, level, empty road with no drive and no faults, then park."""
        if self.state == "failed":
            return
        bench = self.bench
        braking = {
            "gear": "park" if bench["standstill"] else "neutral",
            "speed_hold": 0,
            "ignition": bench["ignition"],
            "steer": [[0, bench["steer_wheel_angle"]], [0.7, 0]],
        }
        at_rest = f"standstill and vy < 0.05 and vy > -0.05 or scene_time > {_BRAKING_S}"
        self._play(
            {
                "road": {"lane_width_m": bench["lane_width"]},
                "driver": self._parked.scenario.driver | braking,
                "event": [
                    {
                        "name": "parked",
                        "when": at_rest,
                        "set": {"gear": "park", "speed_hold": "off"},
                    }
                ],
            },
            state="stopping",
        )
        bench.run_until("gear == park and standstill", 2 * _BRAKING_S)
        self.state = "idle"

    def reset(self, _: rq.Request) -> None:
        if self.state == "failed":
            self.open()
        else:
            self._restart(self._parked.scenario)
            self.bench.run(0)
        self.state, self.failure, self._pause_s = "idle", None, _REOPEN_S[0]

    def restart(self, request: rq.Restart) -> None:
        self._restart(self.config.scenario if request.scenario is None else request.scenario)
        self.state = "running"

    def scene(self, request: rq.Restart) -> None:
        """As a procedure's case begins: the ECU is made ready, and the car driven to the start."""
        scenario = self.config.scenario
        if request.scenario is not None:
            scenario = convert(request.scenario, Scenario, "scenario")
        self.bench.session.rig.prepare(scenario)  # a mistake is found before the car moves
        with located(self.config.name):
            self._run_up = self._run_up or RunUp(self.bench, Arming(self.config))
        self.state, self._stop_event_parks = "running", False
        try:
            self._play(self._run_up.to_start_of(scenario))
        except NoStart as error:
            self.stop()
            raise RunError(str(error)) from None

    def swap(self, request: rq.Swap) -> None:
        self._play(request.scenario, request.place)
        self._stop_event_parks = request.lease is None

    def set(self, request: rq.Set) -> None:
        self.bench.set(request.settings)

    def play(self, request: rq.Play) -> None:
        self.bench.play(**asdict(convert(request.event, tables.Event)))

    def inject(self, request: rq.Inject) -> str:
        return self.bench.inject(**asdict(convert(request.fault, tables.Fault)))

    def clear(self, request: rq.Clear) -> None:
        self.bench.clear(request.name)

    def run(self, request: rq.Run) -> Summary:
        if request.seconds is not None:
            return self.bench.run(request.seconds)
        duration_s = self.config.bench.duration_s or 1e9
        return self.bench.run(max(duration_s - self.bench["scene_time"], 0))

    def run_until(self, request: rq.RunUntil) -> bool:
        return self.bench.run_until(request.condition, request.timeout_s)

    def trace(self, request: rq.Trace) -> rq.TraceLayout:
        return self.traces.add(self.bench, request.names, request.every)

    def procedure(self, request: rq.Procedure) -> dict[str, Any]:
        if other := request.overrides.keys() - _PROCEDURE_TABLES:
            raise InputError(
                f"{min(other)}: is fixed while the service runs; a procedure's request can set "
                f"{', '.join(_PROCEDURE_TABLES)}"
            )
        with located(self.config.name):
            config = self.config.replace(request.overrides) if request.overrides else self.config
        plan, results = Plan(config, request.procedures, request.cases), []

        def begin(title: str, left: int) -> None:
            self._case = title

        self.state, self._stop_event_parks = "testing", False
        try:
            for result in run_plan(self.bench, plan, progress=begin):
                self.note(f"{result.title}: {result.verdict} {result.why}".rstrip())
                self.report(result)
                results.append(replace(result, plots=[]))
        except InputError:  # from a procedure's own code, with the car at speed
            self.stop()
            raise
        finally:
            self._case = None
        self.stop()
        return {"verdict": overall(results), "cases": len(results)}

    def _play(
        self, scenario: Scenario | dict[str, Any], place: bool = False, state: rq.State = "running"
    ) -> None:
        self.bench.swap(scenario, place)
        self.traces.end()
        self.state, self._stop_event_parks = state, False
        if not self.bench.session.rig.run["released"] and state == "stopping":
            self.bench.run(0)

    def _restart(self, scenario: Scenario | dict[str, Any]) -> None:
        self.bench.restart(scenario)
        self.traces.end()
        self._stop_event_parks = False

    def _require_bench(self) -> None:
        if self.state == "failed":
            raise RunError(f"the bench has failed, and will be opened again: {self.failure}")

    def _log_events(self, batch: Batch) -> None:
        for event in batch.events:
            self._log(event)
