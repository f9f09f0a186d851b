"""Frames to signals and back, with cantools and autosar-e2e."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import can
import cantools
from e2e.p11 import e2e_p11_check, e2e_p11_protect

_ROOT = Path(__file__).resolve().parent.parent
DBC = next(
    path for folder in ("hilbench/dbc", "dbc") if (path := _ROOT / folder / "hilbench.dbc").exists()
)
TIMEOUT_PERIODS, _LEAST_TIMEOUT_S = 5, 0.1
_KEPT_PAYLOADS = 256
_UNUSED = ("WHEEL_PRESSURES",)  # ABS has its own model of them

Signals = dict[str, Any]


class Inbound:
    """The newest good values of one message."""

    def __init__(self, message: cantools.database.Message) -> None:
        self._message, self._id = message, message.frame_id
        self.timeout_s = max(TIMEOUT_PERIODS * (message.cycle_time or 0) / 1e3, _LEAST_TIMEOUT_S)
        self.reset()

    def reset(self) -> None:
        self.signals: Signals = self._message.decode_simple(bytes(8), False)
        self.counter, self.heard_s = -1, -1e9
        self._payload = -1

    def take(self, data: bytearray, now_s: float) -> None:
        """Ignores a frame with a wrong length or CRC, or whose counter has not moved."""
        if len(data) != 8 or not e2e_p11_check(data, self._id) or data[1] & 15 == self.counter:
            return
        self.counter, self.heard_s = data[1] & 15, now_s
        payload = int.from_bytes(data, "little") >> 12
        if payload != self._payload:
            self._payload = payload
            self.signals = self._message.decode_simple(bytes(data), False)


class Outbound:
    def __init__(self, message: cantools.database.Message) -> None:
        self._message, self._id = message, message.frame_id
        self.period_ms = message.cycle_time or 0
        self._start = {s.name: s.initial or 0 for s in message.signals}
        self._frame = can.Message(arbitration_id=self._id, is_extended_id=False, data=bytes(8))
        self._encoded = lru_cache(_KEPT_PAYLOADS)(self._encode)  # most cycles ask for nothing new
        self.reset()

    def reset(self) -> None:
        self._counter = 0

    def _encode(self, *signals: tuple[str, Any]) -> bytes:
        return self._message.encode(self._start | dict(signals), strict=False)

    def frame(self, signals: Signals) -> can.Message:
        """Signals left out carry their start values. The frame is reused by the next call."""
        data = self._frame.data
        data[:] = self._encoded(*signals.items())
        data[1] = data[1] & 0xF0 | self._counter
        self._counter = (self._counter + 1) % 15
        e2e_p11_protect(data, self._id, increment_counter=False)
        return self._frame


class Wire:
    def __init__(self) -> None:
        database = cantools.database.load_file(DBC)
        assert isinstance(database, cantools.database.Database)
        theirs = [m for m in database.messages if "BENCH" in m.senders and m.name not in _UNUSED]
        self.inbound = {message.name: Inbound(message) for message in theirs}
        self.by_id = {message.frame_id: self.inbound[message.name] for message in theirs}
        self.outbound = {m.name: Outbound(m) for m in database.messages if "ECU" in m.senders}

    def reset(self) -> None:
        for inbound in self.inbound.values():
            inbound.reset()
        for outbound in self.outbound.values():
            outbound.reset()
