"""From values to frames on the wire: encode, protect, send what is due."""

import numpy as np

from hilbench.libc import now_ns
from hilbench.links.handshake import STEP
from hilbench.links.wires import flush, queue
from hilbench.loop import state as st
from hilbench.loop.faults import forget_released, frame_faults, hold_back
from hilbench.loop.journal import log_frame
from hilbench.loop.lockstep import announce
from hilbench.native import Record, i64, inner
from hilbench.signals.codec import Codec, changed, encode, mark_sent

_EVENT_PATIENCE_NS = 100_000_000  # how long an event-only frame may wait for a full queue
_LOCKSTEP_PATIENCE_NS = 5_000_000_000  # a pump counts it on the wall, where nothing is late


@inner
def _put(rig: Record, wires: Record, frame: Record, period_ns: int) -> None:
    """A frame that the link cannot take before the next of its kind is due gets dropped."""
    now = rig.run.bus_tick * rig.setup.period_ns
    patience_ns = (period_ns or _EVENT_PATIENCE_NS) - 1
    queue(wires, frame, now + (_LOCKSTEP_PATIENCE_NS if rig.setup.lockstep else patience_ns))
    log_frame(rig, frame, i64(st.OUTBOUND), i64(0))


@inner
def send_due(rig: Record, wires: Record, codec: Codec, values: np.ndarray) -> None:
    """Frame n of a message is due at offset + n * period. Of several overdue, one goes out."""
    run, frame, outbound = rig.run, rig.outgoing, i64(st.OUTBOUND)
    now, stepped = run.bus_tick * rig.setup.period_ns, False
    if run.delayed_count:
        for i in range(run.delayed_count):
            entry = rig.delayed[i]
            if entry.direction == st.OUTBOUND and entry.due_ns <= now:
                entry.direction, stepped = 0, True
                _put(rig, wires, entry.frame, codec.sent[entry.message].period_ns)
        forget_released(rig)
    if now >= run.next_due_ns:
        frame.stamp_ns = now_ns()
        run.next_due_ns = st.NEVER
        for i in range(len(codec.sent)):
            if now >= run.due_ns[i]:
                period = codec.sent[i].period_ns
                if period:
                    run.due_ns[i] += period
                    if run.due_ns[i] <= now:
                        run.due_ns[i] += ((now - run.due_ns[i]) // period + 1) * period
                if period or changed(codec, i, values):
                    lost, delay_ns, bits = frame_faults(rig, outbound, i)
                    encode(codec, i, values, frame, bits)
                    mark_sent(codec, i, frame.stamp_ns)
                    codec.sent[i].frames -= lost  # it counts those that reach the wire
                    if not (lost or hold_back(rig, frame, outbound, i, delay_ns)):
                        _put(rig, wires, frame, period)
                    stepped = True
            run.next_due_ns = min(run.next_due_ns, run.due_ns[i])
    if stepped and rig.setup.lockstep and rig.handshake.count:
        announce(rig, wires, i64(STEP))
    flush(wires, now)
