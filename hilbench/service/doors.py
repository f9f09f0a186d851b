"""The service's sockets: one that only its own user can open, and if asked, one with CURVE."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import zmq
from zmq.auth.thread import ThreadAuthenticator

from hilbench.errors import InputError, RunError
from hilbench.telemetry.control import local_endpoint
from hilbench.telemetry.keys import key_pair, public_key
from hilbench.telemetry.publisher import bind

# Larger than any request, so that one of a plausible size gets an error instead of a hang-up.
_HANG_UP_BYTES = 128 << 20


class Remote(NamedTuple):
    """Control from other machines: where to listen, the secret key, and the clients' keys."""

    endpoint: str | None = None
    key: Path | None = None
    allowed: Sequence[Path] = ()


class _Allowed(frozenset[bytes]):
    def callback(self, domain: str, key: bytes) -> bool:
        return key in self


class Doors:
    def __init__(self, stack: ExitStack, name: str, remote: Remote) -> None:
        if any(remote) and not all(remote):
            raise InputError("control over TCP needs all of --listen, --key and --allow")
        self._context = zmq.Context()
        stack.callback(self._context.destroy)
        self.local = self._router()
        self.local.setsockopt(zmq.IPC_FILTER_UID, os.geteuid())
        try:
            bind(self.local, local_endpoint(name))
        except RunError:
            raise RunError(
                f"a service called {name} is running already; give this one a --name"
            ) from None
        self.sockets, self.endpoint = [self.local], None
        if remote.endpoint and remote.key:
            if not remote.endpoint.startswith("tcp://"):
                raise InputError(f"--listen {remote.endpoint}: write tcp://ADDRESS:PORT")
            router = self._router()
            router.curve_publickey, router.curve_secretkey = key_pair(remote.key)
            router.curve_server, router.zap_domain = True, b"control"
            allowed = _Allowed(map(public_key, remote.allowed))
            guard = ThreadAuthenticator(self._context)
            guard.start()
            stack.callback(guard.stop)
            stack.callback(router.close)  # first: without its guard, CURVE admits any key
            guard.configure_curve_callback("control", allowed)
            self.endpoint = bind(router, remote.endpoint)
            self.sockets.append(router)

    def _router(self) -> zmq.Socket:
        router = self._context.socket(zmq.ROUTER)
        router.maxmsgsize, router.rcvhwm, router.linger = _HANG_UP_BYTES, 4, 200
        router.sndhwm = 20_000  # a procedure's results may come faster than they are read
        return router
