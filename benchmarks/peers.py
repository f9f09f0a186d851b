"""What the loop is measured against: the same bench written plainly, and its bare system calls."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import can
import cantools
import numba
import numpy as np
import zmq
from can.interfaces.socketcan.socketcan import build_can_frame
from e2e.p11 import e2e_p11_protect
from numba import types

from hilbench.bench.config import Config
from hilbench.libc import now_ns
from hilbench.links import packets
from hilbench.loop.clock import first_deadline, wait_until
from hilbench.loop.priority import Priority
from hilbench.loop.schedule import first_due_ns
from hilbench.native import flat
from hilbench.plant.car import CAR, advance, build_car, place

LOOP_CORE, OTHER_CORE = max(os.sched_getaffinity(0)), min(os.sched_getaffinity(0))
_CALL = types.int64(types.int32, types.intp, types.int64, types.int32)
_send, _recv = (types.ExternalFunction(name, _CALL) for name in ("send", "recv"))
_DONTWAIT = int(socket.MSG_DONTWAIT)

Timings = tuple[np.ndarray, np.ndarray]  # lateness and work of each tick, in seconds
Peer = Callable[[Config, socket.socket, np.ndarray, np.ndarray], None]


@contextmanager
def reader(connection: socket.socket, core: int) -> Iterator[None]:
    """The cheapest possible ECU: a process that reads and forgets."""
    with subprocess.Popen(["cat"], stdin=connection, stdout=subprocess.DEVNULL) as process:
        os.sched_setaffinity(process.pid, {core})
        try:
            yield
        finally:
            process.kill()


def run_peer(peer: Peer, config: Config, seconds: float, core: int) -> Timings:
    """With the rights, the spin, the schedule and the kind of socket that the bench has."""
    late, work = np.zeros((2, round(seconds * 1e9 / config.period_ns)), np.int64)
    near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, packets.SEND_BUFFER_BYTES)
    priority = Priority(realtime=True, core=LOOP_CORE)
    with near, far, reader(far, core), ThreadPoolExecutor(1) as thread:
        peer(config, near, late[:2].copy(), work[:2].copy())  # compiles
        thread.submit(priority.raise_this_thread).result()
        thread.submit(peer, config, near, late, work).result()
    priority.close()
    return late * 1e-9, work * 1e-9


def _due(config: Config, ticks: int) -> list[list[int]]:
    """The messages that go out in each tick."""
    offsets = first_due_ns(config.mapping, config.period_ns, realtime=True) // config.period_ns
    due: list[list[int]] = [[] for _ in range(ticks)]
    for index, period in enumerate(config.mapping.codec.sent["period_ns"] // config.period_ns):
        for tick in range(offsets[index], ticks, period):
            due[tick].append(index)
    return due


@numba.njit(nogil=True)
def _calls(
    fd: int, period: int, spin: int, sizes: np.ndarray, late: np.ndarray, work: np.ndarray
) -> None:
    buffer, start = np.zeros(packets.MAX_BYTES, np.uint8), first_deadline(now_ns() + period)
    for tick in range(late.size):
        woke = wait_until(start + tick * period, spin)
        _recv(fd, buffer.ctypes.data, buffer.size, _DONTWAIT)
        if sizes[tick]:
            _send(fd, buffer.ctypes.data, min(sizes[tick], buffer.size), _DONTWAIT)
        late[tick], work[tick] = woke - start - tick * period, now_ns() - woke


def system_calls(config: Config, link: socket.socket, late: np.ndarray, work: np.ndarray) -> None:
    """One receive, and one send of as many bytes as the bench sends. Nothing else."""
    sizes = np.array([len(due) * packets.RECORD.size for due in _due(config, late.size)])
    _calls(link.fileno(), config.period_ns, config.timing(False).spin_ns, sizes, late, work)


@numba.njit
def _step(cars: np.ndarray) -> None:
    advance(cars[0], np.int64(1))


def plain_bench(config: Config, link: socket.socket, late: np.ndarray, work: np.ndarray) -> None:
    """The same numba plant, then cantools, python-can and a ZeroMQ message, in each tick."""
    database = cantools.database.load_file(config.dbc_paths()["link"])
    messages = [database.get_message_by_name(name) for name in config.mapping.sent_names]
    names = [[signal.name for signal in message.signals] for message in messages]
    cars = np.zeros(1, CAR)
    build_car(cars[0], config.vehicle, config.period_ns / 1e9)
    place(cars[0], 0.0, 0.0, 0.0, 0.0)
    motion, schedule = flat(cars[0]["motion"]), _due(config, late.size)
    period, spin = config.period_ns, config.timing(False).spin_ns
    first_deadline(0)  # loads it before the clock starts
    with zmq.Context() as context, context.socket(zmq.PUB) as telemetry:
        start = first_deadline(time.monotonic_ns() + period)
        for tick, due in enumerate(schedule):
            deadline = start + tick * period
            time.sleep(max(0, deadline - spin - time.monotonic_ns()) * 1e-9)
            while (woke := time.monotonic_ns()) < deadline:
                pass
            try:
                while link.recv(16, _DONTWAIT):
                    pass
            except BlockingIOError:
                pass
            _step(cars)
            values = motion.tolist()
            for index in due:
                message = messages[index]
                signals = dict(zip(names[index], values, strict=False))
                data = bytearray(message.encode(signals, strict=False))
                if "CRC" in signals:
                    e2e_p11_protect(data, message.frame_id)
                frame = can.Message(
                    arbitration_id=message.frame_id, data=data, is_extended_id=False
                )
                link.send(build_can_frame(frame))
            telemetry.send_json(values)
            late[tick], work[tick] = woke - deadline, time.monotonic_ns() - woke
