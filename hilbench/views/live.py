"""What telemetry has said lately, in bounded memory. Time is an argument."""

import math
from collections import deque
from typing import Any

import msgspec
import numpy as np

from hilbench.results import Event, FrameCounts, Percentiles, ReceivedMessage, SentMessage
from hilbench.telemetry.publisher import SCHEMA

HISTORY, HISTORY_HZ = 2048, 100
KEPT_EVENTS = 200
STALE_S = 1.0
_RATE_WINDOW_S = 2.0
_SIGNAL_VALUES = 1_000_000  # kept at most, over all signals


class Latency(msgspec.Struct):
    sim_s: float
    ticks: int
    missed: int
    timing: str
    invalid: list[str]
    lateness_us: Percentiles | None
    work_us: Percentiles | None
    response_us: Percentiles | None
    frames: FrameCounts
    sent: list[SentMessage]
    received: list[ReceivedMessage]


class Message(msgspec.Struct):
    name: str
    way: str
    rate_hz: float | None
    age_ms: float | None
    errors: str
    silent: bool


class Live:
    def __init__(self) -> None:
        self.about: dict[str, Any] | None = None
        self.latency: Latency | None = None
        self.messages: list[Message] = []
        self.events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self.event_count = self.sample_count = 0  # ever
        self.epoch = 0  # counts the times that the clock began again
        self.problem = ""
        self.now: dict[str, float | None] = {}  # the newest sample; books as books.NAME
        self._columns: dict[str, int] = {}
        self._ring, self._first = np.empty((HISTORY, 0)), 0
        self._signals: deque[tuple[float, np.ndarray]] = deque(maxlen=1)
        self._signal_index: dict[str, int] = {}
        self._counts: deque[tuple[float, list[int]]] = deque(maxlen=16)
        self._last_sent: dict[str, tuple[int, float]] = {}  # frames, and when they last grew
        self._state: dict[str, list] = {}
        self._heard_at = -math.inf

    def age_s(self, now: float) -> float | None:
        return now - self._heard_at if self.now else None

    def is_stale(self, now: float) -> bool:
        sample_hz = (self.about or {}).get("sample_hz", HISTORY_HZ)
        return bool(now - self._heard_at > max(STALE_S, 2 / sample_hz))

    def take(self, topic: str, body: dict[str, Any], now: float) -> None:
        body.pop("seq", None)
        try:
            if topic == "run":
                self._describe(body)
            elif topic == "state":
                self._state = body
            elif topic == "books" and body["time"] == self._state.get("time"):
                self._append(self._state | {f"books.{k}": v for k, v in body.items()}, now)
            elif topic == "signals":
                if self._signals and body["time"] < self._signals[-1][0]:
                    self._signals.clear()
                self._signals.append((body["time"], np.array(body["values"], float)))
            elif topic == "latency":
                self._count(msgspec.convert(body, Latency))
            elif topic == "event":
                self.events.append(msgspec.convert(body, Event))
                self.event_count += 1
        except KeyError, IndexError, TypeError, ValueError:
            self.problem = f"a {topic} message is not in the form that this version knows"

    def samples(self, names: list[str], after: int) -> dict[str, list[float]]:
        """`time` and these quantities or signals, from sample number `after` on."""
        first = max(after, self._first, self.sample_count - HISTORY)
        rows = np.arange(first, self.sample_count) % HISTORY
        if not len(rows):
            return {"time": []}
        series = {
            name: self._ring[rows, self._columns[name]].tolist()
            for name in ("time", *names)
            if name in self._columns
        }
        for name in names:
            if name in self._signal_index and name not in series:
                series[name] = self._held(self._signal_index[name], series["time"])
        return series

    def signal(self, name: str) -> float | None:
        index = self._signal_index.get(name)
        return None if index is None else self._held(index, [math.inf])[0]

    def _held(self, index: int, times: list[float]) -> list[float]:
        """At each time, the newest value that had been published by then."""
        stamps, values = [], []
        for stamp, row in reversed(self._signals):
            stamps.append(stamp)
            values.append(row[index] if len(row) == len(self._signal_index) else math.nan)
            if stamp <= times[0]:
                break
        found = np.searchsorted(stamps[::-1], times, side="right")
        return np.array([math.nan, *values[::-1]])[found].tolist()

    def _describe(self, about: dict[str, Any]) -> None:
        if about["schema"] != SCHEMA:
            self.problem = f"the bench publishes schema {about['schema']}; this reads {SCHEMA}"
        elif about != self.about:
            names = about.get("signals", [])
            if list(self._signal_index) != names:
                self._signal_index = {name: index for index, name in enumerate(names)}
                kept = min(HISTORY, _SIGNAL_VALUES // max(len(names), 1) + 1)
                self._signals = deque(list(self._signals)[-1:], maxlen=kept)
            self.about, self.problem = about, ""

    def _append(self, columns: dict[str, list], now: float) -> None:
        rows, times = np.array(list(columns.values()), float).T, columns["time"]
        before = self.now.get("time") or 0.0
        if times[0] <= before:
            self.epoch, self._first, before = self.epoch + 1, self.sample_count, -1.0
        if list(self._columns) != list(columns):  # the scenario has other road users
            ring = np.full((HISTORY, len(columns)), np.nan)
            for index, name in enumerate(columns):
                if name in self._columns:
                    ring[:, index] = self._ring[:, self._columns[name]]
            self._ring, self._columns = ring, {name: i for i, name in enumerate(columns)}
        slots = np.floor(np.array([before, *times]) * HISTORY_HZ + 1e-6)
        rows = rows[np.diff(slots) > 0][-HISTORY:]
        self._ring[(self.sample_count + np.arange(len(rows))) % HISTORY] = rows
        self.sample_count += len(rows)
        self.now = {name: values[-1] for name, values in columns.items()}
        self._heard_at = now

    def _count(self, latency: Latency) -> None:
        counts = [m.frames for m in latency.sent] + [m.accepted for m in latency.received]
        time_s, known = latency.sim_s, self._counts
        if known and (time_s < known[-1][0] or len(counts) != len(known[-1][1])):
            known.clear()
            self._last_sent.clear()
        if time_s and not (known and time_s == known[-1][0]):
            known.append((time_s, counts))
        while len(known) > 2 and time_s - known[1][0] >= _RATE_WINDOW_S:
            known.popleft()
        rates: list[float | None] = [None] * len(counts)
        if len(known) > 1:
            (since, old), (until, new) = known[0], known[-1]
            rates = [max(b - a, 0) / (until - since) for a, b in zip(old, new, strict=True)]
        self.latency, awaited = latency, set((self.about or {}).get("awaited", ()))
        cyclic = [message.name in awaited for message in latency.received]
        self.messages = [
            *map(self._sent, latency.sent, rates, strict=False),
            *map(_received, latency.received, rates[len(latency.sent) :], cyclic, strict=False),
        ]

    def _sent(self, message: SentMessage, rate_hz: float | None) -> Message:
        """The loop does not report a sent frame's age, so only one that has stopped gets one."""
        assert self.latency
        frames, since = self._last_sent.get(message.name, (-1, 0.0))
        if frames != message.frames:
            since = self.latency.sim_s
            self._last_sent[message.name] = (message.frames, since)
        age_ms = (self.latency.sim_s - since) * 1e3 or None
        period_ms = (self.about or {}).get("periods_ms", {}).get(message.name)
        silent = bool(period_ms and age_ms and age_ms > 2 * period_ms)
        errors = _listed(saturated=message.saturated)
        return Message(message.name, "sent", 0.0 if silent else rate_hz, age_ms, errors, silent)


def _received(message: ReceivedMessage, rate_hz: float | None, cyclic: bool) -> Message:
    errors = _listed(
        timeout=message.timeouts,
        checksum=message.bad_checksum,
        counter=message.bad_counter,
        length=message.bad_length,
    )
    silent = message.timed_out if message.accepted else cyclic
    rate_hz = 0.0 if silent else rate_hz
    return Message(message.name, "received", rate_hz, message.age_ms, errors, silent)


def _listed(**counts: int) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
