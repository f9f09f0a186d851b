"""A client's end of the control socket."""

import getpass
import os
import re
import socket
import struct
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import msgspec
import zmq

from hilbench.errors import InputError, RunError
from hilbench.telemetry.keys import key_pair, public_key
from hilbench.telemetry.requests import MAX_REQUEST_BYTES, Status

DEFAULT_SERVICE = "default"
_CREDENTIALS = struct.Struct("=iII")  # pid, uid, gid

KeyFile = str | os.PathLike[str] | None


class NoAnswer(RunError):
    """The service may only be slow, so a lease may still hold."""


def local_endpoint(name: str) -> str:
    """An abstract Unix socket: no file is left behind, and a second service cannot take it over."""
    if not re.fullmatch(r"[\w.-]{1,60}", name, re.ASCII):
        raise InputError(f"{name!r} is no service name; use up to 60 letters, digits, _, . and -")
    if not sys.platform.startswith("linux"):
        raise RunError("a service runs on Linux; from here, name it as tcp://HOST:PORT")
    return f"ipc://@hilbench-service/{os.geteuid()}/{name}"


class Address:
    """Where a service is: its name on this machine, or tcp://HOST:PORT with both keys."""

    def __init__(
        self, service: str = DEFAULT_SERVICE, key: KeyFile = None, server_key: KeyFile = None
    ) -> None:
        self.service, self.host = service, None
        self._curve: tuple[bytes, bytes, bytes] | None = None
        if "://" not in service:
            if key or server_key:
                raise InputError(f"keys go with tcp://HOST:PORT, and {service} is a local name")
            return
        match = re.fullmatch(r"tcp://(\w[\w.-]*):(\d{1,5})", service, re.ASCII)
        if not match or not 0 < int(match[2]) < 65536:
            raise InputError(f"{service!r} is no service; write its name, or tcp://HOST:PORT")
        if not (key and server_key):
            raise InputError(f"{service} needs your secret key and the server's public key")
        self.host = match[1]
        self._curve = (*key_pair(Path(key)), public_key(Path(server_key)))

    def connect(self) -> zmq.Socket:
        endpoint = self.service if self._curve else self._proven_local_endpoint()
        dealer: zmq.Socket = zmq.Context.instance().socket(zmq.DEALER)
        dealer.linger = 0  # a request that was given up must never arrive later
        dealer.reconnect_ivl = -1  # nor reach whatever listens there next
        if self._curve:
            dealer.curve_publickey, dealer.curve_secretkey, dealer.curve_serverkey = self._curve
        dealer.connect(endpoint)
        return dealer

    def telemetry(self, status: Status) -> str | None:
        """The service's telemetry endpoint as seen from here, if it can be reached."""
        if not (status.telemetry and self.host):
            return status.telemetry and status.telemetry.replace("//0.0.0.0:", "//127.0.0.1:")
        if status.telemetry.startswith("tcp://"):
            return f"tcp://{self.host}:{status.telemetry.rpartition(':')[2]}"
        return None

    def _proven_local_endpoint(self) -> str:
        """Any user could have bound the name, so ask the kernel who did."""
        endpoint = local_endpoint(self.service)
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            try:
                probe.connect(endpoint.replace("ipc://@", "\0"))
            except OSError:
                named = "" if self.service == DEFAULT_SERVICE else f" --name {self.service}"
                raise RunError(
                    f"no service of yours is running; start one with `hilbench serve{named}`"
                ) from None
            peer = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        if _CREDENTIALS.unpack(peer)[1] != os.geteuid():
            raise RunError(f"another user holds the name of your service {self.service}")
        return endpoint


class Client:
    """Sends requests, one at a time, and raises the errors that come back."""

    def __init__(self, address: Address, program: str = "python", timeout_s: float = 10.0) -> None:
        self.address, self.timeout_s = address, timeout_s
        self.who = f"{program} ({_user()}@{socket.gethostname()}, pid {os.getpid()})"[:200]
        self._socket: zmq.Socket | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def status(self) -> Status:
        return msgspec.convert(self.call("status"), Status)

    def call(self, op: str, on_update: Callable[[Any], None] | None = None, **fields: Any) -> Any:
        """A request may take any time, so long as the service keeps saying that it is at work."""
        request = _encode({"op": op, "who": self.who, "updates": True, **fields})
        with self._lock:
            try:
                reply = self._exchange(request, on_update)
            except BaseException:
                self.close()  # so that a late reply is not taken for the next request's
                raise
        if "error" in reply:
            raise (InputError if reply["code"] == InputError.exit_code else RunError)(
                reply["error"]
            )
        return reply["result"]

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def _exchange(self, request: bytes, on_update: Callable[[Any], None] | None) -> dict[str, Any]:
        if self._socket and not self._socket.poll(0, zmq.POLLOUT):
            self.close()  # the service has ended since the last request
        dealer = self._socket = self._socket or self.address.connect()
        if dealer.poll(round(self.timeout_s * 1e3), zmq.POLLOUT):
            dealer.send(request, zmq.DONTWAIT)
            while dealer.poll(round(self.timeout_s * 1e3)):
                reply = msgspec.json.decode(dealer.recv())
                if "update" not in reply:
                    return reply
                if on_update and reply["update"] is not None:
                    on_update(reply["update"])
        keys = ", or the keys are not those it expects" if self.address.host else ""
        raise NoAnswer(
            f"the service {self.address.service} did not answer within {self.timeout_s:g} s; "
            f"it has ended{keys}"
        )


def _user() -> str:
    try:
        return getpass.getuser()
    except OSError:  # a container's user may have no name
        return str(os.getuid())


def _encode(request: dict[str, Any]) -> bytes:
    def plain(value: Any) -> Any:
        if not hasattr(value, "tolist"):  # NumPy's numbers and arrays
            raise InputError(f"{value!r} cannot go into a request; use numbers, text and lists")
        return value.tolist()

    encoded = msgspec.json.encode(request, enc_hook=plain)
    if len(encoded) > MAX_REQUEST_BYTES:
        raise InputError(f"the request is over the limit of {MAX_REQUEST_BYTES >> 20} MB")
    return encoded
