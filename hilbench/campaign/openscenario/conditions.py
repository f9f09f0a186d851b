"""Triggers, as conditions of the world's events."""

import math
from collections.abc import Callable

from hilbench.campaign.openscenario.geometry import Point, Sum
from hilbench.campaign.openscenario.nodes import EQUALITIES, RULES, Node
from hilbench.campaign.openscenario.positions import position
from hilbench.campaign.openscenario.stage import FALSE, TRUE, Entity, Stage
from hilbench.errors import located

_EDGES = {"none": "level", "rising": "rising", "falling": "falling", "risingOrFalling": "either"}
_CATEGORIES = {"vehicle": "Vehicle", "pedestrian": "Pedestrian", "miscellaneous": "MiscObject"}
_DISTANCES = ("longitudinal", "lateral", "euclidianDistance", "cartesianDistance")
# The storyboard puts an element's own name in the place of `{0}`.
_STATES = {
    "standbyState": "{0}_ready.begun and not {0}_start.begun and not {0}_end.begun",
    "runningState": "{0}_start.begun and not {0}_end.begun",
    "completeState": "{0}_end.begun",
    "startTransition": "{0}_start.begun",
    "endTransition": "{0}_end.begun and {0}_start.begun",
}


def trigger(node: Node, stage: Stage, after: str = "") -> str:
    """One clause. Its conditions are checked from the event `after` on."""
    groups = []
    for group in node.all("ConditionGroup"):
        each = [_condition(condition, stage, after) for condition in group.some("Condition")]
        groups.append(stage.joined("and", each))
    return stage.joined("or", groups)


def _condition(node: Node, stage: Stage, after: str) -> str:
    edge, holder = _EDGES[node.choice("conditionEdge", _EDGES)], node.child()
    if holder.tag == "ByEntityCondition":
        test, who = holder.child("EntityCondition").child(), holder.child("TriggeringEntities")
        if test.tag not in _BY_ENTITY:
            raise test.unsupported()
        word = "or" if who.choice("triggeringEntitiesRule", ("any", "all")) == "any" else "and"
        entities = map(stage.entity, who.some("EntityRef"))
        texts = [_BY_ENTITY[test.tag](test, entity, stage) for entity in entities]
        text = texts[0] if len(texts) == 1 else stage.joined(word, texts)
    elif holder.tag == "ByValueCondition":
        test = holder.child()
        text = _by_value(test, stage)
        # These become true once. One that is true when first checked has risen, not been missed.
        is_state = test.tag == "StoryboardElementStateCondition"
        is_transition = is_state and test.text("state").endswith("Transition")
        if is_transition:
            text = stage.pulse(text)
        elif edge == "rising" and (is_state or test.tag == "SimulationTimeCondition"):
            text, edge = stage.pulse(text, after), "level"
        edge = "level" if is_transition and edge == "rising" else edge
    else:
        raise holder.unsupported()
    return stage.watch(text, edge, delay_s=node.number("delay", least=0), after=after)


def _rule(node: Node) -> str:
    return RULES[node.choice("rule", RULES)][0]


def _passing_rule(node: Node) -> str:
    """For a value that changes from tick to tick, and so steps over any given number."""
    if (rule := node.choice("rule", RULES)) in EQUALITIES:
        raise node.error(f'rule="{rule}" would miss its value; use lessOrEqual or greaterOrEqual')
    return _rule(node)


def _compared(formula: Sum | str, node: Node, rule: Callable[[Node], str] = _rule) -> str:
    return f"{formula} {rule(node)} {node.number('value')!r}"


def _by_value(node: Node, stage: Stage) -> str:
    if node.tag == "SimulationTimeCondition":
        if _rule(node) == "==":  # it may fall between two ticks
            return stage.pulse(f"scene_time >= {node.number('value')!r}")
        return _compared("scene_time", node)
    if node.tag == "StoryboardElementStateCondition":
        name = f"<{stage.new_name()}>"
        stage.references[name] = node
        return _STATES[node.choice("state", _STATES)].format(name)
    if node.tag == "ParameterCondition":
        name = node.declared_name("parameterRef")
        if ("parameter", name) not in stage.variables:
            with located(node.error("parameterRef")):
                value = node.parameter(name)
            return TRUE if node.meets(value) else FALSE
    elif node.tag != "VariableCondition":
        raise node.unsupported()
    variable = stage.variable(node, node.tag.removesuffix("Condition").lower())
    if variable.kind in ("string", "dateTime"):
        node.choice("rule", EQUALITIES)
    return f"{variable.key} {_rule(node)} {stage.code(node.typed('value', variable.kind))!r}"


