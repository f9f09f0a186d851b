"""Reading and writing one descriptor, compiled, for each kind of link. Nothing here blocks."""

from errno import EAGAIN, ECONNRESET, EINTR, ENOBUFS, ENOMEM

from hilbench.frames import BIT_RATE_SWITCH, ERROR, EXTENDED, FD, FRAME, ID_MASK, REMOTE
from hilbench.libc import CLOCK_MONOTONIC, CLOCK_REALTIME, clock_ns, memcpy
from hilbench.links import framing
from hilbench.links.packets import (
    BATCH,
    BUS_OFF,
    CONTROLLER,
    LOST_IN,
    LOST_OUT,
    NO_ACK,
    PROTOCOL,
    RESTARTED,
    SENT,
)
from hilbench.links.records import (
    CAN,
    CONTROL,
    ENDED,
    HUB,
    INBOX,
    PUMP,
    QUEUE,
    SLOTS,
    buffers_at,
    entries_at,
    i64,
    line_at,
    stream_at,
)
from hilbench.links.syscalls import (
    NO_WAIT,
    TRUNCATED,
    last_error,
    read,
    recvmmsg,
    send,
    sendmmsg,
    start_of,
    write,
)
from hilbench.native import Record, address, inner, store

FRAME_BYTES, _CONTROL_BYTES = FRAME.itemsize, CONTROL.itemsize
CLASSIC_MTU, FD_MTU = 16, 72
_ROUNDS = 8  # of reading one port in one call: a flood waits in the kernel, not in the tick
_STAMP_BYTES = 32  # the first control message; the kernel adds the second after a drop

# In an error frame's data, as in linux/can/error.h.
_RX_OVERFLOW, _RX_TROUBLE, _TX_TROUBLE = 0x01, 0x04 | 0x10, 0x08 | 0x20  # byte 1
_ACK_SLOT = 0x19  # byte 3


@inner
def _fail(link: Record, number: int, error: int) -> None:
    """After a failed call: unless the port was only full or empty, hand it back to Python."""
    if error in (EAGAIN, EINTR, ENOBUFS, ENOMEM):
        return
    line = line_at(link.line)
    line.open &= ~(1 << number)
    line.talkers &= line.open
    if line.kind != HUB:
        link.dropped += line.with_pump
        line.cause, line.with_pump = error, 0
        link.downs += link.up
        link.up = 0
    store(line.ports[number], "state", ENDED)


@inner
def _count_error(link: Record, frame: Record) -> None:
    line, kind = line_at(link.line), i64(frame.can_id)
    if line.kind == PUMP and kind & (SENT | LOST_OUT):
        line.with_pump -= frame.stamp_ns
        link.sent += frame.stamp_ns if kind & SENT else 0
        link.dropped += 0 if kind & SENT else frame.stamp_ns
        return
    if line.kind == PUMP and kind & LOST_IN:
        link.overflow += frame.stamp_ns
        return
    link.error_frames += 1
    if line.kind == HUB:  # no controller is behind it
        return
    status = i64(frame.data[1]) if kind & CONTROLLER else 0
    link.overflow += status & _RX_OVERFLOW
    if kind & NO_ACK or (kind & PROTOCOL and frame.data[3] == _ACK_SLOT):
        line.no_acks += 1
    elif kind & PROTOCOL or status & _RX_TROUBLE:
        line.bit_errors += 1
    elif status & _TX_TROUBLE:
        line.no_acks += 1
    if kind & BUS_OFF:
        line.cause = -1
        line.bus_offs += 1
        link.downs += link.up
        link.up = 0
    elif kind & RESTARTED:
        link.up = 1


@inner
def _admit(link: Record, number: int, frame: Record, slot: Record) -> int:
    """Check a frame from a socket, and forward it. Returns 1 if it went into `slot`."""
    line, can_id = line_at(link.line), i64(frame.can_id)
    if can_id & ERROR:
        _count_error(link, frame)
        return 0
    frame.flags &= FD | BIT_RATE_SWITCH if frame.flags & FD else 0
    too_long = frame.length > (64 if frame.flags else 8)
    if too_long or (not can_id & EXTENDED and can_id & ID_MASK > 0x7FF):
        link.garbled += 1
        return 0
    bit = 1 << number
    link.up = 1  # some drivers announce no restart after bus-off
    line.talkers |= bit
    if line.open != bit and line.queued < QUEUE // 2:  # the other half is the bench's
        entry = entries_at(line.queue).items[line.queued]
        memcpy(address(entry.frame), address(frame), FRAME_BYTES)
        entry.expires_ns, entry.origin = 0, bit
        line.queued += 1
    elif line.talkers != bit:
        link.overflow += 1
    if can_id & REMOTE:
        return 0
    memcpy(address(slot), address(frame), FRAME_BYTES)
    slot.link, slot.port = line.index, number
    link.received += 1
    return 1


