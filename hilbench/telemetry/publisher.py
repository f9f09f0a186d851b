"""Publishes a run over ZeroMQ: a topic, then JSON with that topic's own sequence number."""

import errno
import math
import os
import socket as sockets
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import zmq

from hilbench.errors import InputError, RunError
from hilbench.quantities import ACTOR, BOOKS, BY_NAME, QUANTITIES
from hilbench.results import Batch, Summary

SCHEMA = 1
_SAMPLES_PER_MESSAGE, _QUEUED_MESSAGES = 20, 500  # so a stalled subscriber holds under 20 MB
_LATENCY_EVERY_S, _RUN_EVERY_S = 0.25, 1.0
_STATE = {q.name: q for q in QUANTITIES if q.role in ("state", "setting", "command", "timing")}
_BOOKS = {"time": BY_NAME["time"]} | {line.name: BY_NAME[f"books.{line.name}"] for line in BOOKS}
_LATENCY_KEYS = (
    *("sim_s", "ticks", "missed", "timing", "invalid", "lateness_us", "work_us", "response_us"),
    *("frames", "sent", "received"),
)


def check_endpoint(endpoint: str) -> None:
    scheme, _, place = endpoint.partition("://")
    port = place.rpartition(":")[2]
    if not (scheme == "ipc" and place) and not (
        scheme == "tcp" and (port == "*" or (port.isdecimal() and int(port) < 65536))
    ):
        raise InputError(f"{endpoint!r} is no endpoint; write tcp://127.0.0.1:5556 or ipc://PATH")
    if scheme == "tcp" and place.startswith("["):  # without ZMQ_IPV6, it would never connect
        raise InputError(f"{endpoint}: IPv6 is not supported; use an IPv4 address")


def bind(socket: zmq.Socket, endpoint: str) -> str:
    """Returns the endpoint with any wildcard port filled in."""
    check_endpoint(endpoint)
    try:
        if endpoint.startswith("ipc://") and not endpoint.startswith("ipc://@"):
            _require_vacant(Path(endpoint.removeprefix("ipc://")))
        socket.bind(endpoint)
    except zmq.ZMQError as error:
        if error.errno == zmq.EADDRINUSE:
            raise RunError(f"{endpoint} is in use, perhaps by another bench") from None
        if error.errno in (errno.ENODEV, errno.EADDRNOTAVAIL):  # binding looks up no host name
            raise InputError(
                f"cannot listen on {endpoint}: write one of this machine's addresses in numbers, "
                "or 0.0.0.0 for all of them"
            ) from None
        raise InputError(f"cannot listen on {endpoint}: {error.strerror}") from None
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def _require_vacant(path: Path) -> None:
    """ZeroMQ deletes whatever has the path: a user's file, or another bench's socket."""
    if not os.path.lexists(path):
        return
    if not path.is_socket():
        raise InputError(f"cannot listen on ipc://{path}: a file has that name")
    with sockets.socket(sockets.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(str(path)) != errno.ECONNREFUSED:
            raise zmq.ZMQError(zmq.EADDRINUSE)


class Publisher:
    """A sink of batches. It never blocks: what a subscriber cannot take, that subscriber loses."""

    def __init__(
        self,
        endpoint: str,
        every: int,
        summary: Callable[[], Summary],
        signals: np.ndarray | None = None,
    ) -> None:
        """`signals` is the array in which the codec keeps the newest value of each it receives."""
        self._every, self._summary, self._signals = every, summary, signals
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PUB)
        self._socket.sndhwm, self._socket.linger = _QUEUED_MESSAGES, 100
        try:
            self.endpoint = bind(self._socket, endpoint)
        except BaseException:
            self._context.destroy(0)
            raise
        self._sequence: Counter[str] = Counter()
        self._due = {"run": 0.0, "latency": 0.0}
        self._about: dict[str, Any] = {}
        self._state = _STATE

    def describe(self, about: dict[str, Any]) -> None:
        """Set what `run` repeats. `about["traffic"]` lists the road users, each with a name."""
        self._state = _STATE | {
            f"{actor['name']}.{field.name}": BY_NAME[f"traffic.{index}.{field.name}"]
            for index, actor in enumerate(about["traffic"])
            for field in ACTOR
        }
        units = {name: quantity.unit for name, quantity in (self._state | _BOOKS).items()}
        self._about = {"schema": SCHEMA, **about, "units": units}
        self._due["run"] = 0.0

    def __call__(self, batch: Batch) -> None:
        if self._about and self._is_due("run", _RUN_EVERY_S):
            self.send("run", self._about)
        rows = batch.rows[batch.rows[:, BY_NAME["tick"].cell] % self._every == self._every - 1]
        if len(rows) and self._signals is not None:
            time_s = float(batch.rows[-1, BY_NAME["time"].cell])
            self.send("signals", {"time": time_s, "values": self._signals.tolist()})
        for start in range(0, len(rows), _SAMPLES_PER_MESSAGE):
            part = rows[start : start + _SAMPLES_PER_MESSAGE]
            for topic, quantities in (("state", self._state), ("books", _BOOKS)):
                columns = np.take(part, [q.cell for q in quantities.values()], axis=1).T.tolist()
                self.send(topic, dict(zip(quantities, columns, strict=True)))
        for event in batch.events:
            self.send("event", msgspec.structs.asdict(event))
        if self._is_due("latency", _LATENCY_EVERY_S):
            self._send_latency()

    def send(self, topic: str, body: dict[str, Any]) -> None:
        payload = msgspec.json.encode({"seq": self._sequence[topic], **body})
        self._socket.send_multipart([topic.encode(), payload], zmq.DONTWAIT)
        self._sequence[topic] += 1

    def close(self) -> None:
        self._send_latency()
        self._socket.close()
        self._context.term()

    def _send_latency(self) -> None:
        summary = self._summary()
        self.send("latency", {key: getattr(summary, key) for key in _LATENCY_KEYS})

    def _is_due(self, topic: str, interval: float) -> bool:
        now = time.monotonic()
        due = now >= self._due[topic]
        self._due[topic] = now + interval if due else self._due[topic]
        return due


def ticks_per_sample(period_ns: int, rate_hz: float) -> int:
    return max(1, math.floor(1e9 / period_ns / rate_hz + 0.5))
