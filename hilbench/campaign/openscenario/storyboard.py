"""Stories, acts and events. Element `N` becomes the events `N_ready`, `N_start` and `N_end`."""

import re
from collections.abc import Iterable

from hilbench.campaign.openscenario.actions import global_action, kind_of, private_action
from hilbench.campaign.openscenario.conditions import trigger
from hilbench.campaign.openscenario.nodes import Node
from hilbench.campaign.openscenario.stage import FALSE, NEXT_TICK_S, TRUE, Entity, Stage
from hilbench.errors import suggest

_PRIORITIES = ("override", "overwrite", "parallel", "skip")
_TYPES = ("story", "act", "maneuverGroup", "maneuver", "event", "action")

Path = tuple[str, ...]


class Storyboard:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._elements: list[tuple[str, Path, str]] = []  # type, the names down to it, our name
        self._ready: dict[str, str] = {}  # the condition on which each is in standby
        self._stopped = ""  # the clause that the present act was stopped, if it can be

    def add_story(self, story: Node) -> None:
        story = story.declare()
        name, path = self._enter(story, (), TRUE)
        self._stage.emit(TRUE, f"{name}_start")
        self._leave(name, [self._act(act, path, name) for act in story.all("Act")])

    def link(self) -> None:
        """Put elements' names into the conditions that refer to them."""
        names = {}
        for stand_in, node in self._stage.references.items():
            kind = node.choice("storyboardElementType", _TYPES)
            wanted = tuple(node.text("storyboardElementRef").split("::"))
            of_kind = [(path, name) for each, path, name in self._elements if each == kind]
            found = [name for path, name in of_kind if path[-len(wanted) :] == wanted]
            if not found:
                hint = suggest(wanted[-1], (path[-1] for path, _ in of_kind))
                raise node.error(f"no {kind} is called {'::'.join(wanted)}; {hint}")
            if len(found) > 1:
                raise node.error(f"several are called {wanted[-1]}; write Parent::{wanted[-1]}")
            names[stand_in] = found[0]
            if node.text("state") == "standbyState" and found[0] in self._ready:
                self._stage.emit(self._ready.pop(found[0]), f"{found[0]}_ready")
        for event in self._stage.events:
            event["when"] = re.sub(r"<_\d+>", lambda match: names[match[0]], event["when"])

    def _enter(self, node: Node, path: Path, ready: str, name: str = "") -> tuple[str, Path]:
        if node.tag in ("ManeuverGroup", "Event") and node.whole("maximumExecutionCount", 1) != 1:
            raise node.unsupported("a maximumExecutionCount other than 1")
        name, path = name or self._stage.new_name(), (*path, node.text("name"))
        self._elements.append((node.tag[0].lower() + node.tag[1:], path, name))
        self._ready[name] = ready
        return name, path

    def _leave(self, name: str, parts: Iterable[str], delay_s: float = 0.0) -> str:
        """It ends when all its parts have, or its act is stopped. Returns that as a clause."""
        ends = f"{name}_start.begun and {self._stage.joined('and', parts)}"
        ends += f" or {self._stopped}" if self._stopped else ""
        return f"{self._stage.emit(ends, f'{name}_end', delay_s=delay_s)}.begun"

    def _act(self, act: Node, path: Path, story: str) -> str:
        stage = self._stage
        name, path = self._enter(act, path, f"{story}_start.begun")
        start = act.find("StartTrigger")
        stage.emit(trigger(start, stage) if start else TRUE, f"{name}_start")
        stopped_moves: list[str] = []
        if stop := act.find("StopTrigger"):
            when = trigger(stop, stage, f"{name}_start")
            self._stopped = f"{stage.emit(when, end=stopped_moves)}.begun"
        first = len(stage.moves)
        groups = [self._group(group, path, name, start) for group in act.all("ManeuverGroup")]
        stopped_moves += stage.moves[first:]
        ended = self._leave(name, groups)
        self._stopped = ""
        return ended

    def _group(self, group: Node, path: Path, act: str, act_start: Node | None) -> str:
        stage, started = self._stage, f"{act}_start.begun"
        name, path = self._enter(group, path, started)
        stage.emit(started, f"{name}_start")
        listed = group.child("Actors")
        actors = [stage.entity(each) for each in listed.all("EntityRef")]
        if listed.flag("selectTriggeringEntities") and act_start:
            actors += self._triggering(act_start, listed)
        maneuvers = [
            each.resolved("Maneuver") for each in group.all("CatalogReference", "Maneuver")
        ]
        actors = list(dict.fromkeys(actors))
        return self._leave(name, [self._maneuver(each, path, name, actors) for each in maneuvers])

    def _triggering(self, start: Node, asker: Node) -> list[Entity]:
        found = {
            self._stage.entity(each)
            for condition in start.under("ConditionGroup", "Condition")
            for holder in condition.all("ByEntityCondition")
            for each in holder.under("TriggeringEntities", "EntityRef")
        }
        if len(found) > 1:
            raise asker.unsupported("selectTriggeringEntities among several")
        return list(found)

    def _maneuver(self, maneuver: Node, path: Path, group: str, actors: list[Entity]) -> str:
        stage, started = self._stage, f"{group}_start.begun"
        name, path = self._enter(maneuver, path, started)
        stage.emit(started, f"{name}_start")
        events = {stage.new_name(): event for event in maneuver.all("Event")}
        overridden: dict[str, list[str]] = {own: [] for own in events}
        ends = []
        for own, event in events.items():
            priority, others = event.choice("priority", _PRIORITIES), events.keys() - {own}
            _, below = self._enter(event, path, f"{name}_start.begun", own)
            start = event.find("StartTrigger")
            when = [trigger(start, stage, f"{name}_start") if start else TRUE]
            when += [f"not {self._stopped}"] if self._stopped else []
            if priority == "skip":
                idle = (f"not {other}_start.begun or {other}_end.begun" for other in sorted(others))
                when.append(stage.joined("and", idle))
            ended = overridden[own] if priority.startswith("over") else []
            stage.emit(" and ".join(when), f"{own}_start", after=f"{name}_start", end=ended)
            stage.emit(f"{own}_start.begun", self._log_name(below[-1]))
            first = len(stage.moves)
            parts = [self._action(action, below, own, actors) for action in event.all("Action")]
            for other in others:
                overridden[other] += stage.moves[first:]
            ends.append(self._leave(own, parts))
        return self._leave(name, ends)

    def _action(self, action: Node, path: Path, event: str, actors: list[Entity]) -> str:
        stage, node = self._stage, action.child()
        name, _ = self._enter(action, path, FALSE)
        when = f"{stage.emit(f'{event}_start.begun', f'{name}_start')}.begun"
        if node.tag != "PrivateAction":
            parts = [global_action(node, when, stage)]
        elif actors:
            parts = [private_action(kind_of(node), actor, when, stage) for actor in actors]
        else:
            raise node.error("its ManeuverGroup has no actor")
        return self._leave(name, parts, NEXT_TICK_S)  # even a step is seen running

    def _log_name(self, name: str) -> str:
        taken = sum(path[-1] == name for kind, path, _ in self._elements if kind == "event")
        return f"event {name}" + (f" ({taken})" if taken > 1 else "")
