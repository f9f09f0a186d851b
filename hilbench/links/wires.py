"""What the loop calls to trade frames, compiled. Only `wait` blocks.

One thread at a time may call these.
"""

from hilbench.frames import BIT_RATE_SWITCH, FD
from hilbench.libc import CLOCK_MONOTONIC, clock_ns, memcpy
from hilbench.links.packets import BATCH
from hilbench.links.ports import FRAME_BYTES, read_serial, read_socket, write_serial, write_socket
from hilbench.links.records import (
    CAN,
    ENTRY,
    HUB,
    NEW,
    OPEN,
    PUMP,
    QUEUE,
    SERIAL,
    WIRES,
    buffers_at,
    entries_at,
    i64,
    line_at,
    polls_at,
    stream_at,
)
from hilbench.links.syscalls import READABLE, WRITABLE, poll
from hilbench.native import Record, address, compiled, inner, load, store

__all__ = ["NEVER", "WIRES", "flush", "queue", "receive", "wait"]

NEVER = 2**63 - 1  # as `expires_ns`: keep trying. As `now_ns`: give up whatever is left.

_ENTRY_BYTES = ENTRY.itemsize
_PUMP_LEAST_NS, _PUMP_MOST_NS = 5 * 10**6, 3600 * 10**9  # the time that a pump gets for a frame


@inner
def _adopt(link: Record) -> None:
    """Take over the ports that Python has opened."""
    line = line_at(link.line)
    for number in range(load(line, "port_count")):
        if load(line.ports[number], "state") == NEW:
            store(line.ports[number], "state", OPEN)
            line.open |= 1 << number
            link.up = 1


@inner
def _watch(wires: Record, link: Record, first: int) -> int:
    """List a link's ports for poll, from item `first` on. Returns the next free item."""
    line = line_at(link.line)
    ports = line.port_count
    for number in range(ports):
        item = polls_at(wires.polls).items[first + number]
        item.fd = line.ports[number].fd if line.open >> number & 1 else -1
        # A CAN socket looks writable while its interface's queue is full.
        waiting = line.stuck >> number & 1 and line.kind != CAN
        item.events = READABLE | (WRITABLE if waiting else 0)
    return first + ports


