"""From received frames to commands: check, decode, time out."""

from hilbench.libc import now_ns
from hilbench.links.wires import flush, receive, wait
from hilbench.loop import state as st
from hilbench.loop.faults import frame_faults, hold_back
from hilbench.loop.journal import count_latency, log_frame, note
from hilbench.loop.lockstep import is_waiting, screen
from hilbench.loop.state import Happened, Outcome
from hilbench.loop.tape import cue_frames, is_cued
from hilbench.native import Record, cells, i64, inner, load
from hilbench.signals.codec import ACCEPTED, Codec, decode, expire, find, is_intact, is_own

_POLL_MS = 20  # how often a wait looks for a halt
_BACKLOG_READS = 64  # the most that the first tick spends on emptying the links


@inner
def _is_live(rig: Record) -> bool:
    return not (rig.setup.lockstep or rig.setup.replay)


@inner
def _take(rig: Record, codec: Codec, message: int, frame: Record) -> int:
    """Decode a frame into the commands, and tell of anything unusual."""
    received, values = codec.received[message], rig.world.values
    was_timed_out = received.timed_out
    # What arrived during a stall is as new as the last overdue tick, or the ECU would be blamed.
    arrived_ns = (rig.run.bus_tick + rig.run.catch_up) * rig.setup.period_ns
    status = decode(codec, message, frame, arrived_ns, cells(values))
    if status != ACCEPTED:
        rig.run.rejected += 1
        count = (
            received.bad_length + received.bad_checksum + received.bad_counter + received.bad_value
        )
        if count & (count - 1) == 0:  # the 1st, 2nd, 4th...: a flood must not fill the ring
            note(rig, Happened.REJECTED, message, i64(status))
    elif was_timed_out:
        note(rig, Happened.RECOVERED, message, i64(0))
    if status == ACCEPTED and received.response_ns >= 0 and _is_live(rig):
        values.response = received.response_ns * 1e-9
        if rig.run.released:
            count_latency(rig.run, i64(st.RESPONSE), received.response_ns)
    return status


@inner
def gather(rig: Record, wires: Record, codec: Codec) -> Outcome:
    """Take what has arrived. In lockstep, wait until every peer has answered the last STEP."""
    run, inbound = rig.run, i64(st.INBOUND)
    now = run.bus_tick * rig.setup.period_ns
    for i in range(run.delayed_count):
        entry = rig.delayed[i]
        if entry.direction == st.INBOUND and entry.due_ns <= now:
            entry.direction = 0
            entry.frame.stamp_ns = now_ns()
            _take(rig, codec, entry.message, entry.frame)
    give_up_ns = 0
    backlog = _BACKLOG_READS if _is_live(rig) and run.bus_tick == 0 else 0
    while not rig.setup.lockstep or is_waiting(rig.handshake):
        if rig.setup.lockstep:
            wait(wires, i64(_POLL_MS))  # which also ends when a full queue has room again
            flush(wires, now)
        count = cue_frames(rig, wires) if rig.setup.replay else receive(wires)
        for i in range(count):
            frame = wires.inbox[i]
            message, status = i64(find(codec, frame)), st.UNMAPPED
            if message < 0 and is_own(codec, frame):
                run.conflict_id = frame.can_id
                return Outcome.CONFLICT
            if rig.setup.lockstep and not screen(rig, frame):
                continue
            if message >= 0:
                if backlog and codec.received[message].cyclic:
                    continue  # from before this run: neither a command nor a sign of life
                lost, delay_ns, _ = frame_faults(rig, inbound, message)
                if lost or hold_back(rig, frame, inbound, message, delay_ns):
                    intact = is_intact(codec, message, frame)
                    status = st.WITHHELD if intact else st.WITHHELD_BROKEN
                else:
                    status = _take(rig, codec, message, frame)
            log_frame(rig, frame, inbound, i64(status))
        backlog = backlog - 1 if backlog and count else 0
        if backlog or is_cued(rig):
            continue
        if not rig.setup.lockstep or not is_waiting(rig.handshake):
            break
        if load(rig.control, "halt"):
            return Outcome.HALTED
        give_up_ns = give_up_ns or now_ns() + rig.setup.patience_ns
        if now_ns() > give_up_ns:
            return Outcome.SILENT
    return Outcome.RUNNING


@inner
def supervise(rig: Record, wires: Record, codec: Codec) -> None:
    """Put the commands of silent messages and dead links to neutral, and count a lost ECU."""
    run, values = rig.run, rig.world.values
    now = run.bus_tick * rig.setup.period_ns
    if not rig.setup.replay:
        rig.now.links_up = rig.now.link_downs = 0
        for i in range(wires.link_count):
            rig.now.links_up |= wires.links[i].up << i
            rig.now.link_downs += wires.links[i].downs
    link_down, downs = rig.now.links_up != (1 << wires.link_count) - 1, rig.now.link_downs
    silent, unheard = False, 0
    for i in range(len(codec.received)):
        received = codec.received[i]
        link = 1 << i64(received.link)
        if not rig.now.links_up & link and received.accepted and not received.timed_out:
            received.deadline_ns = -1  # even if it has no time-out
        if expire(codec, i, now, cells(values)) and received.cyclic:
            note(rig, Happened.TIMED_OUT, i, i64(0))
        if received.cyclic:
            silent |= received.timed_out  # one is enough: a dead task asks for nothing wrong
            unheard += received.last_ns < 0
    run.heard = unheard == 0
    # An ECU may fall silent when the scenario cuts its frames or its ignition, until it is back.
    if not values.ignition or (silent and run.excused_ns >= now > 0):
        run.excused_ns = now + rig.setup.longest_timeout_ns
    went_down = downs != run.link_downs and run.bus_tick > 0  # the links count across restarts
    if link_down or went_down or (silent and run.excused_ns < now):
        run.ecu_lost += run.released
    run.link_downs = downs
