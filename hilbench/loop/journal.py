"""What the loop writes down: a row per tick, events, frames, latencies and the digest."""

import math

import numpy as np

from hilbench.frames import FRAME
from hilbench.libc import memcpy
from hilbench.loop.state import BINS, EVENTS, LOGGED_FRAMES, ROWS, TICK, Happened
from hilbench.native import Record, address, cells, compiled, i64, inner, load, store
from hilbench.quantities import ACTOR, BY_NAME, TIMING, TRAFFIC_CELL
from hilbench.world.script import DONE, RUNNING

_FRAME_BYTES, _TICK_BYTES, _ACTOR_CELLS = FRAME.itemsize, TICK.itemsize, len(ACTOR)
_TIMING_CELL, _TIMING_CELLS = BY_NAME[TIMING[0].name].cell, len(TIMING)
_BIN_SHIFT, _FIRST_BIN = 46, 1023 << 6  # a float's exponent and top six mantissa bits
_MIX = np.uint64(0x9E3779B97F4A7C15)


@compiled
def peek(cursor: Record) -> tuple[int, int]:
    return load(cursor, "written"), load(cursor, "read")


@compiled
def advance_cursor(cursor: Record, written: int, read: int) -> None:
    """Python's side of a cursor: it adds to one of the two, and leaves the loop's alone."""
    if written:
        store(cursor, "written", cursor.written + written)
    if read:
        store(cursor, "read", cursor.read + read)


@inner
def has_room(rig: Record) -> bool:
    """Whether the rings can take another tick. Only lockstep waits for that."""
    return (
        rig.row_cursor.written - load(rig.row_cursor, "read") < ROWS - 1
        and rig.tick_cursor.written - load(rig.tick_cursor, "read") < ROWS - 1
        and rig.event_cursor.written - load(rig.event_cursor, "read") < EVENTS // 2
        and rig.frame_cursor.written - load(rig.frame_cursor, "read") < LOGGED_FRAMES // 2
    )


@inner
def note(rig: Record, what: Happened, subject: int, detail: int) -> None:
    event = rig.events[rig.event_cursor.written % EVENTS]
    event.tick, event.what, event.subject, event.detail = rig.run.tick, what.value, subject, detail
    store(rig.event_cursor, "written", rig.event_cursor.written + 1)


@inner
def note_actions(rig: Record, script: Record) -> None:
    """Tell of actions that began or ended, and take the ended ones off the live list."""
    kept = 0
    for i in range(script.live_count):
        row = i64(script.live[i])
        action = script.actions[row]
        if action.state >= RUNNING and action.reported < RUNNING:
            note(rig, Happened.BEGAN, row, rig.current)
        if action.state == DONE:
            note(rig, Happened.ENDED, row, rig.current)
        else:
            script.live[kept] = row
            kept += 1
        action.reported = action.state
    script.live_count = kept


@inner
def log_frame(rig: Record, frame: Record, direction: int, status: int) -> None:
    if rig.setup.log_frames:
        entry = rig.frames[rig.frame_cursor.written % LOGGED_FRAMES]
        memcpy(address(entry.frame), address(frame), _FRAME_BYTES)
        entry.bus_tick, entry.direction, entry.status = rig.run.bus_tick, direction, status
        store(rig.frame_cursor, "written", rig.frame_cursor.written + 1)


@inner
def log_tick(rig: Record) -> None:
    """With the frames and the requests, this is all that a replay needs."""
    if rig.setup.log_frames:
        run, now = rig.run, rig.now
        now.bus_tick, now.tick, now.catch_up = run.bus_tick, run.tick, run.catch_up
        now.response_s, now.digest = rig.world.values.response, run.digest
        memcpy(address(rig.ticks[rig.tick_cursor.written % ROWS]), address(now), _TICK_BYTES)
        store(rig.tick_cursor, "written", rig.tick_cursor.written + 1)


@inner
def count_latency(run: Record, which: int, ns: int) -> None:
    index = (np.float64(max(ns, 1)).view(np.int64) >> _BIN_SHIFT) - _FIRST_BIN
    run.histograms[which, min(index, BINS - 1)] += 1
    run.longest_ns[which] = max(run.longest_ns[which], ns)


@inner
def _mix(digest: np.uint64, value: float) -> np.uint64:
    mixed = (digest ^ np.float64(value).view(np.uint64)) * _MIX
    return mixed ^ (mixed >> np.uint64(29))


@inner
def extend_digest(rig: Record) -> bool:
    """Fold this tick's state into the digest. Returns whether that state is finite."""
    digest, total, values = rig.run.digest + _MIX, 0.0, rig.world.values
    for value in cells(rig.car.motion):
        digest = _mix(digest, value)
        total += value
    for i in range(rig.world.scene.actor_count):
        digest = _mix(_mix(digest, values.traffic[i].x), values.traffic[i].y)
    rig.run.digest = digest
    values.digest = digest & np.uint64(2**52 - 1)
    return math.isfinite(total)


@inner
def fill_row(rig: Record) -> None:
    """Cells of road users that the scene does not have are left as they were."""
    row = rig.rows[rig.row_cursor.written % ROWS]
    used = TRAFFIC_CELL + rig.world.scene.actor_count * _ACTOR_CELLS
    memcpy(row.ctypes.data, address(rig.world.values), 8 * used)


@inner
def publish_row(rig: Record) -> None:
    """The timing cells come last, so that filling the row counts as the tick's work."""
    row, values = rig.rows[rig.row_cursor.written % ROWS], cells(rig.world.values)
    for cell in range(_TIMING_CELL, _TIMING_CELL + _TIMING_CELLS):
        row[cell] = values[cell]
    store(rig.row_cursor, "written", rig.row_cursor.written + 1)