@inner
def read_socket(wires: Record, link: Record, number: int, count: int) -> int:
    """Add what a CAN or Unix socket holds to the inbox of `count` frames. Returns the new count."""
    line = line_at(link.line)
    buffers, fd = buffers_at(line.buffers), line.ports[number].fd
    for _ in range(_ROUNDS):
        slots = min(SLOTS, (INBOX - count) // BATCH)
        if slots == 0:
            break
        got = i64(recvmmsg(fd, start_of(buffers.headers_in), slots, NO_WAIT, 0))
        if got < 0 and last_error() == ECONNRESET:
            continue  # the peer left frames unread; those that it sent can still be read
        if got < 0:
            _fail(link, number, last_error())
            break
        now = clock_ns(CLOCK_MONOTONIC)
        for slot in range(got):
            header, first = buffers.headers_in[slot], slot * BATCH
            frames = header.length // FRAME_BYTES
            if line.kind == CAN:
                frames, frame, control = 1, buffers.frames_in[first], buffers.controls[slot]
                frame.flags = frame.flags | FD if header.length == FD_MTU else 0
                age = clock_ns(CLOCK_REALTIME) - control.seconds * 10**9 - control.nanoseconds
                frame.stamp_ns = clock_ns(CLOCK_MONOTONIC) - age
                if header.control_bytes > _STAMP_BYTES:
                    link.overflow += (control.drops - line.kernel_drops) & 0xFFFF_FFFF
                    line.kernel_drops = control.drops
                header.control_bytes = _CONTROL_BYTES
            elif header.length == 0:
                _fail(link, number, header.length)
                return count
            elif header.length != frames * FRAME_BYTES or header.flags & TRUNCATED:
                link.garbled += 1
                continue
            for index in range(first, first + frames):
                frame = buffers.frames_in[index]
                frame.stamp_ns = max(0, min(frame.stamp_ns, now))
                count += _admit(link, number, frame, wires.inbox[count])
        if got < slots:
            break
    return count


@inner
def read_serial(wires: Record, link: Record, number: int, count: int) -> int:
    """`read_socket`, for a byte stream."""
    line = line_at(link.line)
    stream = stream_at(line.serial)
    room = min(len(stream.bytes_in), (INBOX - count - 2) * framing.SHORTEST)
    if room <= 0:
        return count
    got = read(line.ports[number].fd, start_of(stream.bytes_in), room)
    if got <= 0:
        _fail(link, number, last_error() if got else got)
    now = clock_ns(CLOCK_MONOTONIC)
    for i in range(got):
        frame = wires.inbox[count]
        outcome = framing.parse(stream, i64(stream.bytes_in[i]), frame)
        link.garbled += outcome == framing.GARBLED
        if outcome == framing.FRAME_READY:
            frame.link, frame.port, frame.stamp_ns = line.index, number, now
            link.received += 1
            count += 1
    return count


@inner
def write_socket(link: Record, number: int, count: int) -> int:
    """Send the first `count` of `frames_out`. Returns how many the port took."""
    line = line_at(link.line)
    buffers, fd = buffers_at(line.buffers), line.ports[number].fd
    if line.kind == CAN:
        for i in range(count):
            buffers.vectors_out[i].length = FD_MTU if buffers.frames_out[i].flags else CLASSIC_MTU
        taken = i64(sendmmsg(fd, start_of(buffers.headers_out), count, NO_WAIT))
    else:
        taken = send(fd, start_of(buffers.frames_out), count * FRAME_BYTES, NO_WAIT) // FRAME_BYTES
    # The end of a Unix socket is left for reading to find, after the peer's last frames.
    if taken < 0 and line.kind == CAN:
        _fail(link, number, last_error())
    elif taken < 0 and last_error() != EAGAIN:
        line.talkers &= ~(1 << number)
    return max(taken, 0)


@inner
def write_serial(link: Record, number: int, count: int) -> int:
    """`write_socket`, for a byte stream. A frame once begun is finished by a later call."""
    line = line_at(link.line)
    stream, fd = stream_at(line.serial), line.ports[number].fd
    rest = stream.rest_end - stream.rest_start
    if rest > 0:
        written = write(fd, start_of(stream.bytes_out) + stream.rest_start, rest)
        stream.rest_start += max(written, 0)
        if written < rest:
            return 0
    end = i64(0)
    for i in range(count):
        end = stream.ends[i] = framing.encode(buffers_at(line.buffers).frames_out[i], stream, end)
    written = write(fd, start_of(stream.bytes_out), end) if count else 0
    if written < 0:
        _fail(link, number, last_error())
    if written <= 0:
        return 0
    taken = 1
    while stream.ends[taken - 1] < written:
        taken += 1
    stream.rest_start, stream.rest_end = written, stream.ends[taken - 1]
    return taken
