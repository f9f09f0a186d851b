"""A short, gentle drive that shows whether the ECU is wired and mapped rightly."""

import re
from typing import Any

from msgspec import Struct

from hilbench.bench.bench import Bench
from hilbench.bench.config import Config
from hilbench.bench.session import Progress
from hilbench.errors import RunError
from hilbench.loop.state import UNMAPPED
from hilbench.results import Batch, ReceivedMessage
from hilbench.signals.mapping import CHECKSUM_NAME

PHASES: dict[str, dict[str, Any]] = {
    "straight": {"speed_hold_kph": 30},
    "steer left": {"steer_deg": 45},
    "brake gently": {"steer_deg": 0, "speed_hold": "off", "brake_pedal": 0.12},
}
TRUTHS = ("speed_kph", "yaw_rate_degps", "ax_mps2", "ay_mps2", "steer_wheel_angle_deg")
_PHASE_S, _EASE_S = 1.5, 0.5
_LONGEST_WAIT_S = 10.0
_RATE_TOLERANCE = 0.25
_PROTECTION = re.compile(f"{CHECKSUM_NAME.pattern}|counter")


class Reading(Struct):
    raw: float
    value: float


class SignalRow(Struct):
    name: str
    sent: bool
    unit: str
    readings: list[Reading | None]  # at the end of each phase


class MessageRow(Struct):
    counts: ReceivedMessage
    rate_hz: float
    expected_hz: float | None


class WiringReport(Struct):
    phases: list[str]
    truth: dict[str, list[float]]
    signals: list[SignalRow]
    messages: list[MessageRow]
    unmapped_ids: list[int]
    problems: list[str]


def check_wiring(config: Config, progress: Progress) -> WiringReport:
    quiet = {"start": {"speed_kph": 30}, "telemetry": {"endpoint": ""}}
    kept = {k: v for k, v in config.tables.items() if k not in config.scenario.__struct_fields__}
    bench = Bench(Config(kept | quiet, config.folder, config.name), progress=progress)
    bench.session.awaits_ecu = False
    bench.session.rig.log_frames()
    probe = _Probe(bench)
    with bench:
        try:
            probe.drive(progress)
        except RunError as error:
            probe.problems.append(str(error))
        return probe.report()


class _Probe:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._mapping = bench, bench.session.rig.mapping
        self._latest: dict[tuple[int, int], bytes] = {}
        self._unmapped: set[int] = set()
        self._snapshots: list[dict[tuple[int, int], bytes]] = []
        self._truth: dict[str, list[float]] = {name: [] for name in TRUTHS}
        self._before: list[ReceivedMessage] = []
        self._began_s = 0.0
        self.problems: list[str] = []
        bench.add_sink(self._collect)

    def drive(self, progress: Progress) -> None:
        bench, run = self._bench, self._bench.session.rig.run
        bench.set(PHASES["straight"])
        bench.run(_EASE_S)
        wait_s = min(bench.config.ecu.start_timeout_s, _LONGEST_WAIT_S)
        while not run["heard"] and bench.time_s < wait_s:
            bench.run(0.1)
        self._before, self._began_s = bench.summary().received, bench.time_s
        for phase, settings in PHASES.items():
            progress(phase)
            for name, value in settings.items():
                bench.play(set={name: value}, over_s=None if value == "off" else _EASE_S)
            bench.run(_PHASE_S)
            self._snapshots.append(dict(self._latest))
            for name, values in self._truth.items():
                values.append(bench[name])

    def report(self) -> WiringReport:
        session = self._bench.session
        messages = self._messages()
        self.problems += [
            f"{sent.name}.{signal} cannot hold this gentle drive: check its unit and sign"
            for sent in self._bench.summary().sent
            for signal in sent.saturated_signals
        ]
        for name in session.config.links:
            cause = session.links.diagnose(name)
            if cause and not any(cause in problem for problem in self.problems):
                self.problems.append(cause)
        phases = list(PHASES)[: len(self._snapshots)]
        unmapped = sorted(self._unmapped)
        return WiringReport(phases, self._truth, self._signals(), messages, unmapped, self.problems)

    def _collect(self, batch: Batch) -> None:
        for entry in batch.frames:
            frame = entry["frame"]
            if entry["status"] == UNMAPPED:
                self._unmapped.add(int(frame["can_id"]))
            else:
                key = int(frame["link"]), int(frame["can_id"])
                self._latest[key] = frame["data"][: frame["length"]].tobytes()

    def _messages(self) -> list[MessageRow]:
        after, rows = self._bench.summary().received, []
        seconds = self._bench.time_s - self._began_s
        for i, (counts, table) in enumerate(zip(after, self._mapping.codec.received, strict=True)):
            arrived = _arrivals(counts) - (_arrivals(self._before[i]) if self._before else 0)
            expected = 1e9 / int(table["period_ns"]) if table["period_ns"] else None
            rows.append(MessageRow(counts, arrived / seconds if seconds else 0.0, expected))
            for fault, wrong in counts.faults.items():
                if wrong:
                    self.problems.append(f"{counts.name}: {wrong} frames with a wrong {fault}")
            if table["cyclic"] and not _arrivals(counts):
                self.problems.append(f"{counts.name} never arrived")
            elif (
                expected
                and abs(arrived - expected * seconds) > _RATE_TOLERANCE * expected * seconds + 1
            ):
                self.problems.append(
                    f"{counts.name} comes at {rows[-1].rate_hz:.3g} Hz, not {expected:.3g} Hz"
                )
        return rows

    def _signals(self) -> list[SignalRow]:
        """Those of mapped messages, but for protection and sent ones that stayed at zero."""
        codec = self._mapping.codec
        rows: dict[tuple[tuple[int, int], str], SignalRow] = {}
        for is_sent, table in ((True, codec.sent[~codec.sent["restbus"]]), (False, codec.received)):
            for key in table[["link", "can_id"]].tolist():
                for phase, snapshot in enumerate(self._snapshots):
                    described = (
                        self._mapping.describe(key[0], key[1], snapshot[key])
                        if key in snapshot
                        else None
                    )
                    message, values = described or ("", {})
                    for signal, (raw, value, unit) in values.items():
                        empty = SignalRow(
                            f"{message}.{signal}", is_sent, unit, [None] * len(self._snapshots)
                        )
                        rows.setdefault((key, signal), empty).readings[phase] = Reading(raw, value)
        return [
            row
            for (_, signal), row in rows.items()
            if not _PROTECTION.search(signal)
            and (not row.sent or any(each and each.raw for each in row.readings))
        ]


def _arrivals(counts: ReceivedMessage) -> int:
    return counts.accepted + sum(counts.faults.values())