class _Between:
    """From a triggering entity to another, or to a position, as a condition's attributes say."""

    def __init__(self, node: Node, own: Entity, target: Entity | Point, stage: Stage) -> None:
        self._node, self._own, self._target, self._stage = node, own, target, stage
        by_route = node.flag("alongRoute", False)
        self.kind = node.choice(
            "relativeDistanceType", _DISTANCES, _DISTANCES[0 if by_route else 2]
        )
        self._system = node.choice("coordinateSystem", ("entity", "lane", "road"), "entity")
        self._free = node.flag("freespace")
        self._from, self._to = self._place(own), self._place(target)

    def _place(self, which: Entity | Point) -> Point:
        if isinstance(which, Point):
            return which
        return self._stage.centre(which) if self._free else self._stage.point(which, self._node)

    def distance(self) -> str:
        node, own, target, stage = self._node, self._own, self._target, self._stage
        if self.kind in ("longitudinal", "lateral"):
            along_road = self._system != "entity"
            axis = stage.road(own, node).heading if along_road else stage.heading(own, node)
            axis += math.pi / 2 if self.kind == "lateral" else 0.0
            outlined = [each for each in (own, target) if self._free and isinstance(each, Entity)]
            reach = sum(each.reach(stage.heading(each, node) - axis) for each in outlined)
            return f"abs({self._to.seen_from(self._from, axis).x}) - {reach!r}"
        if not self._free:
            x, y = self._to.seen_from(self._from, stage.direction)
            return f"hypot({x}, {y})"
        if isinstance(target, Point) or stage.ego not in (own, target) or own is target:
            raise node.unsupported("a straight-line free space, except to the car under test,")
        return (own if own.label else target).key("clearance")

    def time(self, speed: Sum, side: int = 1) -> str:
        """Compares distance over speed, for a target that nears from ahead (1) or behind (-1)."""
        node = self._node
        if self.kind == "lateral":
            raise node.unsupported("a lateral time")
        ahead = self._to.seen_from(self._from, self._stage.heading(self._own, node)).x
        allowed = speed * side * -node.number("value")
        test = f"{self.distance()} + {allowed} {_passing_rule(node)} 0"
        return f"{self._stage.watch(test)} and {ahead * side} > 0 and {speed * side} > 0"


def _closing(node: Node, own: Entity, other: Entity, stage: Stage) -> Sum:
    share = math.cos(stage.heading(other, node) - stage.heading(own, node))
    return stage.speed(own) - stage.speed(other) * share


def _time_to_collision(node: Node, own: Entity, stage: Stage) -> str:
    target = node.child("TimeToCollisionConditionTarget").child("EntityRef", "Position")
    if target.tag == "Position":
        return _Between(node, own, position(target, stage).point, stage).time(stage.speed(own))
    other = stage.entity(target)
    between, closing = _Between(node, own, other, stage), _closing(node, own, other, stage)
    return stage.joined("or", [between.time(closing, side) for side in (1, -1)])


def _headway(node: Node, own: Entity, stage: Stage) -> str:
    return _Between(node, own, stage.entity(node), stage).time(stage.speed(own))


def _distance(node: Node, own: Entity, stage: Stage) -> str:
    to_place = node.tag == "DistanceCondition"
    target = position(node.child("Position"), stage).point if to_place else stage.entity(node)
    return _compared(_Between(node, own, target, stage).distance(), node, _passing_rule)


def _reach_position(node: Node, own: Entity, stage: Stage) -> str:
    target = position(node.child("Position"), stage).point
    x, y = target.seen_from(stage.point(own, node), stage.direction)
    return f"hypot({x}, {y}) <= {node.number('tolerance', least=0)!r}"


def _collision(node: Node, own: Entity, stage: Stage) -> str:
    which = node.child("EntityRef", "ByType")
    if which.tag == "EntityRef":
        others = [stage.entity(which)]
    else:
        attribute = "type" if which.has("type") else "objectType"
        category = _CATEGORIES[which.choice(attribute, _CATEGORIES)]
        others = [each for each in stage.entities.values() if each.category == category]
    pairs = [(own, other) for other in others if other is not own]
    if any(stage.ego not in pair for pair in pairs):
        raise node.unsupported("a collision between two other road users")
    return stage.joined("or", (f"{(a if a.label else b).key('clearance')} <= 0" for a, b in pairs))


def _speed(node: Node, own: Entity, stage: Stage) -> str:
    node.choice("direction", ("longitudinal",), "longitudinal")
    if node.tag == "RelativeSpeedCondition":
        other = stage.entity(node)
        rule = _passing_rule if stage.ego in (own, other) else _rule
        if node.has("direction"):
            return _compared(_closing(node, own, other, stage), node, rule)
        return _compared(stage.speed(own) - stage.speed(other), node, rule)
    if own is stage.ego and node.number("value") == 0 and _rule(node) in ("==", "<="):
        return "standstill"  # a car on tyres is never exactly at rest
    return _compared(stage.speed(own), node, _rule if own.label else _passing_rule)


def _acceleration(node: Node, own: Entity, stage: Stage) -> str:
    if own is not stage.ego:
        raise node.unsupported("another road user's acceleration")
    direction = node.choice("direction", ("longitudinal", "lateral"), "longitudinal")
    return _compared("accel" if direction == "longitudinal" else "ay", node, _passing_rule)


def _stand_still(node: Node, own: Entity, stage: Stage) -> str:
    stands = f"abs({stage.speed(own)}) < 0.001" if own.label else "standstill"
    return stage.watch(stands, held_s=node.number("duration", least=0))


def _travelled(node: Node, own: Entity, _stage: Stage) -> str:
    return f"abs({own.key('odometer' if own.label else 'station')}) >= {node.number('value')!r}"


_BY_ENTITY: dict[str, Callable[[Node, Entity, Stage], str]] = {
    "AccelerationCondition": _acceleration,
    "CollisionCondition": _collision,
    "DistanceCondition": _distance,
    "ReachPositionCondition": _reach_position,
    "RelativeDistanceCondition": _distance,
    "RelativeSpeedCondition": _speed,
    "SpeedCondition": _speed,
    "StandStillCondition": _stand_still,
    "TimeHeadwayCondition": _headway,
    "TimeToCollisionCondition": _time_to_collision,
    "TraveledDistanceCondition": _travelled,
}
