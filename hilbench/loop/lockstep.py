"""The bench's side of the lockstep handshake. `links/handshake.py` defines its frames."""

from hilbench.frames import EXTENDED
from hilbench.links.handshake import DONE, JOIN, RESET
from hilbench.links.wires import queue
from hilbench.loop.state import MAX_PEERS, NEVER
from hilbench.native import Record, i64, inner

_STEP_BYTES_ECHOED = 2**56 - 1


@inner
def announce(rig: Record, wires: Record, can_id: int) -> None:
    """Queue a RESET or a STEP on every link."""
    shake, frame = rig.handshake, rig.outgoing
    if can_id == RESET:
        payload, shake.reset_due = shake.epoch, 0
    else:
        payload = shake.step_ns = rig.run.bus_tick * rig.setup.period_ns
        shake.pending = (1 << shake.count) - 1
    frame.can_id, frame.length, frame.flags = EXTENDED | can_id, 8, 0
    for byte in range(8):
        frame.data[byte] = (payload >> (8 * byte)) & 0xFF
    for link in range(wires.link_count):
        frame.link = link
        rig.run.handshakes_sent += 1
        queue(wires, frame, i64(NEVER))


@inner
def is_waiting(shake: Record) -> bool:
    return shake.pending != 0 or shake.count < shake.wanted


@inner
def screen(rig: Record, frame: Record) -> bool:
    """Act on a JOIN or DONE. Returns whether this is instead an ordinary frame of a joined peer."""
    shake = rig.handshake
    port = i64(frame.link) << 8 | i64(frame.port)
    joins = frame.can_id == EXTENDED | JOIN
    if not (joins or frame.can_id == EXTENDED | DONE):
        for i in range(shake.count):
            if shake.peers[i] >> 8 == port:
                return True
        shake.strays += 1
        return False
    rig.run.handshakes_received += 1
    if frame.length != 8:
        return False
    peer, step_ns = port << 8 | i64(frame.data[1 if joins else 7]), 0
    for byte in range(7):
        step_ns |= i64(frame.data[byte]) << (8 * byte)
    for i in range(shake.count):
        if shake.peers[i] == peer:
            if not joins and step_ns == shake.step_ns & _STEP_BYTES_ECHOED:
                shake.pending &= ~(1 << i)
            return False
    if joins and frame.data[0] == shake.epoch and shake.count < MAX_PEERS:
        shake.peers[shake.count] = peer
        shake.count += 1
        shake.late_joins += rig.run.bus_tick > 0
    return False
