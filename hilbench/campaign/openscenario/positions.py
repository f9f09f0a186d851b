"""Positions and polylines, in the file's world coordinates."""

import math
from itertools import pairwise
from typing import NamedTuple

from hilbench.campaign.openscenario.geometry import ORIGIN, Point, Sum
from hilbench.campaign.openscenario.nodes import Node
from hilbench.campaign.openscenario.roads import Road
from hilbench.campaign.openscenario.stage import Pose, Stage
from hilbench.errors import suggest


class Leg(NamedTuple):
    """A straight piece of a polyline."""

    start: Point
    heading: float
    length: float
    from_m: float
    times: tuple[float, float] | None
    stated: tuple[tuple[Node, float], ...]  # its vertices that give a heading, and that heading

    def at(self, distance: float) -> Pose:
        return Pose(self.start.moved(self.heading, distance - self.from_m), self.heading)


def position(holder: Node, stage: Stage) -> Pose:
    node = holder.child()
    if node.tag == "WorldPosition":
        return Pose(ORIGIN.moved(0.0, node.number("x"), node.number("y")), node.number("h", 0.0))
    if node.tag in ("RoadPosition", "LanePosition"):
        road = stage.network.road(node.text("roadId"), node)
        if node.tag == "RoadPosition":
            t = node.number("t")
        else:
            t = road.centre(lane_of(node, "laneId", road)) + node.number("offset", 0.0)
        return _on_road(node, road, Sum(node.number("s")), Sum(t))
    if node.tag == "TrajectoryPosition":
        distance = node.number("s", least=0)
        legs = polyline(node.child("TrajectoryRef").child(), stage)
        pose = leg_at(legs, distance, node).at(distance)
        point = pose.point.moved(pose.heading, 0.0, node.number("t", 0.0))
        return Pose(point, _oriented(node, pose.heading))
    if node.tag in ("RelativeWorldPosition", "RelativeObjectPosition"):
        other = stage.entity(node)
        heading = stage.heading(other, node)
        axis = heading if node.tag == "RelativeObjectPosition" else 0.0
        point = stage.point(other, node).moved(axis, node.number("dx"), node.number("dy"))
        return Pose(point, _oriented(node, heading))
    if node.tag in ("RelativeRoadPosition", "RelativeLanePosition"):
        return _beside(node, stage)
    raise node.unsupported()


def fixed_position(holder: Node, stage: Stage) -> Pose:
    pose = position(holder, stage)
    if not pose.point.is_fixed:
        raise holder.unsupported("outside Init, a position relative to an entity")
    return pose


def lane_of(node: Node, attribute: str, road: Road) -> int:
    if (lane := node.whole(attribute)) not in road.lanes:
        known = suggest("", map(str, road.lanes))
        raise node.error(f"road {road.name} has no lane {lane}; {known}")
    return lane


def polyline(reference: Node, stage: Stage) -> list[Leg]:
    trajectory = reference.resolved("Trajectory")
    if trajectory.flag("closed"):
        raise trajectory.unsupported("a closed trajectory")
    shape = trajectory.child("Shape").child()
    if shape.tag != "Polyline":
        raise shape.unsupported()
    vertices = shape.all("Vertex")
    poses = [fixed_position(vertex.child("Position"), stage) for vertex in vertices]
    points = [pose.point for pose in poses]
    times = [vertex.number("time") for vertex in vertices if vertex.has("time")]
    legs: list[Leg] = []
    heading, from_m = math.nan, 0.0
    for index, (start, end) in enumerate(pairwise(points)):
        dx, dy = (each.constant for each in end.seen_from(start, 0.0))
        length = math.hypot(dx, dy)
        heading = math.atan2(dy, dx) if length > 1e-9 else heading
        span = (times[index], times[index + 1]) if len(times) == len(points) else None
        ends = zip(vertices[index : index + 2], poses[index : index + 2], strict=True)
        stated = tuple((vertex, pose.heading) for vertex, pose in ends if _gives_heading(vertex))
        legs.append(Leg(start, heading, length, from_m, span, stated))
        from_m += length
    if math.isnan(heading):
        raise shape.error("needs two vertices that lie apart")
    first = next(leg.heading for leg in legs if not math.isnan(leg.heading))
    return [leg._replace(heading=first) if math.isnan(leg.heading) else leg for leg in legs]


def _gives_heading(vertex: Node) -> bool:
    place = vertex.child("Position").child()
    return place.has("h") or bool(place.find("Orientation"))


def leg_at(legs: list[Leg], distance: float, asker: Node) -> Leg:
    for leg in legs:
        if distance <= leg.from_m + leg.length + 1e-6:
            return leg
    raise asker.error(f"{distance:g} m is past the trajectory's end")


def _beside(node: Node, stage: Stage) -> Pose:
    other = stage.entity(node)
    road = stage.road(other, node)
    s, t = road.locate(stage.point(other, node))
    if node.tag == "RelativeRoadPosition":
        return _on_road(node, road, s + node.number("ds"), t + node.number("dt"))
    lane = road.beside(stage.lane(other, node), node.whole("dLane"))
    if lane is None:
        raise node.error(f"road {road.name} has no lane at dLane = {node.whole('dLane')}")
    if node.has("dsLane"):
        facing = math.cos(stage.heading(other, node) - road.heading)
        ds = math.copysign(1, facing) * node.number("dsLane")
    else:
        ds = node.number("ds")
    return _on_road(node, road, s + ds, Sum(road.centre(lane) + node.number("offset", 0.0)))


def _on_road(node: Node, road: Road, s: Sum, t: Sum) -> Pose:
    return Pose(road.origin.moved(road.heading, s, t), _oriented(node, road.heading), road)


def _oriented(node: Node, reference: float) -> float:
    if not (orientation := node.find("Orientation")):
        return reference
    default = "relative" if node.reading.minor >= 3 else "absolute"
    is_relative = orientation.choice("type", ("relative", "absolute"), default) == "relative"
    return orientation.number("h", 0.0) + (reference if is_relative else 0.0)
