"""Injected faults, as the tick applies them. A fault is on while its action runs."""

import math

import numpy as np

from hilbench.frames import FRAME
from hilbench.libc import memcpy
from hilbench.loop import state as st
from hilbench.native import Record, address, cells, i64, inner
from hilbench.quantities import CELLS
from hilbench.world.script import RUNNING, WAITING

_FRAME_BYTES = FRAME.itemsize


@inner
def _uniform(seed: int, tick: int, stream: int) -> float:
    """In (0, 1), from the arguments alone (SplitMix64), so a skipped frame changes no other."""
    z = np.uint64(seed * 0x2545F4914F6CDD1D + tick * 0x10001 + stream) * np.uint64(
        0x9E3779B97F4A7C15
    )
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (((z ^ (z >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2.0**52


@inner
def distort(rig: Record, plan: Record) -> None:
    """Fill `rig.sensed` with the values as faulty sensors give them. The true ones stay."""
    values, tick = rig.world.values, rig.run.tick - rig.run.scene_tick
    memcpy(rig.sensed.ctypes.data, address(values), 8 * CELLS)
    for i in range(plan.fault_count):
        fault = plan.faults[i]
        if fault.kind >= st.DROP:
            continue
        action, value = plan.script.actions[fault.action], rig.sensed[fault.target]
        # Not while it is staged: its history must begin at a tick that a replay knows.
        if fault.kind == st.LAG and WAITING <= action.state <= RUNNING:
            rig.history[i, fault.age % st.HISTORY] = value
            value = rig.history[i, max(fault.age - fault.amount, 0) % st.HISTORY]
            fault.age += 1
        if action.state != RUNNING:
            continue
        if fault.kind == st.NOISE:
            size = math.sqrt(-2.0 * math.log(_uniform(fault.seed, tick, i64(0))))
            angle = 2.0 * math.pi * _uniform(fault.seed, tick, i64(1))
            value += fault.value * size * math.cos(angle)
        elif fault.kind == st.BIAS:
            value += fault.value
        elif fault.kind == st.DRIFT:
            value += fault.value * (values.scene_time - action.began)
        elif fault.kind == st.STUCK:
            if fault.age == 0:
                fault.frozen = (
                    cells(values)[fault.target] if math.isnan(fault.value) else fault.value
                )
            value, fault.age = fault.frozen, 1
        rig.sensed[fault.target] = value


@inner
def frame_faults(rig: Record, direction: int, message: int) -> tuple[bool, int, int]:
    """Whether this frame is lost, its delay in ns, and the codec's fault bits for it."""
    plan, run = rig.plans[rig.current], rig.run
    lost, delay_ns, bits = False, 0, 0
    for i in range(plan.fault_count):
        fault = plan.faults[i]
        if (
            fault.kind >= st.DROP
            and fault.directions & direction
            and (fault.target < 0 or fault.target == message)
            and plan.script.actions[fault.action].state == RUNNING
        ):
            run.excused_ns = run.bus_tick * rig.setup.period_ns + rig.setup.longest_timeout_ns
            if fault.kind == st.DROP:
                draw = _uniform(fault.seed, run.tick - run.scene_tick, 4 * message + direction)
                lost |= draw < fault.value
            elif fault.kind == st.DELAY:
                delay_ns += fault.amount
            else:
                bits |= fault.amount
    return lost, delay_ns, bits


@inner
def hold_back(rig: Record, frame: Record, direction: int, message: int, delay_ns: int) -> bool:
    """Keep a frame for later, if it is delayed or would overtake one that is."""
    run = rig.run
    if delay_ns == 0 and run.delayed_count == 0:
        return False
    now = run.bus_tick * rig.setup.period_ns
    due = max(now + delay_ns, run.held_until_ns[direction - 1, message])
    if due <= now:
        return False
    if run.delayed_count == st.DELAYED_FRAMES:
        run.delay_overflow += 1
        return True
    entry = rig.delayed[run.delayed_count]
    memcpy(address(entry.frame), address(frame), _FRAME_BYTES)
    entry.due_ns, entry.direction, entry.message = due, direction, message
    run.held_until_ns[direction - 1, message] = due
    run.delayed_count += 1
    return True


@inner
def forget_released(rig: Record) -> None:
    """Close the gaps that released frames, marked by direction 0, have left."""
    kept = 0
    for i in range(rig.run.delayed_count):
        if rig.delayed[i].direction:
            rig.delayed[kept] = rig.delayed[i]
            kept += 1
    rig.run.delayed_count = kept
