"""The ECU on a bus: its own 10 ms clock, or the bench's in lockstep."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import can

from firmware_stubs.car import CYCLE_S
from firmware_stubs.wire import Wire

JOIN, STEP, DONE, RESET = range(0x1FFFFF00, 0x1FFFFF04)
_CYCLE_NS = round(CYCLE_S * 1e9)
_TRIGGER = "DRIVER_INPUT"  # the last of the bench's 10 ms messages
_SLACK_S = 0.004  # how long a cycle waits for a late trigger
_LOCKSTEP_OVER_S = 0.5


class Controller(Protocol):
    def cycle(self, now_s: float) -> list[can.Message]: ...


class Node:
    def __init__(self, bus: can.BusABC, boot: Callable[[Wire], Controller], peer: int = 0) -> None:
        self._bus, self._boot, self._peer = bus, boot, peer
        self._wire = Wire()
        self._controller = boot(self._wire)

    def run(self) -> None:
        while True:
            self._follow_lockstep(self._run_freely())
            self._wire.reset()
            self._controller = self._boot(self._wire)

    def _run_freely(self) -> can.Message:
        """Answer each set of sensor frames at once, and keep cycling without them.

        Returns at a RESET, which only a bench in lockstep sends.
        """
        by_id, trigger = self._wire.by_id, self._wire.inbound[_TRIGGER]
        due = time.monotonic()
        while True:
            frame = self._bus.recv(max(due + _SLACK_S - time.monotonic(), 0.0))
            now = time.monotonic()
            if frame and frame.arbitration_id == RESET and frame.data:
                return frame
            message = (
                by_id.get(frame.arbitration_id) if frame and not frame.is_extended_id else None
            )
            if frame and message:
                message.take(frame.data, now)
            triggered = message is trigger and now > due - CYCLE_S + _SLACK_S
            if triggered or (frame is None and now >= due + _SLACK_S) or now > due + 5 * CYCLE_S:
                due = (now if triggered else max(due, now - 2 * _SLACK_S)) + CYCLE_S
                with suppress(can.CanOperationError):  # a full queue: nobody acknowledges yet
                    for answer in self._controller.cycle(now):
                        self._bus.send(answer)

    def _follow_lockstep(self, frame: can.Message | None) -> None:
        """Returns when frames go on without a STEP, as those of a real-time bench do."""
        by_id, send, receive = self._wire.by_id, self._bus.send, self._bus.recv
        done = can.Message(arbitration_id=DONE, data=bytes(8))
        waiting: list[can.Message] = []
        due_ns = 0
        while True:
            assert frame is not None  # `recv` without a time-out waits for one
            if not frame.is_extended_id:
                waiting.append(frame)
                if frame.timestamp - waiting[0].timestamp > _LOCKSTEP_OVER_S:
                    return
            elif frame.arbitration_id == STEP:
                now_ns = int.from_bytes(frame.data, "little")
                for each in waiting:
                    if message := by_id.get(each.arbitration_id):
                        message.take(each.data, now_ns * 1e-9)
                waiting.clear()
                while due_ns <= now_ns:
                    for answer in self._controller.cycle(due_ns * 1e-9):
                        send(answer)
                    due_ns += _CYCLE_NS
                done.data[:] = frame.data
                done.data[7] = self._peer
                send(done)
            elif frame.arbitration_id == RESET:
                self._wire.reset()
                self._controller, due_ns = self._boot(self._wire), 0
                waiting.clear()
                send(can.Message(arbitration_id=JOIN, data=[frame.data[0], self._peer, *bytes(6)]))
            frame = receive()