@compiled
def receive(wires: Record) -> int:
    """Fill `wires.inbox` with the data frames that have arrived, and return how many."""
    count = i64(0)
    wires.turn += 1  # who is read first, so that a flood on one port starves no other
    for i in range(wires.link_count):
        link = wires.links[(i + wires.turn) % wires.link_count]
        line = line_at(link.line)
        _adopt(link)
        ports = line.port_count
        crowded = ports > 2  # then one poll costs less than asking each
        if crowded:
            ports = _watch(wires, link, i64(0))
            poll(wires.polls, ports, 0)
        for j in range(ports):
            number = (j + wires.turn // wires.link_count) % ports
            if not line.open >> number & 1:
                continue
            if line.kind == SERIAL:
                count = read_serial(wires, link, number, count)
            elif not crowded or polls_at(wires.polls).items[number].revents:
                count = read_socket(wires, link, number, count)
    return count


@compiled
def queue(wires: Record, frame: Record, expires_ns: int) -> None:
    """Copy a frame for link `frame.link`, to be sent by `flush` before `expires_ns`."""
    link = wires.links[frame.link]
    line = line_at(link.line)
    if line.queued == QUEUE:
        link.dropped += 1
        return
    entry = entries_at(line.queue).items[line.queued]
    memcpy(address(entry.frame), address(frame), FRAME_BYTES)
    entry.frame.link = entry.frame.port = 0  # reserved, to the kernel
    entry.frame.flags &= FD | BIT_RATE_SWITCH if frame.flags & FD else 0
    entry.expires_ns, entry.origin = expires_ns, 0
    line.queued += 1


@inner
def _offer(link: Record, number: int, now_ns: int) -> bool:
    """Give a port its frames, in order. Returns whether it took them all."""
    line, bit = line_at(link.line), 1 << number
    entries, buffers = entries_at(line.queue).items, buffers_at(line.buffers)
    stamp_ns, index = clock_ns(CLOCK_MONOTONIC), 0
    while True:
        count = i64(0)
        while index < line.queued and count < BATCH:
            entry = entries[index]
            if entry.pending & bit and (index >= line.tried or now_ns < entry.expires_ns):
                frame = buffers.frames_out[count]
                memcpy(address(frame), address(entry.frame), FRAME_BYTES)
                if line.kind == PUMP:  # it is told the deadline
                    left_ns = min(entry.expires_ns - now_ns, _PUMP_MOST_NS)
                    frame.stamp_ns = stamp_ns + max(left_ns, _PUMP_LEAST_NS)
                elif not entry.origin:
                    frame.stamp_ns = stamp_ns
                buffers.picked[count] = index
                count += 1
            index += 1
        if line.kind == SERIAL:
            taken = write_serial(link, number, count)
            stream = stream_at(line.serial)
            unfinished = stream.rest_start < stream.rest_end
        else:
            taken, unfinished = write_socket(link, number, count) if count else 0, False
        for i in range(taken):
            entries[buffers.picked[i]].pending &= ~bit
        if taken < count or unfinished:
            return False
        if index == line.queued:
            return True


@inner
def _settle(link: Record, now_ns: int) -> None:
    """Count the entries that are sent or out of time, and keep the rest."""
    line = line_at(link.line)
    entries, kept = entries_at(line.queue).items, 0
    awaited = line.talkers if line.kind == HUB else 1  # a mere listener is not waited for
    # One peer that has stopped reading must not fill the queue that all share.
    oldest_kept = line.queued - QUEUE // 4 if line.kind == HUB else 0
    for index in range(line.queued):
        entry = entries[index]
        entry.pending &= awaited
        if entry.origin:
            link.overflow += entry.pending != 0
        elif not entry.pending and line.kind == PUMP:
            line.with_pump += 1
        elif not entry.pending:
            link.sent += 1
        elif now_ns >= entry.expires_ns or index < oldest_kept:
            link.dropped += 1
        else:
            if kept < index:
                memcpy(address(entries[kept]), address(entry), _ENTRY_BYTES)
            kept += 1
    line.queued = line.tried = kept
    line.stuck &= awaited


@compiled
def flush(wires: Record, now_ns: int) -> None:
    """Send what is queued, in order. Every frame gets one try, and more until it expires."""
    for i in range(wires.link_count):
        link = wires.links[i]
        line = line_at(link.line)
        if not line.queued and not line.stuck:
            continue
        _adopt(link)
        for index in range(line.tried, line.queued):
            entry = entries_at(line.queue).items[index]
            entry.pending = (line.open if line.kind == HUB else 1) & ~entry.origin
        line.stuck = 0
        for number in range(line.port_count):
            if line.open >> number & 1 and not _offer(link, number, now_ns):
                line.stuck |= 1 << number
        _settle(link, now_ns)


@compiled
def wait(wires: Record, timeout_ms: int) -> bool:
    """Block until `receive` or `flush` has something to do. False if the time ran out first.

    A peer that connects meanwhile is seen by the next call.
    """
    count, retry = i64(0), False
    for i in range(wires.link_count):
        link = wires.links[i]
        _adopt(link)
        count = _watch(wires, link, count)
        line = line_at(link.line)
        retry |= line.kind == CAN and line.stuck != 0
    return poll(wires.polls, count, min(timeout_ms, 1) if retry else timeout_ms) > 0 or retry


@compiled
def hand_over(line_address: int, number: int, fd: int) -> None:
    """Give the loop a descriptor, from any thread."""
    line = line_at(line_address)
    line.ports[number].fd = fd
    store(line.ports[number], "state", NEW)
    store(line, "port_count", max(line.port_count, number + 1))
