"""Fills the script table from events."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hilbench.errors import InputError, located, suggest
from hilbench.native import Record
from hilbench.quantities import BY_NAME
from hilbench.world import script as sc
from hilbench.world import terms as tm
from hilbench.world.names import Comparison, Name, Names
from hilbench.world.scenario import Event, Trigger

Condition = list[list[Comparison]]

_FLIPS = 256  # that a delayed watch can have on their way
# Each ramp's shape, and the peaks of its first and second derivative over a unit step.
_RAMPS: dict[bool | str, tuple[int, float, float]] = {
    False: (sc.LINEAR, 1.0, math.inf),
    True: (sc.SMOOTH, math.pi / 2, math.pi**2 / 2),
    "cubic": (sc.CUBIC, 1.5, 6.0),
}
_NEEDS = (
    ("accel", "smooth"),
    ("follow", "relative_to"),
    ("from_here", "along"),
    ("held_s", "watch"),
    ("watch", "when"),
    ("watch", "name"),
)


class Label(NamedTuple):
    """What to tell the user when an action begins and ends."""

    kind: str
    begins: str
    ends: str = ""


class Program:
    """Writes actions into free rows of a script. The loop sees them once it admits them.

    An event is a MARK that carries its trigger, an action for each value that starts with the
    mark, and a last MARK that finishes when they all have.
    """

    def __init__(self, script: Record, names: Names) -> None:
        self.script, self.names = script, names
        self.labels: dict[int, Label] = {}
        self.named: dict[str, int] = {}  # an event's name to its last mark
        self.kept: set[int] = set()  # rows that others refer to, which are never reused
        self._first: dict[str, int] = {}  # and to its first
        self._open: list[tuple[int, int, str]] = []  # row, term (-1: the target), event named
        self._next = self._points = 0

    def add_events(self, events: Sequence[Event], key: str = "event") -> None:
        for index, event in enumerate(events):
            with located(f"{key}.{index}"):
                self._add_event(event)
        with located(key):
            self._link()

    def add_event(self, event: Event, announce: bool = True) -> int:
        """Returns the row that is DONE once the event has finished."""
        last = self._add_event(event, announce)
        self._link()
        return last

    def _add_event(self, event: Event, announce: bool = True) -> int:
        settings = dict(flatten(event.set))
        _check_shape(event)
        if event.watch:
            return self._add_watch(event)
        first = self._add_trigger(event, sc.STOP if event.stop else sc.MARK)
        for other in event.end:
            self._open.append((self._add(started(first), shape=sc.END), -1, other))
        if announce and not event.name.startswith("_"):
            changes = ", ".join(f"{key} = {_shown(value)}" for key, value in settings.items())
            self.labels[first] = Label("scene", event.name or changes or event.when or "stop")
        rows = []
        for key, value in settings.items():
            with located(f"set.{key}"):
                name = self.names.settable(key)
                owner = first if event.name else -1  # only then is its row never reused
                rows.append(self.add_move(name, value, event, started(first), owner))
        last = first
        for row in rows if event.name else ():
            last = self._add([[*finished(last)[0], *finished(row)[0]]])
        self.name(event.name, last, first)
        return last

    def _add_watch(self, event: Event) -> int:
        first, end = self._take_points(_FLIPS if event.delay_s else 1)
        with located("when"):
            row = self._add(
                self.names.condition(event.when),
                shape=sc.WATCH,
                target=self._earlier(event.after) if event.after else -1,
                edge=sc.EDGES.index(event.watch),
                duration=event.held_s,
                delay=event.delay_s,
                point=first,
                last_point=end - 1,
            )
        self.name(event.name, row)
        return row

    def _earlier(self, name: str) -> int:
        if name not in self.named:
            hint = suggest(name, self.named)
            raise InputError(f"after: no earlier event is called {name}; {hint}")
        return self.named[name]

    def _link(self) -> None:
        """Put rows in the place of events' names, which may be those of later events."""
        waiting, self._open, actions = self._open, [], self.script["actions"]
        for row, index, name in waiting:
            if name not in self.named:
                raise InputError(f"no event is called {name}; {suggest(name, self.named)}")
            if index < 0:
                actions["target"][row] = self._first[name]
                continue
            term = actions["terms"][row, index]
            if (term["test"] == tm.HOLDS) != (actions["shape"][self.named[name]] == sc.WATCH):
                raise InputError(f"{name}: a watch has .holds; other events have .begun and .done")
            term["source"] = (self._first if term["test"] == tm.STARTED else self.named)[name]

    def add_trigger(self, trigger: Trigger, shape: int = sc.MARK, **fields: Any) -> int:
        row = self._add_trigger(trigger, shape, **fields)
        self._link()
        return row

    def _add_trigger(self, trigger: Trigger, shape: int, **fields: Any) -> int:
        shared = []
        if trigger.at_s is not None:
            clock = self.names.readable("scene_time").cell
            shared.append(Comparison(clock, tm.AT_LEAST, trigger.at_s - 1e-9))
        if trigger.after:
            shared += finished(self._earlier(trigger.after))[0]
        with located("when"):
            groups = self.names.condition(trigger.when) if trigger.when else [[]]
            condition = [shared + group for group in groups]
            return self._add(condition, shape=shape, delay=trigger.delay_s, **fields)

    def name(self, name: str, row: int, first: int | None = None) -> None:
        if name in self.named:
            raise InputError(f"name: {name} is taken")
        if name:
            self.named[name], self._first[name] = row, row if first is None else first
            self.kept |= {row, self._first[name]}

    def add_move(
        self, name: Name, value: Any, how: Event, condition: Condition, event: int = -1
    ) -> int:
        declared = name.quantity.declared
        fields: dict[str, Any] = {"target": name.cell, "event": event, "follows": how.follow}
        fields["low"], fields["high"] = declared.bounds
        fields["formulas"] = (
            {"base": self.names.formula(how.relative_to)} if how.relative_to else {}
        )
        to_si = name.to_si if how.relative_to or how.sine_hz else name.to_setting
        gradual = isinstance(value, list) or how.over_s or how.rate or how.over_m or how.accel
        if gradual and (declared.choices or value == "off"):
            raise InputError("cannot change gradually; set it in an event of its own")
        if isinstance(value, list):
            if how.over_s or how.rate or how.for_s or how.over_m or how.accel or how.meet:
                raise InputError("a list of points has its own timing; drop over_s, rate and for_s")
            fields |= self._add_points(value, name, how.along, to_si)
            return self._add(condition, shape=sc.PROFILE, from_here=how.from_here, **fields)
        if how.along:
            raise InputError("along needs a list of [position, value] points")
        if how.sine_hz:
            fields |= {"shape": sc.SINE, "rate": how.sine_hz, "duration": how.over_s or math.inf}
        elif how.for_s:
            fields |= {"shape": sc.PULSE, "duration": how.for_s}
        elif meet := how.meet:
            formulas = (meet.own_m, meet.other_m, meet.other_speed)
            fields["formulas"]["meet"] = [t for text in formulas for t in self.names.formula(text)]
            fields |= {"shape": sc.MEET, "steady_m": meet.steady_m, "steady_s": meet.steady_s}
            return self._add(
                condition, value=math.nan if value == "any" else to_si(value), **fields
            )
        else:
            fields |= self._ramp(name, how)
        return self._add(condition, value=to_si(value), **fields)

    def _ramp(self, name: Name, how: Event) -> dict[str, Any]:
        shape, steepest, sharpest = _RAMPS[how.smooth]
        if how.rate:
            return {"shape": shape, "pace": sc.BY_RATE, "rate": how.rate * name.factor / steepest}
        if how.accel:
            return {"shape": shape, "pace": sc.BY_ACCEL, "rate": how.accel * name.factor / sharpest}
        if how.over_m and name.quantity.declared.name in ("speed", "speed_hold"):
            return {"shape": shape, "pace": sc.BY_DISTANCE, "rate": how.over_m}
        if how.over_m:
            owner, dot, _ = name.quantity.name.rpartition(".")
            odometer = BY_NAME[f"{owner}{dot}odometer"].cell
            return {"shape": shape, "duration": how.over_m, "along": odometer, "from_here": 1}
        return {"shape": shape, "duration": how.over_s or 0}

    def add(self, condition: Condition, **fields: Any) -> int:
        row = self._add(condition, **fields)
        self._link()
        return row

    def _add(self, condition: Condition, formulas: Any = None, **fields: Any) -> int:
        terms = [(term, term is group[-1]) for group in condition for term in group]
        fields["term_count"] = len(terms)
        for field, formula in (formulas or {}).items():
            fields[field] = len(terms)
            terms += [(term, False) for term in formula]
        if len(terms) > sc.MAX_TERMS:
            raise InputError(f"more than the limit of {sc.MAX_TERMS} comparisons")
        row = self._free_row()
        self.labels.pop(row, None)
        action = np.zeros((), sc.ACTION)
        defaults = {"state": sc.STAGED, "base": -1, "along": -1, "event": -1}
        for field, value in (defaults | fields).items():
            action[field] = value
        action["terms"][: len(terms)] = [
            (term.cell, term.test, ends, term.threshold, term.weight, term.constant)
            for term, ends in terms
        ]
        self._open += [(row, i, term.event) for i, (term, _) in enumerate(terms) if term.event]
        self.script["actions"][row] = action
        self.script["staged"][self.script["staged_count"]] = row
        self.script["staged_count"] += 1
        return row

    def discard_staged(self) -> None:
        """Take back what was added since the loop last admitted actions."""
        rows = self.script["staged"][: self.script["staged_count"]]
        self.script["actions"]["state"][rows] = sc.FREE
        self.kept -= set(rows.tolist())
        self.named = {name: row for name, row in self.named.items() if row in self.kept}
        self.script["staged_count"], self._open = 0, []

    def is_done(self, row: int) -> bool:
        return self.script["actions"]["state"][row] == sc.DONE

    def _free_row(self) -> int:
        actions = self.script["actions"]
        for _ in range(sc.MAX_ACTIONS):
            row, self._next = self._next, (self._next + 1) % sc.MAX_ACTIONS
            if actions["state"][row] == sc.FREE:
                return row
            if actions["reported"][row] == sc.DONE and not self._is_needed(row):
                return row
        raise InputError(
            f"more than the limit of {sc.MAX_ACTIONS} actions; a list of points counts as one"
        )

    def _is_needed(self, row: int) -> bool:
        actions = self.script["actions"]
        waiting = actions[(actions["state"] > sc.FREE) & (actions["state"] < sc.RUNNING)]
        terms = waiting["terms"]
        awaited = ((terms["test"] >= tm.STARTED) & (terms["source"] == row)).any()
        cancelled = ((waiting["shape"] == sc.CANCEL) & (waiting["target"] == row)).any()
        return row in self.kept or bool(awaited or cancelled)

    def _take_points(self, count: int) -> tuple[int, int]:
        first, end = self._points, self._points + count
        if end > sc.MAX_POINTS:
            raise InputError(f"more than the limit of {sc.MAX_POINTS} points in one scenario")
        self._points = end
        return first, end

    def _add_points(self, points: list, name: Name, along: str, to_si: Any) -> dict[str, int]:
        if not points or any(not isinstance(p, list | tuple) or len(p) != 2 for p in points):
            raise InputError("write points as [[seconds, value], [seconds, value], ...]")
        first, end = self._take_points(len(points))
        axis = self.names.readable(along or "time")
        xs = [axis.to_si(x) for x, _ in points]
        for before, after in pairwise(xs):
            if after < before:
                raise InputError(f"points run backwards, from {before:g} to {after:g}")
        self.script["point_x"][first:end] = xs
        self.script["point_y"][first:end] = [to_si(y) for _, y in points]
        return {"point": first, "last_point": end - 1, "along": axis.cell if along else -1}


def started(row: int) -> Condition:
    return [[Comparison(row, tm.STARTED, 0.0)]]


def finished(row: int) -> Condition:
    return [[Comparison(row, tm.FINISHED, 0.0)]]


def flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `lead.speed = 0` as a table inside a table."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _shown(value: Any) -> str:
    return f"{len(value)} points" if isinstance(value, list) else str(value)


def _check_shape(event: Event) -> None:
    timings = ("over_s", "rate", "for_s", "over_m", "accel", "meet")
    chosen = [key for key in timings if getattr(event, key)]
    if len(chosen) > 1:
        raise InputError(f"{chosen[0]} and {chosen[1]} both set the timing; keep one")
    if event.smooth and (not chosen or event.for_s or event.meet):
        raise InputError("smooth needs over_s, over_m, rate or accel")
    for key, needed in _NEEDS:
        if getattr(event, key) and not getattr(event, needed):
            raise InputError(f"{key} needs {needed}")
    if event.watch and (event.set or event.stop or event.end or event.at_s is not None):
        raise InputError("a watch does nothing itself; drop set, stop, end and at_s")
    if event.sine_hz and (set(chosen) - {"over_s"} or event.smooth or event.relative_to):
        raise InputError("sine_hz goes with over_s alone")
