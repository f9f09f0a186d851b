"""The one table of triggers and actions that scripts, traffic, faults and requests all fill.

An action waits for its condition, then for its delay, and then moves one cell of the values.
"""

import math

import numpy as np

from hilbench.native import Record, i64, inner
from hilbench.world.meeting import meeting_speed
from hilbench.world.terms import FINISHED, HOLDS, STARTED, TERM, evaluate

MAX_ACTIONS, MAX_TERMS, MAX_POINTS = 1024, 12, 32768
_SOON = 1e-9  # rounding must not put an action off by a tick

FREE, STAGED, WAITING, DELAYED, RUNNING, DONE = range(6)
# MARK only takes time, PULSE puts the old value back, CANCEL ends the action `target`, END ends
# what the event `target` is moving, and WATCH never fires: it keeps `holds` for others to test.
MARK, LINEAR, SMOOTH, CUBIC, SINE, PULSE, PROFILE, MEET, CANCEL, STOP, END, WATCH = range(12)
BY_TIME, BY_RATE, BY_ACCEL, BY_DISTANCE = range(4)  # what a ramp's duration follows from
EDGES = ("level", "rising", "falling", "either")

ACTION = np.dtype(
    [
        *[(name, "i4") for name in ("state", "shape", "target", "along", "term_count")],
        *[(name, "i4") for name in ("base", "meet")],  # the terms at which its formulas begin
        *[(name, "i4") for name in ("point", "last_point", "reported", "event", "pace")],
        *[(name, "i4") for name in ("follows", "from_here", "steady")],
        *[(name, "i4") for name in ("edge", "holds", "first_flip", "flips")],
        *[(name, "f8") for name in ("delay", "value", "duration", "rate", "low", "high")],
        *[(name, "f8") for name in ("began", "before", "offset", "origin", "steady_m", "steady_s")],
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
    group, i = True, i64(0)
    while i < action.term_count:
        term = action.terms[i]
        if term.test >= STARTED:
            other = script.actions[term.source]
            reached = other.state >= (DONE if term.test == FINISHED else RUNNING)
            group &= (other.holds != 0 if term.test == HOLDS else reached) != (term.threshold != 0)
        else:
            value, i = evaluate(action, i, cells)
            term = action.terms[i]
            limit = term.threshold
            below, above = value < limit, value > limit
            equal = value == limit or (math.isnan(value) and math.isnan(limit))
            unequal = below or above or (math.isnan(limit) and not equal)
            group &= (below, below | equal, above, above | equal, equal, unequal)[term.test]
        if term.ends_group:
            if group:
                return True
            group = True
        i += 1
    return action.term_count == 0


@inner
def _watch(script: Record, action: Record, level: bool, now: float) -> None:
    """Its points are a queue of the times at which `holds` will flip."""
    is_first = action.state == WAITING  # which is no edge
    if is_first or not level:
        action.began = math.inf
    if level:
        action.began = min(action.began, now)
    level = now - action.began >= action.duration - _SOON
    flipped = not is_first and level != (action.before != 0.0)
    value = (level, flipped and level, flipped and not level, flipped)[action.edge]
    action.state, action.before = DELAYED, level
    room = action.last_point - action.point + 1
    if value != (action.value != 0.0):
        action.value = value
        if action.flips == room:  # chatter beyond the queue is lost; the level is not
            action.flips -= 1
        else:
            last = action.point + (action.first_flip + action.flips) % room
            script.point_x[last] = now + action.delay
            action.flips += 1
    if action.flips and now >= script.point_x[action.point + action.first_flip] - _SOON:
        action.holds, action.first_flip = 1 - action.holds, (action.first_flip + 1) % room
        action.flips -= 1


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
    elif action.shape == END:
        for i in range(script.live_count):
            other = script.actions[script.live[i]]
            if other.event == action.target and other.state == RUNNING:
                if other.shape == PULSE:
                    cells[other.target] = other.before
                other.state = DONE
    elif action.shape != MARK:
        action.before = cells[action.target]
        action.offset = evaluate(action, i64(action.base), cells)[0] if action.base >= 0 else 0.0
        action.origin = cells[action.along] if action.from_here else 0.0
        goal = action.value + action.offset
        if action.pace == BY_RATE:
            action.duration = abs(goal - action.before) / action.rate
        elif action.pace == BY_ACCEL:
            action.duration = math.sqrt(abs(goal - action.before) / action.rate)
        elif action.pace == BY_DISTANCE:
            action.duration = 2.0 * action.rate / max(abs(goal + action.before), 1e-9)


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
def _meet(action: Record, cells: np.ndarray, elapsed: float) -> tuple[float, bool]:
    """The speed to go at, and whether either has arrived."""
    own_m, last = evaluate(action, i64(action.meet), cells)
    other_m, last = evaluate(action, last + 1, cells)
    left_s = other_m / max(evaluate(action, last + 1, cells)[0], 1e-6)
    dt, action.origin = elapsed - action.origin, elapsed
    speed, final = cells[action.target], action.value + action.offset
    steady_m = 0.0
    if final > 0.0:
        steady_m = min(action.steady_m + action.steady_s * final, own_m)
        left_s -= steady_m / final
    if action.steady or left_s <= 0.0 or own_m <= 0.0:
        action.steady = 1
        return speed if math.isnan(final) else final, own_m <= 0.0 or other_m <= 0.0
    return meeting_speed(speed, own_m - steady_m, left_s, final, dt), False


@inner
def _move(script: Record, action: Record, cells: np.ndarray, elapsed: float) -> bool:
    """Write the action's cell. Returns whether it has finished."""
    if action.follows:
        action.offset = evaluate(action, i64(action.base), cells)[0]
    x = cells[action.along] - action.origin if action.along >= 0 else elapsed
    over = not x < action.duration - _SOON
    value = action.value + action.offset
    if action.shape == MEET:
        value, over = _meet(action, cells, elapsed)
    elif action.shape == PROFILE:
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
        share = x / action.duration
        if action.shape == SMOOTH:
            share = 0.5 - 0.5 * math.cos(math.pi * share)
        elif action.shape == CUBIC:
            share *= share * (3.0 - 2.0 * share)
        value = action.before + share * (value - action.before)
    if value < action.low:
        value = action.low
    elif value > action.high:
        value = action.high
    cells[action.target] = value
    return over and not action.follows


@inner
def play(script: Record, cells: np.ndarray, now: float) -> bool:
    """Advance every unfinished action to `now`. Returns whether any began or finished."""
    changed = False
    for i in range(script.live_count):
        slot = i64(script.live[i])
        action = script.actions[slot]
        moves = MARK < action.shape < CANCEL
        watches = action.shape == WATCH
        holds = (watches or action.state == WAITING) and _holds(script, action, cells)
        if watches:
            if action.target < 0 or script.actions[action.target].state == DONE:
                _watch(script, action, holds, now)
            continue
        if holds:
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
