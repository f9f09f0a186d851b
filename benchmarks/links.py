"""The delay that each link adds, and what the links cost a tick beyond their system calls.

The far end is a process that echoes. Ptys and vcan have no bit rate, so the delays are the
software's alone. SocketCAN is measured where this kernel has a vcan0.
"""

import os
import socket
import subprocess
import sys
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numba
import numpy as np
from numba import types

from benchmarks.table import Row, main
from hilbench.frames import FRAME
from hilbench.libc import now_ns, sleep_until
from hilbench.links import netdev, packets
from hilbench.links.config import LinkConfig
from hilbench.links.links import Links
from hilbench.links.syscalls import NO_WAIT, send, start_of
from hilbench.links.wires import NEVER, flush, queue, receive, wait
from hilbench.native import Record

ROUNDS = 2000
PERIOD_NS = 1_000_000

ECHO_BYTES = "import os\nwhile data := os.read(0, 9999): os.write(0, data[:80])"
ECHO_FRAMES = "import can\nwith can.Bus() as bus:\n for m in bus: bus.send(m)"

recv = types.ExternalFunction("recv", send.sig)


@numba.njit(nogil=True)
def _round_trips(wires: Record, frames: np.ndarray, times_ns: np.ndarray) -> None:
    for n in range(len(times_ns)):
        sleep_until(now_ns() + PERIOD_NS)
        start = now_ns()
        queue(wires, frames[0], np.int64(NEVER))
        flush(wires, np.int64(0))
        while not receive(wires):
            if not wait(wires, np.int64(2000)):
                return
        times_ns[n] = now_ns() - start


@numba.njit(nogil=True)
def _ticks(wires: Record, fd: int, frames: np.ndarray, times_ns: np.ndarray) -> None:
    """Alternates a tick of the links with one of a bare recv and send."""
    answer = frames.copy()
    for n in range(len(times_ns)):
        sleep_until(now_ns() + PERIOD_NS)
        start = now_ns()
        if n % 2:
            recv(fd, start_of(answer), answer.nbytes, NO_WAIT)
            send(fd, start_of(frames), frames.nbytes, NO_WAIT)
        else:
            receive(wires)
            for frame in frames:
                queue(wires, frame, np.int64(NEVER))
            flush(wires, np.int64(0))
        times_ns[n] = now_ns() - start


def _frames(count: int) -> np.ndarray:
    frames = np.zeros(count, FRAME)
    frames["can_id"], frames["length"] = 0x123, 8
    return frames


@contextmanager
def _far_end(script: str, fd: int | None = None, links: Links | None = None) -> Iterator[int]:
    environment = os.environ | (links.ecu_environment() if links else {})
    with subprocess.Popen([sys.executable, "-c", script], stdin=fd, env=environment) as process:
        try:
            yield process.pid
        finally:
            process.kill()


def _delay(name: str, config: LinkConfig, fd: int | None = None) -> list[Row]:
    with Links({"link": config}) as links, ExitStack() as stack:
        stack.enter_context(_far_end(ECHO_BYTES, fd) if fd else _far_end(ECHO_FRAMES, links=links))
        times_ns = np.zeros(ROUNDS)
        for _ in range(10):  # until the far end has started
            _round_trips(links.wires, _frames(1), times_ns[:1])
            if times_ns[0]:
                break
        while wait(links.wires, 100):
            receive(links.wires)
        _round_trips(links.wires, _frames(1), times_ns)
    if not times_ns.all():
        raise RuntimeError(f"{name}: the far end stopped answering")
    median, p99 = np.percentile(times_ns, [50, 99]) / 1e3
    return [
        Row(f"Round trip, {name}, median", median, "us"),
        Row(f"Round trip, {name}, p99", p99, "us"),
    ]


def _delay_on_pty(name: str, interface: str, **options: float) -> list[Row]:
    master, slave = os.openpty()
    tty.setraw(slave)
    try:
        config = LinkConfig(interface=interface, channel=os.ttyname(slave), options=options)
        return _delay(name, config, master)
    finally:
        os.close(master)
        os.close(slave)


def _tick_cost(config: LinkConfig) -> list[Row]:
    cores = sorted(os.sched_getaffinity(0))
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    times_ns = np.zeros(2 * ROUNDS)
    with ours, theirs, peer, Links({"link": config}) as links, ExitStack() as stack:
        peer.connect(packets.bus_address(config.channel))
        peer.recv(1)
        for end in (theirs, peer):
            os.sched_setaffinity(stack.enter_context(_far_end(ECHO_BYTES, end.fileno())), cores[:1])
        os.sched_setaffinity(0, cores[-1:])
        stack.callback(os.sched_setaffinity, 0, cores)
        _ticks(links.wires, ours.fileno(), _frames(4), times_ns)
    linked, bare = (float(np.median(times_ns[start::2])) / 1e3 for start in (0, 1))
    ratio = linked / bare
    return [
        Row("Links' share of a tick, 4 frames out and 1 in", linked, "us"),
        Row("The same over a bare recv and send", ratio, "x", "at most 1.3", ratio <= 1.3),
    ]


def measure() -> list[Row]:
    local = LinkConfig(channel=f"benchmark-{os.getpid()}")
    rows = _tick_cost(local) + _delay("local bus to python-can", local)
    rows += _delay_on_pty("serial on a pty", "uart")
    rows += _delay_on_pty("pumped slcan on a pty", "slcan", sleep_after_open=0)
    if "vcan0" in netdev.names():
        where = " (emulated)" if os.environ.get("WITH_VCAN_MODE") == "guest" else ""
        vcan = LinkConfig(interface="socketcan", channel="vcan0")
        rows += _delay(f"vcan to python-can{where}", vcan)
    return rows


if __name__ == "__main__":
    main(measure)
