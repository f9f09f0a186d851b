"""Actions, as events that start on `when`. Each returns the condition that it has finished."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from hilbench.campaign.openscenario.geometry import Sum, is_parallel
from hilbench.campaign.openscenario.lateral import lane_change, lane_offset, timing
from hilbench.campaign.openscenario.nodes import Node
from hilbench.campaign.openscenario.paths import follow_trajectory, relative_speed, synchronize
from hilbench.campaign.openscenario.positions import position
from hilbench.campaign.openscenario.stage import RELEASE, Entity, Pose, Stage

_GROUPS = ("LongitudinalAction", "LateralAction", "RoutingAction", "ControllerAction")
_DRIVEN = ("SpeedAction", "SpeedProfileAction", "LaneChangeAction", "LaneOffsetAction")
_CONTROLLERS = ("ActivateControllerAction", "AssignControllerAction")
_SIDES = {"any": 0, "trailingReferencedEntity": -1, "leadingReferencedEntity": 1}


def kind_of(private_action: Node) -> Node:
    node = private_action.child()
    return node.child() if node.tag in _GROUPS else node


def private_action(node: Node, own: Entity, when: str, stage: Stage) -> str:
    """`node` is what `kind_of` gives."""
    is_seen = node.tag == "VisibilityAction" and node.flag("sensors")
    if is_seen or node.tag == "AppearanceAction" or (node.tag in _CONTROLLERS and not own.label):
        node.pass_over()  # the ECU is the car's controller, and is on from the start
        return when
    if node.tag not in _PRIVATE:
        raise node.unsupported()
    if own is stage.ego and node.tag not in _DRIVEN:
        raise node.unsupported(f"on {own.name}, the car under test, this")
    return _PRIVATE[node.tag](node, own, when, stage)


def global_action(holder: Node, when: str, stage: Stage) -> str:
    if holder.tag != "GlobalAction":
        raise holder.unsupported()
    node = holder.child()
    if node.tag == "EnvironmentAction":
        share = friction_share(node)
        return when if share is None else f"{stage.move(when, 'mu', stage.mu * share)}.done"
    if node.tag == "SetMonitorAction":
        node.pass_over()
        return when
    if node.tag not in ("VariableAction", "ParameterAction"):
        raise node.unsupported()
    variable = stage.variable(node, node.tag.removesuffix("Action").lower())
    change = node.child("SetAction", "ModifyAction")
    if change.tag == "SetAction":
        value = Sum(stage.code(change.typed("value", variable.kind)))
    else:
        rule, value = (
            change.child("Rule").child("AddValue", "MultiplyByValue"),
            Sum.of(variable.key),
        )
        value = (
            value + rule.number("value") if rule.tag == "AddValue" else value * rule.number("value")
        )
    return f"{stage.move(when, variable.key, value)}.done"


def friction_share(action: Node) -> float | None:
    environment = action.child().resolved("Environment")
    for wind in environment.under("Weather", "Wind"):
        wind.pass_over()
        if wind.number("speed"):
            raise wind.unsupported("a speed above 0")
    surface = environment.find("RoadCondition")
    return surface.positive("frictionScaleFactor") if surface else None


def speed_target(node: Node, stage: Stage) -> tuple[Sum, bool]:
    """A SpeedAction's target, and whether it goes on following that."""
    target = node.child("SpeedActionTarget").child("AbsoluteTargetSpeed", "RelativeTargetSpeed")
    if target.tag == "AbsoluteTargetSpeed":
        return Sum(target.number("value")), False
    speed = relative_speed(target, stage.entity(target), stage)
    return speed, target.flag("continuous") and bool(speed.weights or not stage.live)


def _set_speed(own: Entity, when: str, value: Any, stage: Stage, **how: Any) -> str:
    if own.label:
        return f"{stage.move(when, own.key('speed'), value, end=own.timed_paths, **how)}.done"
    name = stage.move(f"{when} and not {RELEASE}.begun", "speed_hold", value, **how)
    return f"{name}.done or {when} and {RELEASE}.begun"


