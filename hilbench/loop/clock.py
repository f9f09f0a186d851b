"""The real-time clock, and the books on how well it was kept."""

from hilbench.libc import now_ns, sleep_until
from hilbench.loop import state as st
from hilbench.loop.journal import count_latency, note
from hilbench.loop.tape import cue_tick
from hilbench.native import Record, compiled, i64, inner

_PHASE_NS = 550_000  # at 1, 2, 4, 5 and 10 kHz, at least 50 us from a whole millisecond


@compiled
def first_deadline(earliest_ns: int) -> int:
    """Linux's timer interrupt comes on whole milliseconds. In step with it, ticks begin late."""
    return earliest_ns + (_PHASE_NS - earliest_ns) % 1_000_000


@compiled
def wait_until(deadline_ns: int, spin_ns: int) -> int:
    """Sleep to just short of the deadline and spin the rest, which hides the kernel's wake-up."""
    now = now_ns()
    while now < deadline_ns:
        if now < deadline_ns - spin_ns:
            sleep_until(deadline_ns - spin_ns)
        now = now_ns()
    return now


@inner
def await_tick(rig: Record) -> int:
    """Returns the lateness. After a stall, `catch_up` says how many more ticks are overdue."""
    if rig.setup.replay:
        return cue_tick(rig)
    run, period = rig.run, rig.setup.period_ns
    run.epoch_ns = run.epoch_ns or first_deadline(now_ns() - run.bus_tick * period)
    deadline = run.epoch_ns + run.bus_tick * period
    late = wait_until(deadline, rig.setup.spin_ns) - deadline
    if run.catch_up:
        run.catch_up -= 1
    else:
        run.catch_up = max(min(late // period, rig.control.end_tick - run.tick - 1), 0)
        run.stalled = 0
    return late


@inner
def book_timing(rig: Record, wires: Record, late: int, work: int) -> None:
    run, values, now = rig.run, rig.world.values, rig.now
    if not rig.setup.replay:
        now.late_ns, now.work_ns, now.lost_frames = late, work, 0
        for i in range(wires.link_count):
            now.lost_frames += wires.links[i].dropped + wires.links[i].overflow
    work, lost = now.work_ns, now.lost_frames + run.delay_overflow
    if run.released:
        count_latency(run, i64(st.WORK), work)
        if rig.setup.timed:
            count_latency(run, i64(st.LATENESS), late)
            run.missed += late + work > rig.setup.period_ns
            if late + work > rig.setup.stall_ns and not run.stalled:
                run.stalled = 1
                note(rig, st.Happened.STALLED, i64(0), late + work)
        run.degraded += run.stalled or (lost != run.lost_frames and run.bus_tick > 0)
    run.lost_frames = lost
    values.lateness, values.work = late * 1e-9, work * 1e-9
    values.missed, values.degraded, values.ecu_lost = run.missed, run.degraded, run.ecu_lost
