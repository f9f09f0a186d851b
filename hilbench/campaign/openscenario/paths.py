"""Trajectories and synchronising. Each action returns the condition that it has finished."""

import math
from typing import Any

from hilbench.campaign.openscenario.geometry import Sum
from hilbench.campaign.openscenario.nodes import Node
from hilbench.campaign.openscenario.positions import Leg, fixed_position, leg_at, polyline
from hilbench.campaign.openscenario.stage import Entity, Pose, Stage

_RELATIVE = ("delta", "factor")
_ALONG = math.cos(math.radians(30))


def trajectory_start(node: Node, stage: Stage) -> Pose:
    legs, skipped = _legs(node, stage)
    return legs[0].at(skipped)


def _legs(node: Node, stage: Stage) -> tuple[list[Leg], float]:
    """From the one on which it starts, and how far along the trajectory that is."""
    holder = node.find("TrajectoryRef") or node
    legs = polyline(holder.child("Trajectory", "CatalogReference"), stage)
    skipped = node.number("initialDistanceOffset", 0.0, least=0)
    return legs[legs.index(leg_at(legs, skipped, node)) :], skipped


def follow_trajectory(node: Node, own: Entity, when: str, stage: Stage) -> str:
    """Without times it goes at its own speed, so the points lie along its odometer."""
    node.child("TrajectoryFollowingMode").choice("followingMode", ("position", "follow"))
    (legs, skipped), clock = _legs(node, stage), node.child("TimeReference").child("None", "Timing")
    is_timed = clock.tag == "Timing"
    if is_timed and skipped:
        raise node.unsupported("initialDistanceOffset together with Timing")
    points: dict[str, list] = {"station": [], "lateral": [], "course": [], "speed": []}
    for leg in legs:
        stage.turn(own, leg.heading, node)
        if own.category != "Pedestrian":
            _refuse_sliding(leg)
        ends = max(leg.from_m, skipped), leg.from_m + leg.length
        xs = _times(leg, clock) if is_timed else [end - skipped for end in ends]
        if leg is legs[0]:
            points["speed"].append([xs[0], 0.0])  # it waits there for the first time
        for x, distance in zip(xs, ends, strict=True):
            station, lateral, course = stage.on_bench(own, leg.at(distance))
            speed = leg.length / (xs[1] - xs[0]) if is_timed else 0.0
            values = station.constant, lateral.constant, course, speed
            for series, value in zip(points.values(), values, strict=True):
                series.append([x, value])
    how: dict[str, Any] = {}
    if not is_timed:
        del points["speed"]
        how = {"along": own.key("odometer"), "from_here": True}
    elif clock.choice("domainAbsoluteRelative", ("absolute", "relative")) == "absolute":
        how = {"along": "scene_time"}
    own.lane_moves.append(node)
    name = stage.emit(when, set={own.key(key): each for key, each in points.items()}, **how)
    own.paths.append(name)
    if is_timed:
        own.timed_paths.append(name)
    return f"{name}.done"


def _refuse_sliding(leg: Leg) -> None:
    """An outline points the way that it goes. At a corner, one end of a leg may point elsewhere."""
    if len(leg.stated) == 2 and all(math.cos(h - leg.heading) < _ALONG for _, h in leg.stated):
        raise leg.stated[0][0].unsupported("a heading backwards or sideways to the trajectory")


def _times(leg: Leg, clock: Node) -> list[float]:
    if not leg.times or leg.times[1] <= leg.times[0]:
        raise clock.error("needs a time on every vertex, each later than the one before")
    return [time * clock.positive("scale") + clock.number("offset") for time in leg.times]


def synchronize(node: Node, own: Entity, when: str, stage: Stage) -> str:
    master = stage.entity(node, "masterEntityRef")
    for tolerance in ("targetTolerance", "targetToleranceMaster"):
        node.number(tolerance, 0.0)  # it aims at the positions themselves

    def left(entity: Entity, tag: str) -> str:
        target = fixed_position(node.child(tag), stage).point
        return str(target.seen_from(stage.point(entity, node), stage.heading(entity, node)).x)

    meet: dict[str, Any] = {
        "own_m": left(own, "TargetPosition"),
        "other_m": left(master, "TargetPositionMaster"),
        "other_speed": master.key("speed"),
    }
    speed: float | str = "any"
    how = {}
    if final := node.find("FinalSpeed"):
        final = final.child("AbsoluteSpeed", "RelativeSpeedToMaster")
        speed = final.number("value", least=0 if final.tag == "AbsoluteSpeed" else -math.inf)
        if final.tag == "RelativeSpeedToMaster":
            speed, how = 0.0, {"relative_to": str(relative_speed(final, master, stage))}
        if steady := final.find("TargetDistanceSteadyState"):
            meet["steady_m"] = steady.number("distance", least=0)
        if steady := final.find("TargetTimeSteadyState"):
            meet["steady_s"] = steady.number("time", least=0)
    settings = {own.key("speed"): speed}
    return f"{stage.emit(when, set=settings, meet=meet, end=own.timed_paths, **how)}.done"


def relative_speed(node: Node, other: Entity, stage: Stage) -> Sum:
    is_delta = node.choice("speedTargetValueType", _RELATIVE) == "delta"
    value = node.number("value")
    return stage.speed(other) + value if is_delta else stage.speed(other) * value
