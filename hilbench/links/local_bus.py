"""The python-can interface `hilbench`: a process's end of the bench's local bus."""

import select
import socket
import struct
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from can import BusABC, CanInitializationError, CanOperationError, CanProtocol, Message

from hilbench.links import packets
from hilbench.links.handshake import DONE, JOIN, STEP
from hilbench.links.messages import pack, unpack

_RETRY_S = 0.01  # between looks for a bench
_WELCOME_S = 2.0
_NAP_S = 0.02  # a blocking receive gives up after this
_SEND_NOW = socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL


class LocalBus(BusABC):
    """`can.Bus(interface="hilbench", channel=...)`.

    It may be opened before the bench and outlives it. With no bench, what is sent vanishes, as on
    an empty vcan. Only the user who runs the bench can join.
    """

    def __init__(self, channel: Any = None, can_filters: Any = None, **options: Any) -> None:
        self.channel = "hilbench" if channel is None else str(channel)
        self.channel_info = f"hilbench local bus {self.channel}"
        self._can_protocol = CanProtocol.CAN_FD if options.get("fd") else CanProtocol.CAN_20
        try:
            self._address = packets.bus_address(self.channel)
        except ValueError as error:
            raise CanInitializationError(str(error)) from None
        self._echoes = bool(options.get("receive_own_messages"))
        self._socket: socket.socket | None = None
        self._next_try = self._epoch_s = 0.0
        self._arrived: deque[Message] = deque()
        self._held: list[bytes] = []
        self._joined = self._holding = self._closed = False
        self._connecting, self._sending = threading.Lock(), threading.Lock()
        if connection := self._connect():
            # Once welcomed, this bus misses nothing that the bench sends.
            select.select([connection], [], [], _WELCOME_S)
            self._fetch(0)
        super().__init__(channel, can_filters)

    def send(self, msg: Message, timeout: float | None = None) -> None:
        """Send a frame. In lockstep, those after a STEP leave together with the DONE."""
        record = pack(msg)
        if self._echoes:
            (echo,) = unpack(record, self.channel, time.time() - time.monotonic())
            echo.is_rx = False
            self._arrived.append(echo)
        with self._sending:
            self._held.append(record)
            can_id = msg.arbitration_id
            if can_id in (DONE, JOIN):
                self._joined |= can_id == JOIN
                self._holding = False
            elif self._holding and len(self._held) < packets.BATCH:
                return
            self._flush(timeout)

    def recv(self, timeout: float | None = None) -> Message | None:
        if self._filters:
            return super().recv(timeout)
        return self._arrived.popleft() if self._arrived else self._recv_internal(timeout)[0]

    def shutdown(self) -> None:
        super().shutdown()
        self._closed = True
        if connection := self._socket:
            self._disconnect(connection)

    def _recv_internal(self, timeout: float | None) -> tuple[Message | None, bool]:
        if self._held and not self._arrived:  # or both sides would wait for the other
            with self._sending:
                self._flush(None)
        left = 1e9 if timeout is None else timeout
        deadline = time.monotonic() + left
        while not self._arrived:
            self._fetch(left)
            if not self._arrived and (left := deadline - time.monotonic()) <= 0:
                return None, False
        return self._arrived.popleft(), False

    def _fetch(self, seconds: float) -> None:
        """Wait for one packet, for at most `seconds`."""
        connection = self._socket or self._connect()
        if connection is None:
            time.sleep(max(0, min(seconds, _RETRY_S)))
            return
        try:
            # One system call, unless the time is too short for the socket's coarse time-out.
            if seconds > 2 * _NAP_S:
                packet = connection.recv(packets.MAX_BYTES)
            elif seconds <= 0 or select.select([connection], [], [], seconds)[0]:
                packet = connection.recv(packets.MAX_BYTES, socket.MSG_DONTWAIT)
            else:
                return
        except BlockingIOError, ConnectionResetError:  # after a reset, the rest can be read
            return
        except OSError, ValueError:
            if connection.fileno() >= 0:  # otherwise another thread has closed it
                raise
            packet = b""
        if len(packet) > 1:
            messages = unpack(packet, self.channel, self._epoch_s)
            if self._joined and messages[-1].arbitration_id == STEP:
                self._holding = True
            self._arrived.extend(messages)
        elif packet != packets.WELCOME:
            self._disconnect(connection)
            if packet == packets.FULL:
                raise CanOperationError(f"{self.channel_info} is full: close another process's")

    def _flush(self, timeout: float | None) -> None:
        packet = b"".join(self._held)
        self._held.clear()
        while packet and (connection := self._socket or self._connect()):
            try:
                connection.send(packet, _SEND_NOW)
                return
            except BlockingIOError:
                if not select.select([], [connection], [], timeout)[1]:
                    raise CanOperationError("Transmit buffer full") from None
            except OSError:
                self._disconnect(connection)

    def _connect(self) -> socket.socket | None:
        if self._closed:
            raise CanOperationError(f"{self.channel_info} is shut down")
        with self._connecting:
            if self._socket or time.monotonic() < self._next_try:
                return self._socket
            self._next_try = time.monotonic() + _RETRY_S / 2
            connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            connection.setblocking(False)
            if connection.connect_ex(self._address) or not packets.is_own(connection):
                connection.close()
                return None
            connection.setblocking(True)
            nap = struct.pack("ll", 0, int(_NAP_S * 1e6))
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, nap)
            self._epoch_s = time.time() - time.monotonic()
            self._socket = connection
            return connection

    def _disconnect(self, connection: socket.socket) -> None:
        with self._connecting:
            if self._socket is connection:
                self._socket, self._joined, self._holding = None, False, False
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)  # wakes a thread that waits on it
        connection.close()
