"""Fills the script table from events."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hilbench.errors import InputError, located, suggest
from hilbench.native import Record
from hilbench.world import script as sc
from hilbench.world.names import Comparison, Name, Names
from hilbench.world.scenario import Event, Trigger

Condition = list[list[Comparison]]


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
        self._next = self._points = 0

    def add_events(self, events: Sequence[Event], key: str = "event") -> None:
        for index, event in enumerate(events):
            with located(f"{key}.{index}"):
                self.add_event(event)

    def add_event(self, event: Event, announce: bool = True) -> int:
        """Returns the row that is DONE once the event has finished."""
        settings = dict(flatten(event.set))
        _check_shape(event)
        first = self.add_trigger(event, sc.STOP if event.stop else sc.MARK)
        if announce:
            changes = ", ".join(f"{key} = {_shown(value)}" for key, value in settings.items())
            self.labels[first] = Label("scene", event.name or changes or event.when or "stop")
        rows = []
        for key, value in settings.items():
            with located(f"set.{key}"):
                name = self.names.settable(key)
                rows.append(self.add_move(name, value, event, started(first)))
        last = first
        for row in rows if event.name else ():
            last = self.add([[*finished(last)[0], *finished(row)[0]]])
        self.name(event.name, last)
        return last

    def add_trigger(self, trigger: Trigger, shape: int = sc.MARK, **fields: Any) -> int:
        shared = []
        if trigger.at_s is not None:
            clock = self.names.readable("scene_time").cell
            shared.append(Comparison(clock, sc.AT_LEAST, trigger.at_s - 1e-9))
        if trigger.after:
            if trigger.after not in self.named:
                hint = suggest(trigger.after, self.named)
                raise InputError(f"after: no earlier event is called {trigger.after}; {hint}")
            shared += finished(self.named[trigger.after])[0]
        with located("when"):
            groups = self.names.condition(trigger.when) if trigger.when else [[]]
            condition = [shared + group for group in groups]
            return self.add(condition, shape=shape, delay=trigger.delay_s, **fields)

    def name(self, name: str, row: int) -> None:
        if name in self.named:
            raise InputError(f"name: {name} is taken")
        if name:
            self.named[name] = row
            self.kept.add(row)

    def add_move(self, name: Name, value: Any, how: Event, condition: Condition) -> int:
        declared = name.quantity.declared
        fields: dict[str, Any] = {"target": name.cell}
        fields["low"], fields["high"] = declared.bounds
        if how.relative_to:
            fields["base"] = self.names.readable(how.relative_to).cell
        to_si = name.to_si if how.relative_to or how.sine_hz else name.to_setting
        gradual = isinstance(value, list) or how.over_s or how.rate
        if gradual and (declared.choices or value == "off"):
            raise InputError("cannot change gradually; set it in an event of its own")
        if isinstance(value, list):
            if how.over_s or how.rate or how.for_s:
                raise InputError("a list of points has its own timing; drop over_s, rate and for_s")
            fields |= self._add_points(value, name, how.along, to_si)
            return self.add(condition, shape=sc.PROFILE, **fields)
        if how.along:
            raise InputError("along needs a list of [position, value] points")
        if how.sine_hz:
            fields |= {"shape": sc.SINE, "rate": how.sine_hz, "duration": how.over_s or math.inf}
        elif how.rate:
            fields |= {"shape": sc.RATE, "rate": how.rate * name.factor}
        elif how.for_s:
            fields |= {"shape": sc.PULSE, "duration": how.for_s}
        else:
            fields |= {"shape": sc.SMOOTH if how.smooth else sc.LINEAR, "duration": how.over_s or 0}
        return self.add(condition, value=to_si(value), **fields)

    def add(self, condition: Condition, **fields: Any) -> int:
        terms = [
            (term.cell, term.test, term is group[-1], term.threshold)
            for group in condition
            for term in group
        ]
        if len(terms) > sc.MAX_TERMS:
            raise InputError(f"more than the limit of {sc.MAX_TERMS} comparisons")
        row = self._free_row()
        self.labels.pop(row, None)
        action = np.zeros((), sc.ACTION)
        defaults = {"state": sc.STAGED, "base": -1, "along": -1, "term_count": len(terms)}
        for field, value in (defaults | fields).items():
            action[field] = value
        action["terms"][: len(terms)] = terms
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
        self.script["staged_count"] = 0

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
        awaited = ((terms["test"] >= sc.STARTED) & (terms["source"] == row)).any()
        cancelled = ((waiting["shape"] == sc.CANCEL) & (waiting["target"] == row)).any()
        return row in self.kept or bool(awaited or cancelled)

    def _add_points(self, points: list, name: Name, along: str, to_si: Any) -> dict[str, int]:
        if not points or any(not isinstance(p, list | tuple) or len(p) != 2 for p in points):
            raise InputError("write points as [[seconds, value], [seconds, value], ...]")
        first, end = self._points, self._points + len(points)
        if end > sc.MAX_POINTS:
            raise InputError(f"more than the limit of {sc.MAX_POINTS} points in one scenario")
        axis = self.names.readable(along or "time")
        xs = [axis.to_si(x) for x, _ in points]
        for before, after in pairwise(xs):
            if after < before:
                raise InputError(f"points run backwards, from {before:g} to {after:g}")
        self.script["point_x"][first:end] = xs
        self.script["point_y"][first:end] = [to_si(y) for _, y in points]
        self._points = end
        return {"point": first, "last_point": end - 1, "along": axis.cell if along else -1}


def started(row: int) -> Condition:
    return [[Comparison(row, sc.STARTED, 0.0)]]


def finished(row: int) -> Condition:
    return [[Comparison(row, sc.FINISHED, 0.0)]]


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
    chosen = [key for key in ("over_s", "rate", "for_s") if getattr(event, key)]
    if len(chosen) > 1:
        raise InputError(f"{chosen[0]} and {chosen[1]} both set the timing; keep one")
    if event.smooth and not event.over_s:
        raise InputError("smooth needs over_s")
    if event.sine_hz and (event.rate or event.for_s or event.smooth or event.relative_to):
        raise InputError("sine_hz goes with over_s alone")
