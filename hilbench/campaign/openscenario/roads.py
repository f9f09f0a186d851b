"""The straight, level roads of an OpenDRIVE file, with lanes of constant width."""

import math
from contextlib import suppress

from hilbench.campaign.openscenario.document import Element, Files
from hilbench.campaign.openscenario.geometry import ORIGIN, Point
from hilbench.campaign.openscenario.nodes import Node, Reading
from hilbench.errors import InputError, suggest

_ONLY = "only straight, level roads with lanes of constant width are supported"


class Road:
    """`lanes` maps each lane's id to its right and left edge, from right to left."""

    def __init__(self, node: Node) -> None:
        self.name, self.length = node.text("id"), node.number("length")
        self.origin, self.heading = _reference_line(node)
        for joint in node.under("link"):
            raise joint.unsupported("a road that joins another")
        for holder in ("elevationProfile", "lateralProfile"):
            _constant(node.under(holder), node)
        lanes = node.child("lanes")
        offset = _constant(lanes.all("laneOffset"), lanes)
        sections = [_lanes(section, offset) for section in lanes.all("laneSection")]
        if not sections or not sections[0] or any(each != sections[0] for each in sections):
            raise lanes.error(_ONLY)
        self.lanes = sections[0]

    def centre(self, lane: int) -> float:
        return sum(self.lanes[lane]) / 2

    def width(self, lane: int) -> float:
        return self.lanes[lane][1] - self.lanes[lane][0]

    def lane_at(self, t: float) -> int:
        """Beside the road, that is the outermost."""
        return next((id for id, (_, left) in self.lanes.items() if t < left), max(self.lanes))

    def beside(self, lane: int, steps: int) -> int | None:
        """The lane that many further to the left. The centre line is no lane."""
        ids = list(self.lanes)
        return ids[index] if 0 <= (index := ids.index(lane) + steps) < len(ids) else None

    def locate(self, point: Point) -> Point:
        return point.seen_from(self.origin, self.heading)


class Network:
    def __init__(self, root: Element | None, files: Files) -> None:
        roads = Node(root, Reading(files), {}).all("road") if root else []
        self._nodes = {road.text("id"): road for road in roads}
        self._roads: dict[str, Road] = {}
        sections = (each for road in roads for each in road.under("lanes", "laneSection"))
        for lane in (lane for each in sections for side in each.all() for lane in side.all("lane")):
            for material in lane.all("material") if lane.text("type", "") == "driving" else ():
                if material.number("friction", 1.0) != 1:
                    raise material.error(
                        "a lane's own friction is not supported; remove it, and set the "
                        "procedure's parameter `friction`"
                    )

    def road(self, name: str, asker: Node) -> Road:
        if name not in self._nodes:
            raise asker.error(f"the LogicFile has no road {name}; {suggest(name, self._nodes)}")
        if name not in self._roads:
            self._roads[name] = Road(self._nodes[name])
        return self._roads[name]

    def road_at(self, point: Point, asker: Node) -> Road | None:
        """None if there are no roads at all."""
        for name in self._nodes:
            with suppress(InputError):
                road = self.road(name, asker)
                s, t = (each.constant for each in road.locate(point))
                right, left = road.lanes[road.lane_at(t)]
                if -1e-6 <= s <= road.length and right <= t <= left:
                    return road
        if self._nodes:
            raise asker.error(f"is on no road that can be read: {_ONLY}")
        return None


def _reference_line(road: Node) -> tuple[Point, float]:
    pieces = road.child("planView").all("geometry")
    if not pieces:
        raise road.error("needs a geometry")
    starts = [ORIGIN.moved(0.0, piece.number("x"), piece.number("y")) for piece in pieces]
    heading = pieces[0].number("hdg")
    for piece, start in zip(pieces, starts, strict=True):
        for shape in piece.all("arc", "spiral", "poly3", "paramPoly3"):
            raise shape.error(_ONLY)
        turn = math.remainder(piece.number("hdg") - heading, math.tau)
        if abs(turn) > 1e-5 or abs(start.seen_from(starts[0], heading).y.constant) > 0.01:
            raise piece.error(_ONLY)
    return starts[0], heading


def _constant(polynomials: list[Node], holder: Node) -> float:
    """The one value of a + b s + c s^2 + d s^3 over all its pieces."""
    values = {each.number("a", 0.0) for each in polynomials}
    for each in polynomials:
        banked = each.tag not in ("elevation", "width", "laneOffset") and each.number("a", 1.0)
        if banked or any(abs(each.number(name, 0.0)) > 1e-9 for name in "bcd"):
            raise each.error(_ONLY)
    if len(values) > 1:
        raise holder.error(_ONLY)
    return values.pop() if values else 0.0


def _lanes(section: Node, offset: float) -> dict[int, tuple[float, float]]:
    edges = {}
    for side, sign in (("left", 1), ("right", -1)):
        inner = offset
        for lane in sorted(section.under(side, "lane"), key=lambda lane: abs(lane.whole("id"))):
            if not lane.all("width"):
                raise lane.error(f"needs a width: {_ONLY}")
            outer = inner + sign * _constant(lane.all("width"), lane)
            edges[lane.whole("id")], inner = (min(inner, outer), max(inner, outer)), outer
    return dict(sorted(edges.items()))
