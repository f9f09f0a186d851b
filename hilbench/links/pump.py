"""Moves frames between any python-can bus and a Unix socket that the loop serves.

It runs as a process of its own, so that it never waits for the bench's GIL and a vendor's driver
cannot take the bench down. It ends when the loop's end of the socket closes.
"""

import json
import logging
import os
import select
import socket
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from logging.handlers import BufferingHandler
from typing import Any

import can

from hilbench.links import packets
from hilbench.links.messages import pack, unpack

READY = b"+"  # on the status socket. Anything else there says why the pump has ended.
BAD_OPTIONS = b"?"  # in front of such a text

_POLL_S = 0.1
_SEND_TIMEOUT_S = 0.1
_RETRY_S = 0.0005
_MAX_ERRORS_IN_A_ROW = 10
_GRACE_S = 1.0
_FD_BY_TIMING = ("pcan", "slcan")  # their drivers ignore `data_bitrate`
_FD_UNDECLARED = ("slcan", "virtual")  # they carry CAN FD, yet their `protocol` says classic
_CLOCK_HZ, _SAMPLE_PERCENT = 80_000_000, 80.0


def _error_record(kind: int, count: int = 0) -> bytes:
    return packets.RECORD.pack(packets.CAN_ERR_FLAG | kind, 8, 0, b"", count)


def _words(error: BaseException) -> str:
    cause = f" ({error.__cause__})" if error.__cause__ and str(error.__cause__) else ""
    return f"{str(error) or type(error).__name__}{'' if cause[2:-1] in str(error) else cause}"


def _is_closed(connection: socket.socket, timeout_ms: int | None) -> bool:
    watch = select.poll()
    watch.register(connection, select.POLLHUP)
    return bool(watch.poll(timeout_ms))


def _outlive_no_bench(status: socket.socket) -> None:
    """Even if the driver hangs and the bench is killed, the adapter must be free again."""
    _is_closed(status, None)
    time.sleep(_GRACE_S)
    os._exit(1)


def _raise_dropped(record: logging.LogRecord) -> bool:
    """The slcan driver only logs a damaged line. Raised from `recv`, it is counted."""
    if record.getMessage().startswith("dropping malformed"):
        raise ValueError(record.getMessage())
    return True


class Pump:
    def __init__(self, bus: can.BusABC, loop: socket.socket) -> None:
        self._bus, self._loop = bus, loop
        self._ended = threading.Event()
        self._causes: deque[str] = deque()
        self._lost = 0  # frames that the loop had no room for, and has yet to hear of

    def run(self) -> str:
        """Pump both ways until either side ends, and return why."""
        reader = threading.Thread(target=self._until_error, args=[self._inward], daemon=True)
        reader.start()
        self._until_error(self._outward)
        reader.join()
        return self._causes[0]

    def _until_error(self, work: Any) -> None:
        try:
            work()
            self._causes.append("closed")
        except Exception as error:  # drivers raise what they like
            self._causes.append(_words(error))
        self._ended.set()
        with suppress(OSError):
            self._loop.shutdown(socket.SHUT_RD)

    def _outward(self) -> None:
        while packet := self._loop.recv(packets.MAX_BYTES):
            messages = unpack(packet)
            sent = sum(map(self._send, messages))
            lost = _error_record(packets.LOST_OUT, len(messages) - sent)
            self._loop.send(_error_record(packets.SENT, sent) + lost, socket.MSG_NOSIGNAL)

    def _send(self, message: can.Message) -> bool:
        deadline, message.timestamp, message.is_rx = message.timestamp, 0.0, False
        while time.monotonic() < deadline:
            try:
                self._bus.send(message, _SEND_TIMEOUT_S)
                return True
            except can.CanError:  # a full queue. An unplugged adapter ends the reader.
                if self._ended.wait(_RETRY_S):
                    break
        return False

    def _inward(self) -> None:
        errors, bus_off, next_look = 0, False, 0.0
        while not self._ended.is_set():
            try:
                message = self._bus.recv(_POLL_S)
                record = b""
                if message is not None and message.is_error_frame:
                    record = _error_record(0)  # what its bits mean is up to the vendor
                elif message is not None and message.is_rx:
                    record, errors = pack(message), 0
            except Exception as error:
                # One unreadable frame is noise. A failed read, or nothing but noise, is the end.
                errors += 1
                if isinstance(error.__cause__ or error, OSError) or errors == _MAX_ERRORS_IN_A_ROW:
                    raise
                record = _error_record(0)
            if time.monotonic() > next_look:
                next_look = time.monotonic() + _POLL_S
                if _is_closed(self._loop, 0):  # which a sender that keeps retrying would not see
                    return
                if self._is_bus_off() != bus_off:
                    bus_off = not bus_off
                    record += _error_record(packets.BUS_OFF if bus_off else packets.RESTARTED)
            self._deliver(record)

    def _is_bus_off(self) -> bool:
        try:
            return self._bus.state == can.BusState.ERROR
        except NotImplementedError, can.CanError:
            return False

    def _deliver(self, records: bytes) -> None:
        report = _error_record(packets.LOST_IN, self._lost) if self._lost else b""
        if report or records:
            try:
                self._loop.send(report + records, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
                self._lost = 0
            except BlockingIOError:
                self._lost += bool(records)


def open_bus(arguments: dict[str, Any]) -> can.BusABC:
    """`can.Bus`, except that CAN FD is either set up as asked or refused."""
    interface, fd = arguments["interface"], arguments.get("fd")
    if fd and interface in _FD_BY_TIMING and "bitrate" in arguments and "nom_brp" not in arguments:
        rate = arguments["bitrate"]
        timing = can.BitTimingFd.from_sample_point(
            _CLOCK_HZ, rate, _SAMPLE_PERCENT, arguments["data_bitrate"] or rate, _SAMPLE_PERCENT
        )
        arguments = arguments | {"timing": timing}
    bus = can.Bus(**arguments)
    declares = type(bus).__module__.startswith("can.") and interface not in _FD_UNDECLARED
    if fd and declares and bus.protocol == can.CanProtocol.CAN_20:
        bus.shutdown()
        raise ValueError("its driver has no CAN FD, which fd = true asks for")
    return bus


def serve(loop: socket.socket, status: socket.socket, warnings: BufferingHandler | None) -> None:
    """Open the bus that `status` describes, and pump it."""
    with loop, status, suppress(OSError):  # the bench has gone
        try:
            bus = open_bus(json.loads(status.recv(1 << 16)))
        except Exception as error:
            # A backend without its vendor's library warns at import, then fails obscurely.
            hints = [record.getMessage() for record in warnings.buffer] if warnings else []
            mark = BAD_OPTIONS if isinstance(error, TypeError | ValueError) and not hints else b" "
            status.send(mark + "; ".join([*hints[:2], _words(error)]).encode()[:2000])
            return
        try:
            status.send(READY)
            status.send(b" " + Pump(bus, loop).run().encode()[:2000])
        finally:
            with suppress(Exception):  # an unplugged adapter cannot be told to close
                bus.shutdown()


if __name__ == "__main__":
    handler = BufferingHandler(capacity=100)
    logging.getLogger("can").addHandler(handler)
    logging.getLogger("can.interfaces.slcan").addFilter(_raise_dropped)
    frames_socket, status_socket = (socket.socket(fileno=int(fd)) for fd in sys.argv[1:])
    threading.Thread(target=_outlive_no_bench, args=[status_socket.dup()], daemon=True).start()
    serve(frames_socket, status_socket, handler)
