"""Opens and closes everything that a bench needs, and waits on its loop."""

import copy
import sys
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import ExitStack, nullcontext
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec

from hilbench.bench.config import Config
from hilbench.bench.ecu import EcuProcess, ecu_command
from hilbench.bench.feed import Feed
from hilbench.bench.health import Health
from hilbench.bench.recording import describe
from hilbench.errors import HilbenchError, InputError, RunError
from hilbench.links.links import Links
from hilbench.loop import state as st
from hilbench.loop import statistics
from hilbench.loop.priority import Priority
from hilbench.loop.rig import Rig
from hilbench.loop.runner import Runner
from hilbench.quantities import BOOKS, BY_NAME
from hilbench.results import Rights, Summary
from hilbench.telemetry.publisher import Publisher, ticks_per_sample
from hilbench.telemetry.recorder import Recorder
from hilbench.world.scenario import Scenario

_POLL_S = 0.01
_CACHE_LOAD_S = 3.0  # any longer, and it is compiling
_RESET_REPEAT_NS = 30_000_000
_LISTEN_S = (0.2, 2.0)  # the least and the most; between them, as the slowest message needs
_BAD_INPUT = 2  # the software ECU's exit code for a wrong calibration

Progress = Callable[[str], None]


class Session:
    def __init__(self, config: Config, lockstep: bool, progress: Progress) -> None:
        if not sys.platform.startswith("linux"):
            raise RunError(
                "the loop needs Linux (WSL2 will do); the plant and viewers run anywhere"
            )
        self.config, self.lockstep, self._progress = config, lockstep, progress
        mapping = copy.copy(config.mapping)  # its tables hold counters, and configs are shared
        mapping.codec = copy.deepcopy(mapping.codec)
        self.rig = Rig(config.vehicle, mapping, config.timing(lockstep))
        self.links = Links(config.links)
        self.feed, self.health = Feed(self.rig, self.links), Health(config, self.rig, self.links)
        self.ecu: EcuProcess | None = None
        self.publisher: Publisher | None = None
        self.recorder: Recorder | None = None
        self.scenario, self.is_fresh = config.scenario, True  # fresh: no request since the restart
        self.rights, self.wall_s = Rights(), 0.0
        self.failure: str | None = None
        self.awaits_ecu = True
        self.watchdog: Callable[[], None] = lambda: None  # ends any wait by raising
        self._counts_before = self.links.wires["links"].copy()
        self._stack = ExitStack()

    def open(self) -> None:
        config = self.config
        with ExitStack() as stack:
            stack.callback(self.stop_recording)
            if config.telemetry.endpoint:
                self.publisher = self.publish()
                stack.callback(self.publisher.close)
                self.feed.sinks.append(self.publisher)
            priority = Priority(not self.lockstep, config.bench.core)
            stack.callback(priority.close)
            self.rights = priority.rights
            ecu_stack = stack.enter_context(ExitStack())
            stack.enter_context(self.links)
            self.runner = Runner(self.rig, self.links.wires, priority)
            stack.callback(self.runner.close)
            self._compile()
            self._listen()
            if command := ecu_command(config):
                self.ecu = EcuProcess(config, command, self.links.ecu_environment())
                ecu_stack.callback(self.ecu.close)
            self.feed.start()
            stack.callback(self.feed.close)
            stack.callback(self.runner.halt)
            self._progress("waiting for the ECU")
            self.rig.prepare(config.scenario)
            self.restart(config.scenario)
            if self.ecu and self.lockstep and self.rights.core is not None:
                self.ecu.move_to(self.rights.core)
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def restart(self, scenario: Scenario) -> None:
        """Start the prepared plan afresh, held until each cyclic command has arrived once."""
        self.runner.halt()
        deadline = time.monotonic() + self.config.ecu.start_timeout_s
        awaited = self.awaits_ecu and self.rig.mapping.codec.received["cyclic"].any()
        self.place(scenario)
        if self.lockstep and (awaited or self.ecu):
            while not self._hold_in_lockstep(deadline):
                self.rig.prepare(scenario)
                self.place(scenario)
        elif awaited:
            self.runner.start()
            self.wait(lambda: bool(self.rig.run["heard"]), deadline)

    def post(self, mail: st.Mail, kind: str, **body: Any) -> None:
        """Every request goes this way, so that a recording has it at the tick it took effect."""
        recorder, self.is_fresh = self.recorder, kind == "restart"
        with recorder.holding() if recorder else nullcontext():
            self.runner.post(mail)
            if recorder:
                recorder.request(kind, int(self.rig.control["mail_bus_tick"]), body)

    def load(self, mail: st.Mail, kind: str, scenario: Scenario) -> None:
        """Make the prepared plan the current one. The caller holds the feed's lock."""
        self.post(mail, kind, scenario=scenario, place=mail == st.Mail.PLACE)
        self.scenario = scenario
        if self.recorder:
            self.recorder.scene(int(self.rig.run["scene_tick"]), list(scenario.traffic))
        self.announce(scenario)

    def record(self, path: Path, overwrite: bool) -> None:
        """The recording begins with the next restart."""
        setup, dbcs = describe(self.config, self.lockstep), list(self.config.dbcs.values())
        self.recorder = Recorder(
            path, setup, dbcs, overwrite, lambda text: self.feed.told.append(("recording", text))
        )

    def stop_recording(self) -> None:
        with self.feed.lock:
            if not (recorder := self.recorder):
                return
            if recorder in self.feed.sinks:
                self.feed.flush()
                self.feed.sinks.remove(recorder)
                recorder.end_run(self.summary())
            self.recorder = None
        recorder.close()

    def announce(self, scenario: Scenario) -> None:
        """Tell subscribers what is being played."""
        if self.publisher:
            bodies = self.rig.record["world"]["scene"]["bodies"]
            traffic = [
                {"name": name, "kind": actor.kind}
                | {f"{side}_m": 2 * float(body[f"half_{side}"]) for side in ("length", "width")}
                for (name, actor), body in zip(scenario.traffic.items(), bodies, strict=False)
            ]
            mapping = self.rig.mapping
            periods_ms = (mapping.codec.sent["period_ns"] / 1e6).tolist()
            about = {
                "config": self.config.name,
                "config_digest": self.config.digest,
                "clock": "lockstep" if self.lockstep else "realtime",
                "replay": bool(self.rig.record["setup"]["replay"]),
                "rate_hz": self.config.bench.rate_hz,
                "sample_hz": min(self.config.telemetry.rate_hz, self.config.bench.rate_hz),
                "vehicle": self.config.vehicle,
                "road": scenario.road,
                "traffic": traffic,
                "mapped": sorted(mapping.quantities),
                "signals": mapping.signal_names,
                "periods_ms": dict(zip(mapping.sent_names, periods_ms, strict=True)),
                "awaited": [*compress(mapping.received_names, mapping.codec.received["cyclic"])],
            }
            with self.feed.lock:
                self.publisher.describe(msgspec.to_builtins(about))

    def wait(self, is_over: Callable[[], bool] = lambda: False, deadline: float = 0.0) -> None:
        """Until the loop returns or `is_over`. Passing `deadline` means the ECU never answered."""
        while not self.runner.call.done() and not is_over():
            wait([self.runner.call], _POLL_S if self.lockstep else _POLL_S / 5)
            self.check()
            if deadline and time.monotonic() > deadline:
                self._fail(self.health.no_answer())
        self.check()

    def check(self) -> None:
        """Raise whatever has ended the run."""
        self.watchdog()
        if self.failure:
            raise RunError(self.failure)
        if error := self.feed.error:
            self.feed.error = None
            raise error
        if self.ecu and (ending := self.ecu.ending()):
            if self.config.ecu.stub is not None and self.ecu.exit_code == _BAD_INPUT:
                raise InputError(f"{self.config.name}: ecu: {ending}{self.ecu.last_output()}")
            self._fail(ending)
        if cause := self._ending():
            self._fail(cause, about_ecu=self.runner.call.result() == st.Outcome.SILENT)
        if cause := self.health.dead_bus():
            self._fail(cause, about_ecu=False)

    def summary(self) -> Summary:
        rig, run = self.rig, self.rig.run
        links = self.links.wires["links"]
        since = {name: links[name] - self._counts_before[name] for name in links.dtype.names}
        touched = rig.values[BY_NAME["contact"].cell]
        return Summary(
            clock="lockstep" if self.lockstep else "realtime",
            ticks=int(run["tick"]),
            missed=int(run["missed"]),
            sim_s=int(run["tick"]) * rig.timing.period_ns / 1e9,
            wall_s=self.wall_s,
            timing="degraded" if run["degraded"] else "ok",
            invalid=[*filter(None, [self.failure or self._ending()]), *self.health.doubts()],
            digest=f"{int(run['digest']):016x}",
            config_digest=self.config.digest,
            lateness_us=statistics.percentiles(rig, st.LATENESS),
            work_us=statistics.percentiles(rig, st.WORK),
            response_us=statistics.percentiles(rig, st.RESPONSE),
            frames=statistics.frame_counts(rig, since),
            books={b.name: float(rig.values[BY_NAME[f"books.{b.name}"].cell]) for b in BOOKS},
            impact_speed_mps=float(rig.values[BY_NAME["impact_speed"].cell]) if touched else None,
            rights=self.rights,
            sent=statistics.sent_messages(rig),
            received=statistics.received_messages(rig),
        )

    def _ending(self) -> str | None:
        """Why the loop has given up, if it has. In real time that can be between two calls."""
        if not self.rig.plans or not (call := self.runner.call).done():
            return None
        joining = call.result() == st.Outcome.SILENT and not self.rig.run["bus_tick"]
        return None if joining else self.health.ending(call.result())

    def _fail(self, cause: str, about_ecu: bool = True) -> None:
        self.runner.halt()
        self.failure = cause + (self.ecu.last_output() if self.ecu and about_ecu else "")
        raise RunError(self.failure)

    def publish(self) -> Publisher:
        every = ticks_per_sample(self.config.period_ns, self.config.telemetry.rate_hz)
        try:
            signals = self.rig.mapping.codec.latest
            return Publisher(self.config.telemetry.endpoint, every, self.summary, signals)
        except HilbenchError as error:
            way_out = 'choose another, or "" for none'
            raise type(error)(
                f"{self.config.name}: telemetry.endpoint: {error}; {way_out}"
            ) from None

    def _compile(self) -> None:
        self._progress("loading the loop")
        compiling = self.runner.compile()
        if not wait([compiling], _CACHE_LOAD_S).done:
            self._progress("compiling the loop, once for this version: about half a minute")
        compiling.result()

    def _listen(self) -> None:
        sent = self.rig.mapping.codec.sent
        seconds = min(max(1.2e-9 * sent["period_ns"].max(), _LISTEN_S[0]), _LISTEN_S[1])
        for index, (link, heard) in enumerate(self.links.listen(seconds).items()):
            if taken := heard & set(sent["can_id"][sent["link"] == index].tolist()):
                raise RunError(self.health.conflict(link, min(taken)))

    def place(self, scenario: Scenario) -> None:
        with self.feed.lock:
            self.feed.flush()
            if self.recorder and self.recorder in self.feed.sinks:
                self.recorder.end_run(self.summary())
            elif self.recorder:
                self.feed.sinks.append(self.recorder)
                self.rig.log_frames()
                self.rig.touch()
            self.rig.reset()
            self.feed.reader.forget()
            self.feed.events.clear()
            self._counts_before = self.links.wires["links"].copy()
            self.wall_s = 0.0
            self.load(st.Mail.PLACE, "restart", scenario)

    def _hold_in_lockstep(self, deadline: float) -> bool:
        """One try at RESET, JOIN and the hold. A peer that joins late makes it not count."""
        record, shake = self.rig.record, self.rig.record["handshake"]
        shake["wanted"], shake["epoch"] = max(shake["count"], 1), (shake["epoch"] + 1) % 256
        shake["count"] = shake["pending"] = shake["late_joins"] = 0
        record["setup"]["patience_ns"] = _RESET_REPEAT_NS
        self.rig.control["end_bus_tick"] = 1
        while not self.rig.run["bus_tick"]:
            shake["reset_due"] = 1
            self.runner.start()
            self.wait(deadline=deadline)
            if not self.rig.run["bus_tick"] and time.monotonic() > deadline:
                self._fail(self.health.no_answer())
        record["setup"]["patience_ns"] = round(self.config.ecu.step_timeout_s * 1e9)
        self.rig.control["end_bus_tick"] = self.rig.ticks(self.config.ecu.start_timeout_s)
        self.runner.start()
        self.wait()
        self.rig.control["end_bus_tick"] = st.NEVER
        if not self.rig.run["heard"] and time.monotonic() > deadline:
            self._fail(self.health.no_answer())
        return bool(self.rig.run["heard"]) and not shake["late_joins"]
