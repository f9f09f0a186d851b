"""The one table of triggers and actions that scripts, traffic, faults and requests all fill.

An action waits for its condition, then for its delay, and then moves one cell of the values.
"""

import math

import numpy as np

from hilbench.native import Record, i64, inner

MAX_ACTIONS, MAX_TERMS, MAX_POINTS = 1024, 12, 32768
_SOON = 1e-9  # rounding must not put an action off by a tick

FREE, STAGED, WAITING, DELAYED, RUNNING, DONE = range(6)
LESS, AT_MOST, MORE, AT_LEAST, EQUAL, UNEQUAL, STARTED, FINISHED = range(8)
# MARK only takes time, PULSE puts the old value back, CANCEL ends the action `target`.
MARK, LINEAR, SMOOTH, RATE, SINE, PULSE, PROFILE, CANCEL, STOP = range(9)

TERM = np.dtype(
    [
        ("source", "i4"),  # a cell, or for STARTED and FINISHED an action
        ("test", "i2"),
        ("ends_group", "i2"),  # terms of a group must all hold; any group fires the action
        ("threshold", "f8"),
    ],
    align=True,
)
ACTION = np.dtype(
    [
        *[(name, "i4") for name in ("state", "shape", "target", "base", "along", "term_count")],
        *[(name, "i4") for name in ("point", "last_point", "reported")],
        *[(name, "f8") for name in ("delay", "value", "duration", "rate", "low", "high")],
        *[(name, "f8") for name in ("began", "before", "offset")],
        ("terms", TERM, (MAX_TERMS,)),
    ],
    align=True,
)
SCRIPT = np.dtype(
    [
        ("live_count", "i8"),
        ("stopped", "i8"),
        ("live", "i4", (MAX_ACTIONS,)),  # unfinished actions, oldest first
        ("staged_count", "i8"),
        ("staged", "i4", (MAX_ACTIONS,)),  # written by Python, not yet seen by the loop
        ("actions", ACTION, (MAX_ACTIONS,)),
        ("point_x", "f8", (MAX_POINTS,)),
        ("point_y", "f8", (MAX_POINTS,)),
    ],
    align=True,
)


@inner
def admit_staged(script: Record) -> None:
    for i in range(script.staged_count):
        script.actions[script.staged[i]].state = WAITING
        script.live[script.live_count] = script.staged[i]
        script.live_count += 1
    script.staged_count = 0


@inner
def _holds(script: Record, action: Record, cells: np.ndarray) -> bool:
    """A comparison with "none" (NaN) is false, except `== off` and `!= off`."""
    group = True
    for i in range(action.term_count):
        term = action.terms[i]
        if term.test >= STARTED:
            reached = RUNNING if term.test == STARTED else DONE
            group &= script.actions[term.source].state >= reached
        else:
            value, limit = cells[term.source], term.threshold
            below, above = value < limit, value > limit
            equal = value == limit or (math.isnan(value) and math.isnan(limit))
            unequal = below or above or (math.isnan(limit) and not equal)
            group &= (below, below | equal, above, above | equal, equal, unequal)[term.test]
        if term.ends_group:
            if group:
                return True
            group = True
    return action.term_count == 0


@inner
def _begin(script: Record, action: Record, cells: np.ndarray) -> None:
    action.state = RUNNING
    if action.shape == STOP:
        script.stopped = 1
    elif action.shape == CANCEL:
        other = script.actions[action.target]
        if other.shape == PULSE and other.state == RUNNING:
            cells[other.target] = other.before
        if other.state < RUNNING:
            other.reported = RUNNING  # it never began, so only its end is told
        other.state = DONE
    elif action.shape != MARK:
        action.before = cells[action.target]
        action.offset = cells[action.base] if action.base >= 0 else 0.0
        if action.shape == RATE:
            action.duration = abs(action.value + action.offset - action.before) / action.rate


@inner
def _take_over(script: Record, slot: int) -> None:
    """The newest action on a cell wins, and ends any other that still moves it."""
    action = script.actions[slot]
    for i in range(script.live_count):
        other = script.actions[script.live[i]]
        moves = other.state == RUNNING and MARK < other.shape < CANCEL
        if moves and other.target == action.target and script.live[i] != slot:
            other.state = DONE
            if other.shape == PULSE and action.shape == PULSE:
                action.before = other.before


@inner
def _move(script: Record, action: Record, cells: np.ndarray, elapsed: float) -> bool:
    """Write the action's cell. Returns whether it has finished."""
    over = not elapsed < action.duration - _SOON
    value = action.value + action.offset
    if action.shape == PROFILE:
        x = cells[action.along] if action.along >= 0 else elapsed
        while action.point < action.last_point and x >= script.point_x[action.point + 1] - _SOON:
            action.point += 1
        i, over = action.point, action.point == action.last_point
        value = script.point_y[i] + action.offset
        if not over and x > script.point_x[i]:
            share = (x - script.point_x[i]) / (script.point_x[i + 1] - script.point_x[i])
            value += share * (script.point_y[i + 1] - script.point_y[i])
    elif action.shape == SINE:
        phase = 2 * math.pi * action.rate * min(elapsed, action.duration)
        value = action.before + action.value * math.sin(phase)
    elif action.shape == PULSE:
        value = action.before if over else value
    elif not over and not math.isnan(action.before):
        share = elapsed / action.duration
        if action.shape == SMOOTH:
            share = 0.5 - 0.5 * math.cos(math.pi * share)
        value = action.before + share * (value - action.before)
    if value < action.low:
        value = action.low
    elif value > action.high:
        value = action.high
    cells[action.target] = value
    return over


@inner
def play(script: Record, cells: np.ndarray, now: float) -> bool:
    """Advance every unfinished action to `now`. Returns whether any began or finished."""
    changed = False
    for i in range(script.live_count):
        slot = i64(script.live[i])
        action = script.actions[slot]
        moves = MARK < action.shape < CANCEL
        if action.state == WAITING and _holds(script, action, cells):
            action.state, action.began = DELAYED, now + action.delay
        if action.state == DELAYED and now >= action.began - _SOON:
            _begin(script, action, cells)
            if moves:
                _take_over(script, slot)
            changed = True
        if action.state == RUNNING:
            elapsed = max(now - action.began, 0.0)
            over = elapsed >= action.duration - _SOON
            if _move(script, action, cells, elapsed) if moves else over:
                action.state, changed = DONE, True
    return changed
