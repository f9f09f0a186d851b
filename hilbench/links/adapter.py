"""Any other python-can interface: the bench's end of a pump."""

import json
import os
import select
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress

from hilbench.errors import InputError, RunError
from hilbench.links import packets, pump, records
from hilbench.links.link import WATCH_S, Link

_OPEN_S = 60
_CLOSE_S = 0.5


class Adapter(Link):
    kind = records.PUMP
    _parts: ExitStack | None = None
    _last_words = ""

    def connect(self) -> None:
        self._parts = parts = ExitStack()
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._status, their_status = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        parts.enter_context(ours)
        parts.enter_context(self._status)
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, packets.SEND_BUFFER_BYTES)
        self._status.send(json.dumps(self.config.bus_arguments(), default=str).encode())
        self._start(parts, theirs, their_status)
        parts.callback(ours.shutdown, socket.SHUT_RDWR)  # first of all: it tells the pump to end
        self._await_ready()
        self.attach(ours.fileno())

    def disconnect(self) -> None:
        if self._parts:
            self.cause()
            self._parts.close()
            self._parts = None

    def cause(self) -> str:
        if self.line["ports"][0]["state"] == records.ENDED:
            with suppress(OSError):
                said = self._status.recv(4096, socket.MSG_DONTWAIT | socket.MSG_PEEK)
                if len(said) > 1:
                    self._last_words = said[1:].decode(errors="replace")
        return self._last_words or "its driver stopped"

    def _start(self, parts: ExitStack, *ends: socket.socket) -> None:
        if self.config.interface == "virtual":  # which exists within one process only
            thread = threading.Thread(target=pump.serve, args=[*ends, None], daemon=True)
            thread.start()
            parts.callback(thread.join, _CLOSE_S)
            return
        fds = [end.fileno() for end in ends]
        with ends[0], ends[1]:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", pump.__name__, *map(str, fds)],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=fds,
                start_new_session=True,  # Ctrl-C is for the bench, which then ends the pump
            )
        parts.callback(_reap, process)

    def _await_ready(self) -> None:
        deadline, answer = time.monotonic() + _OPEN_S, b" it did not answer"
        while time.monotonic() < deadline and not self.stopping.is_set():
            if select.select([self._status], [], [], WATCH_S)[0]:
                answer = b" its driver crashed"
                with suppress(ConnectionResetError):
                    answer = self._status.recv(4096) or answer
                break
        if answer == pump.READY:
            return
        what = f"cannot open {self.config.interface} {self.channel}"
        cause = answer[1:].decode(errors="replace").rstrip(".")
        if answer.startswith(pump.BAD_OPTIONS):
            raise InputError(f"{what}: {cause}; check `channel`, `bitrate` and `options`")
        raise RunError(
            f"{what}: {cause}; check that the adapter is plugged in and free, that its driver is "
            "installed, and `channel`"
        )


def _reap(process: subprocess.Popen[bytes]) -> None:
    try:
        process.wait(_CLOSE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
