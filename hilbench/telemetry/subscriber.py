"""A client's end of the telemetry socket."""

from collections.abc import Iterator
from typing import Any

import msgspec
import zmq

from hilbench.errors import InputError
from hilbench.telemetry.publisher import check_endpoint

DEFAULT_TELEMETRY = "tcp://127.0.0.1:5556"
_OPTIONS = {
    zmq.LINGER: 0,
    zmq.MAXMSGSIZE: 16 << 20,
    zmq.TCP_KEEPALIVE: 1,  # a rig that lost power never closed its connection
    zmq.TCP_KEEPALIVE_IDLE: 2,
    zmq.TCP_KEEPALIVE_INTVL: 2,
}


class Subscriber:
    """It may start before the bench, and finds a restarted one by itself."""

    def __init__(self, endpoint: str) -> None:
        check_endpoint(endpoint)
        self.endpoint = endpoint
        self._socket: zmq.Socket = zmq.Context.instance().socket(zmq.SUB)
        for option, value in _OPTIONS.items():
            self._socket.setsockopt(option, value)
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
            except ValueError, RecursionError:
                continue
            yield message

    def close(self) -> None:
        self._socket.close()
