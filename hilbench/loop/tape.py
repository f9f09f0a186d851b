"""In a replay, a recording's inputs stand in for the clock and the wires."""

from hilbench.frames import FRAME
from hilbench.libc import memcpy
from hilbench.links.records import INBOX
from hilbench.loop.state import TICK
from hilbench.native import Record, address, i64, inner

_FRAME_BYTES, _TICK_BYTES = FRAME.itemsize, TICK.itemsize


@inner
def cue_tick(rig: Record) -> int:
    """`await_tick`, without the wait."""
    run, now = rig.run, rig.now
    memcpy(address(now), address(rig.tape.ticks[run.bus_tick - rig.tape.first_tick]), _TICK_BYTES)
    if not run.catch_up:
        run.stalled = 0
    run.catch_up, rig.world.values.response = now.catch_up, now.response_s
    return now.late_ns


@inner
def is_cued(rig: Record) -> bool:
    """Whether the tape holds another frame for this tick."""
    tape = rig.tape
    return tape.next < tape.count and tape.frames[tape.next].bus_tick <= rig.run.bus_tick


@inner
def cue_frames(rig: Record, wires: Record) -> int:
    """`receive`, from the tape."""
    count = i64(0)
    while count < INBOX and is_cued(rig):
        frame = rig.tape.frames[rig.tape.next].frame
        memcpy(address(wires.inbox[count]), address(frame), _FRAME_BYTES)
        rig.tape.next += 1
        count += 1
    return count
