"""Plays a recording's inputs through the loop again, and checks that the same comes out."""

import math
import time
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from hilbench.bench.bench import Bench
from hilbench.bench.recording import RecordedConfig, software
from hilbench.bench.tables import TelemetryTable
from hilbench.errors import InputError, RunError
from hilbench.frames import ID_MASK
from hilbench.loop import state as st
from hilbench.loop.priority import Priority
from hilbench.loop.runner import Runner
from hilbench.results import Batch, Summary
from hilbench.settings import convert
from hilbench.signals.tables import BAD_CHECKSUM, CUSTOM
from hilbench.telemetry import columns, layout
from hilbench.telemetry.columns import Table
from hilbench.telemetry.reader import Recording
from hilbench.world.scenario import Scenario

_SUBSCRIBE_S = 0.5  # for subscribers to find the new publisher
_PACE_S = 0.02
_TAPE_TICKS, _TAPE_FRAMES = st.TAPE["ticks"].shape[0], st.TAPE["frames"].shape[0]
_OF_THE_WIRES = ("invalid", "response_us", "frames", "rights", "received")  # no replay has wires
_CAUSES = ("hilbench", "loop build", "numba", "C library", "CPU")


class Replay(Bench):
    """A bench with no link and no ECU. Inside its `with` block, `check` plays the recording.

    With a `speed` it keeps to that multiple of real time, from `from_s` of `elapsed` on, and
    publishes telemetry.
    """

    def __init__(
        self,
        recording: Recording,
        speed: float | None = None,
        endpoint: str = TelemetryTable().endpoint,
        from_s: float = 0.0,
    ) -> None:
        if speed is not None and not 1e-3 <= speed <= 1e4:
            raise InputError(f"speed = {speed}: must be from 0.001 to 10000")
        self.recording, self._speed, self._from_s = recording, speed, from_s
        telemetry = {"endpoint": endpoint if speed else "", "rate_hz": 100 / (speed or 1)}
        with recording.checked():
            config = RecordedConfig(recording.setup, recording.dbcs, telemetry)
        super().__init__(config, recording.setup.clock == "lockstep")
        self._rig.log_frames()
        self._rig.record["setup"]["lockstep"], self._rig.record["setup"]["replay"] = 0, 1
        self._requests: list[layout.Request] = []  # read, and not yet due
        self._frames = layout.frame_table(np.empty(0, st.LOGGED))
        self._batches: list[Batch] = []
        self._run = self._ticks_before = 0
        self._paced: tuple[float, float] | None = None  # the wall's time and ours, as pacing began
        self._stack = ExitStack()
        self.ticks_checked = 0

    def __enter__(self) -> Self:
        session, priority = self.session, Priority(realtime=False)
        priority.close()  # a replay claims no core
        if self.config.telemetry.endpoint:
            session.publisher = session.publish()
            self._stack.callback(session.publisher.close)
            time.sleep(_SUBSCRIBE_S)
        session.runner = Runner(self._rig, session.links.wires, priority)
        self._stack.callback(session.runner.close)
        self.add_sink(self._batches.append)
        self._state = "open"
        return self

    def __exit__(self, *_: object) -> None:
        self._state = "closed"
        self._stack.close()

    def check(self) -> Summary:
        """Raises RunError at the first tick that differs. The summary is the last run's."""
        self._require_open()
        began = time.monotonic()
        with self.recording.checked():
            for entry, request in self.recording.entries():
                if request and request.kind == "restart":
                    self._restart(request)
                elif request:
                    self._requests.append(request)
                elif entry.topic == "frames":
                    more = columns.unpack(entry.schema, entry.data)
                    self._frames = {k: np.concatenate([self._frames[k], more[k]]) for k in more}
                elif entry.topic == "ticks":
                    self._play(columns.unpack(entry.schema, entry.data))
                    self.session.wall_s = time.monotonic() - began
            if not self.ticks_checked:
                raise InputError("holds no tick to replay")
        return self.summary()

    def summary(self) -> Summary:
        summary, recorded = super().summary(), self.recording.summaries.get(self._run)
        if recorded is None:
            return summary
        return replace(summary, **{key: getattr(recorded, key) for key in _OF_THE_WIRES})

    def _restart(self, request: layout.Request) -> None:
        scenario = convert(request.body["scenario"], Scenario, "scenario")
        self._run, self._ticks_before = request.run, request.ticks_before
        self._requests.clear()
        self._frames = _part(self._frames, slice(0))
        self._rig.prepare(scenario)
        self.session.place(scenario)

    def _obey(self, request: layout.Request) -> None:
        """A watch, which `run_until` leaves, changes nothing in the run."""
        body = request.body
        if request.kind == "release":
            self.session.post(st.Mail.RELEASE, "release")
        elif request.kind == "play":
            self.play(**convert(body["event"], dict[str, Any], "event"))
        elif request.kind == "inject":
            self.inject(**{"kind": ""} | convert(body["fault"], dict[str, Any], "fault"))
        elif request.kind == "swap":
            self.swap(convert(body["scenario"], Scenario, "scenario"), bool(body["place"]))
        elif request.kind == "clear":
            if body["name"] in (None, *self._rig.plan.faults.rows.values()):
                self.clear(body["name"])
        elif request.kind == "gap":
            raise InputError(f"has a gap after {self.time_s:.3f} s; up to there it replays exactly")

    def _play(self, ticks: Table) -> None:
        while count := len(ticks["bus_tick"]):
            first = int(self._rig.run["bus_tick"])
            while self._requests and self._requests[0].bus_tick <= first:
                self._obey(self._requests.pop(0))
            if not self._rig.plans or (ticks["bus_tick"] != first + np.arange(count)).any():
                if any(request.kind == "gap" for request in self._requests):
                    self._obey(layout.Request("gap", first, {}))
                raise ValueError("its ticks are out of order")
            end = first + min(count, _TAPE_TICKS, self._pace(first))
            end = min([end, *(request.bus_tick for request in self._requests[:1])])
            stamps = self._frames["bus_tick"]
            if len(stamps) > _TAPE_FRAMES and (end := min(end, int(stamps[_TAPE_FRAMES]))) <= first:
                raise InputError(f"has more than the limit of {_TAPE_FRAMES} frames in one tick")
            taken = int(np.searchsorted(stamps, end))
            self._play_stretch(_part(ticks, slice(end - first)), _part(self._frames, slice(taken)))
            ticks = _part(ticks, slice(end - first, None))
            self._frames = _part(self._frames, slice(taken, None))

    def _pace(self, bus_tick: int) -> int:
        """Wait until this tick is due. Returns how many to play at once."""
        if not self._speed or not self._rig.run["released"]:
            return _TAPE_TICKS
        tick_s = self.config.period_ns / 1e9
        now = float(self.recording.elapsed(np.array(self._ticks_before + bus_tick)))
        if now < self._from_s:
            return math.ceil(min((self._from_s - now) / tick_s, _TAPE_TICKS))
        if not self._paced and self.session.publisher:
            self._paced = time.monotonic(), now
            self.add_sink(self.session.publisher)
        wall, ours = self._paced or (0.0, now)
        time.sleep(max(wall + (now - ours) / self._speed - time.monotonic(), 0))
        return math.ceil(_PACE_S * self._speed / tick_s)

    def _play_stretch(self, ticks: Table, frames: Table) -> None:
        tape, count = self._rig.record["tape"], len(ticks["bus_tick"])
        for name, values in ticks.items():
            tape["ticks"][name][:count] = values
        inbound = _part(frames, frames["direction"] == st.INBOUND)
        cued = tape["frames"][: len(inbound["bus_tick"])]
        cued["bus_tick"] = inbound["bus_tick"]
        for name in ("can_id", "length", "flags", "link", "data", "stamp_ns"):
            cued["frame"][name] = inbound[name]
        cued["frame"]["port"] = np.isin(inbound["status"], (BAD_CHECKSUM, st.WITHHELD_BROKEN))
        tape["first_tick"], tape["next"], tape["count"] = ticks["bus_tick"][0], 0, len(cued)
        self._rig.control["end_bus_tick"] = ticks["bus_tick"][-1] + 1
        self._batches.clear()
        self.session.runner.start()
        self.session.runner.call.result()
        self._feed.flush()
        if self._feed.error:
            raise self._feed.error
        self._compare(ticks, frames, self._batches[-1])
        self.ticks_checked += count

    def _compare(self, ticks: Table, frames: Table, batch: Batch) -> None:
        differences = []  # the place in `ticks`, and what
        at = _first_difference([ticks["digest"]], [batch.ticks["digest"]])
        if at is not None:
            differences.append((at, "the vehicle's state is not the recorded one"))
        played = layout.frame_table(batch.frames)
        at = _first_difference(self._comparable(frames), self._comparable(played))
        if at is not None:
            bus_tick, can_id = min(
                (int(table["bus_tick"][at]), int(table["can_id"][at]) & ID_MASK)
                for table in (frames, played)
                if at < len(table["bus_tick"])
            )
            what = f"frame 0x{can_id:X} is not sent or taken as recorded"
            differences.append((max(bus_tick - int(ticks["bus_tick"][0]), 0), what))
        if differences:
            at, what = min(differences)
            done = int(ticks["tick"][at])
            seconds = done * self.config.period_ns / 1e9
            where = f"at tick {done - 1} ({seconds:.6g} s)" if done else "before tick 0"
            run = f" of run {self._run}" if self._run else ""
            raise RunError(f"the replay differs {where}{run}: {what}. {self._likely_cause()}")

    def _comparable(self, frames: Table) -> list[np.ndarray]:
        """Without the checksums that a user's function made, since a replay does not run it."""
        data, sent = frames["data"], self._rig.mapping.codec.sent
        for message in sent[sent["protection"]["method"] == CUSTOM]:
            its = (frames["can_id"] == message["can_id"]) & (frames["link"] == message["link"])
            data = np.where(its[:, None], data & message["protection"]["covered"], data)
        keys = ("bus_tick", "can_id", "length", "flags", "link", "direction", "status")
        return [np.ascontiguousarray(data).view("u8"), *(frames[key] for key in keys)]

    def _likely_cause(self) -> str:
        then, now = self.recording.setup.software, software()
        for key in _CAUSES:
            if then.get(key) != now[key]:
                return (
                    f"The likely cause is another {key}: it was recorded with {then.get(key)}, "
                    f"and this is {now[key]}"
                )
        return "Software and CPU are the same, so the file was altered or hilbench has a fault"


def _part(table: Table, rows: slice | np.ndarray) -> Table:
    return {name: values[rows] for name, values in table.items()}


def _first_difference(these: list[np.ndarray], those: list[np.ndarray]) -> int | None:
    """The first row in which two tables differ, or that only one of them has."""
    first = common = min(len(these[0]), len(those[0]))
    for this, that in zip(these, those, strict=True):
        if (differs := this[:common] != that[:common]).any():
            first = min(first, int(np.argwhere(differs)[0, 0]))
    return None if first == len(these[0]) == len(those[0]) else first
