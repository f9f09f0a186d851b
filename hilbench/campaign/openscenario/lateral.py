"""Lane changes and lane offsets. Each function returns the condition that it has finished."""

import math
from collections.abc import Callable
from typing import Any

from hilbench.campaign.openscenario.geometry import Sum, is_parallel
from hilbench.campaign.openscenario.nodes import Node
from hilbench.campaign.openscenario.positions import lane_of
from hilbench.campaign.openscenario.roads import Road
from hilbench.campaign.openscenario.stage import Entity, Stage

SHAPES: dict[str, bool | str] = {
    "step": False,
    "linear": False,
    "sinusoidal": True,
    "cubic": "cubic",
}
_DIMENSIONS = {"time": "over_s", "rate": "rate", "distance": "over_m"}


def timing(dynamics: Node) -> dict[str, Any]:
    """An event's keys for a TransitionDynamics; none for a step."""
    shape = dynamics.choice("dynamicsShape", SHAPES)
    key = _DIMENSIONS[dynamics.choice("dynamicsDimension", _DIMENSIONS)]
    dynamics.choice("followingMode", ("position",), "position")
    value = abs(dynamics.number("value"))
    if shape != "step" and key == "rate" and not value:
        raise dynamics.error("a rate of 0 never arrives")
    return {key: value, "smooth": SHAPES[shape]} if shape != "step" and value else {}


def lane_change(node: Node, own: Entity, when: str, stage: Stage) -> str:
    road, target = _road(node, own, stage), node.child("LaneChangeTarget").child()
    how, offset = (
        timing(node.child("LaneChangeActionDynamics")),
        node.number("targetLaneOffset", 0.0),
    )
    if target.tag == "AbsoluteTargetLane":
        t = Sum(road.centre(lane_of(target, "value", road)) + offset)
        return _shift(node, own, when, t, how, stage)
    if target.tag != "RelativeTargetLane":
        raise target.unsupported()
    other = stage.entity(target)
    facing = math.cos(stage.heading(other, target) - road.heading)
    steps = target.whole("value") * (1 if facing >= 0 else -1)  # to that entity's left
    if road.beside(road.lane_at(road.locate(stage.start(other).point).y.constant), steps) is None:
        other.lacking_lanes.append((target, node))

    def from_lane(lane: int, there: str) -> str:
        goal = road.beside(lane, steps)
        t = road.centre(lane) + steps * road.width(lane) if goal is None else road.centre(goal)
        return _shift(node, own, there, Sum(t + offset), how, stage)

    return _by_lane(node, other, road, when, from_lane, stage)


def lane_offset(node: Node, own: Entity, when: str, stage: Stage) -> str:
    road, target = _road(node, own, stage), node.child("LaneOffsetTarget").child()
    dynamics, stays = node.child("LaneOffsetActionDynamics"), node.flag("continuous")
    shape = dynamics.choice("dynamicsShape", ("step", "sinusoidal", "cubic"))
    accel = dynamics.number("maxLateralAcc", 0.0, least=0)
    how: dict[str, Any] = (
        {"accel": accel, "smooth": SHAPES[shape]} if accel and SHAPES[shape] else {}
    )
    if target.tag == "RelativeTargetLaneOffset":
        t = road.locate(stage.point(stage.entity(target), target)).y + target.number("value")
        if stays and stage.entity(target) is own:
            raise target.unsupported("a continuous offset from itself")
        return _shift(node, own, when, t, how | {"follow": stays}, stage)
    if target.tag != "AbsoluteTargetLaneOffset":
        raise target.unsupported()

    def from_lane(lane: int, there: str) -> str:
        t = Sum(road.centre(lane) + target.number("value"))
        # A constant that is followed keeps the action running, as `continuous` asks.
        kept = {"follow": True, "relative_to": "0 + 0"} if stays else {}
        return _shift(node, own, there, t, how | kept, stage)

    return _by_lane(node, own, road, when, from_lane, stage)


def _road(node: Node, own: Entity, stage: Stage) -> Road:
    road = stage.road(own, node)
    if not all(is_parallel(h, stage.direction) for h in (road.heading, stage.heading(own, node))):
        raise node.unsupported("a lateral action across the road of the car under test")
    own.lane_moves.append(node)
    return road


def _shift(node: Node, own: Entity, when: str, t: Sum, how: dict[str, Any], stage: Stage) -> str:
    road = stage.road(own, node)
    centre = road.origin.moved(road.heading, 0.0, t).moved(stage.heading(own, node), *own.centre)
    lateral = centre.seen_from(stage.origin, stage.direction).y
    key = own.key("lateral") if own.label else "lane_target"
    return f"{stage.move(when, key, lateral, end=own.paths, **how)}.done"


def _by_lane(
    node: Node, who: Entity, road: Road, when: str, act: Callable[[int, str], str], stage: Stage
) -> str:
    """An event for each lane that `who` could be in at the start. Just one of them fires."""
    now, t = stage.pulse(when), road.locate(stage.point(who, node)).y
    done = []
    for lane, (right, left) in road.lanes.items():
        within = [f"{t} >= {right!r}"] if lane != min(road.lanes) else []
        within += [f"{t} < {left!r}"] if lane != max(road.lanes) else []
        done.append(act(lane, " and ".join([now, *within])))
    return stage.joined("or", done)
