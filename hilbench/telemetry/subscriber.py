"""A client's end of the telemetry socket."""

from collections.abc import Iterator
from typing import Any

import msgspec
import zmq

from hilbench.errors import InputError
from hilbench.telemetry.publisher import check_endpoint

DEFAULT_TELEMETRY = "tcp://127.0.0.1:5556"
_MAX_MESSAGE_BYTES = 16 << 20


class Subscriber:
    """It may start before the bench, and finds a restarted one by itself."""

    def __init__(self, endpoint: str) -> None:
        check_endpoint(endpoint)
        self.endpoint = endpoint
        self._socket: zmq.Socket = zmq.Context.instance().socket(zmq.SUB)
        self._socket.linger, self._socket.maxmsgsize = 0, _MAX_MESSAGE_BYTES
        self._socket.tcp_keepalive = 1  # a rig that lost power never closed its connection
        self._socket.tcp_keepalive_idle = self._socket.tcp_keepalive_intvl = 2
        self._socket.subscribe("")
        try:
            self._socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise InputError(f"cannot connect to {endpoint}: {error.strerror}") from None

    def receive(self, wait_s: float = 0.0, most: int = 500) -> Iterator[tuple[str, dict[str, Any]]]:
        """The topic and body of what has arrived. Skips what is no telemetry."""
        if wait_s:
            self._socket.poll(round(wait_s * 1e3))
        for _ in range(most):
            try:
                topic, body = self._socket.recv_multipart(zmq.DONTWAIT)
                message = topic.decode(), msgspec.json.decode(body, type=dict)
            except zmq.Again:
                return
            except (ValueError, RecursionError):
                continue
            yield message

    def close(self) -> None:
        self._socket.close()