def _speed(node: Node, own: Entity, when: str, stage: Stage) -> str:
    speed, follows = speed_target(node, stage)
    if follows and own.key("speed") in speed.weights:
        raise node.unsupported("a speed continuously relative to its own")
    how = timing(node.child("SpeedActionDynamics"))
    return _set_speed(own, when, speed, stage, follow=follows, **how)


def _speed_profile(node: Node, own: Entity, when: str, stage: Stage) -> str:
    node.choice("followingMode", ("position",))
    entries = node.some("SpeedProfileEntry")
    times = list(accumulate(entry.number("time", least=0) for entry in entries))
    points = [[time, entry.number("speed")] for time, entry in zip(times, entries, strict=True)]
    if not times[0]:
        return _set_speed(own, when, points, stage)
    if len(points) > 1:
        raise node.unsupported("a profile of several entries whose first time is not 0")
    return _set_speed(own, when, points[0][1], stage, over_s=times[0])


def _teleport(node: Node, own: Entity, when: str, stage: Stage) -> str:
    pose = position(node.child("Position"), stage)
    stage.turn(own, pose.heading, node)
    own.lane_moves.append(node)
    values: dict[str, Any] = dict(
        zip(("station", "lateral", "course"), stage.on_bench(own, pose), strict=True)
    )
    names = [stage.move(when, own.key(key), value, end=own.paths) for key, value in values.items()]
    return f"{names[-1]}.done"


def distance_places(node: Node, own: Entity, stage: Stage) -> tuple[dict[int, Pose], Sum]:
    """Where a LongitudinalDistanceAction may put it, ahead (1) or behind, and where it is now."""
    if limits := node.find("DynamicConstraints"):
        raise limits.unsupported()
    other, system = stage.entity(node), ("entity", "lane", "road")
    node.choice("coordinateSystem", system, "entity")
    axis, heading = stage.heading(other, node), stage.heading(own, node)
    if own is other or math.cos(axis - heading) < 0 or not is_parallel(axis, heading):
        raise node.unsupported("a distance to any but another entity that heads the same way")
    is_free, here = node.flag("freespace"), stage.point(own, node)
    ahead = here.seen_from(stage.point(other, node), axis).x
    side, places = _SIDES[node.choice("displacement", _SIDES, "trailingReferencedEntity")], {}
    for sign in [side] if side else [1, -1]:
        if node.has("timeGap"):
            gap = stage.speed(other if sign > 0 else own) * node.number("timeGap", least=0)
        else:
            gap = Sum(node.number("distance", least=0))
        if is_free:
            gap += (own.length + other.length) / 2 + sign * (other.centre[0] - own.centre[0])
        places[sign] = Pose(here.moved(axis, gap * sign - ahead), heading, stage.start(own).road)
    return places, ahead


def _distance(node: Node, own: Entity, when: str, stage: Stage) -> str:
    places, ahead = distance_places(node, own, stage)
    if not is_parallel(stage.heading(own, node), stage.direction):
        raise node.unsupported("a distance across the road of the car under test")
    stays, done = node.flag("continuous"), []
    now = stage.watch(stage.pulse(when)) if len(places) > 1 else when
    is_ahead = stage.watch(f"{ahead} >= 0") if len(places) > 1 else ""
    for sign, pose in places.items():
        there = f"{now} and {'' if sign > 0 else 'not '}{is_ahead}" if is_ahead else when
        station = stage.on_bench(own, pose)[0]
        name = stage.move(there, own.key("station"), station, follow=stays, end=own.paths)
        done.append(f"{name}.done")
        if stays:
            other = stage.speed(stage.entity(node))
            speed = stage.move(there, own.key("speed"), other, follow=True)
            stage.emit(f"{speed}.done", end=[name])  # a later speed action takes over from both
    return stage.joined("or", done)


_PRIVATE: dict[str, Callable[[Node, Entity, str, Stage], str]] = {
    "FollowTrajectoryAction": follow_trajectory,
    "LaneChangeAction": lane_change,
    "LaneOffsetAction": lane_offset,
    "LongitudinalDistanceAction": _distance,
    "SpeedAction": _speed,
    "SpeedProfileAction": _speed_profile,
    "SynchronizeAction": synchronize,
    "TeleportAction": _teleport,
}
