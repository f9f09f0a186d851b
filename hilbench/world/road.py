"""The road: a chain of straights and arcs, and the friction on it.

Road coordinates are station (along the start lane's centre) and lateral (to its left).
"""

import math

import numpy as np

from hilbench.native import Record, i64, inner

MAX_SECTIONS, MAX_PATCHES = 256, 64

SECTION = np.dtype([(n, "f8") for n in ("station", "curvature", "x", "y", "heading")], align=True)
PATCH = np.dtype([(n, "f8") for n in ("mu", "start", "end", "right", "left")], align=True)
ROAD = np.dtype(
    [
        ("lane_width", "f8"),
        ("marking_width", "f8"),
        ("section_count", "i8"),
        ("patch_count", "i8"),
        # The first and last sections are straights without end.
        ("sections", SECTION, (MAX_SECTIONS + 2,)),
        ("patches", PATCH, (MAX_PATCHES,)),
    ],
    align=True,
)


@inner
def section_at(road: Record, station: float) -> int:
    low, high = i64(0), road.section_count - 1
    while low < high:
        middle = (low + high + 1) // 2
        if road.sections[middle].station <= station:
            low = middle
        else:
            high = middle - 1
    return low


@inner
def _pose(section: Record, station: float, lateral: float) -> tuple[float, float, float]:
    along = station - section.station
    half_turn = 0.5 * section.curvature * along
    chord = along if half_turn == 0.0 else along * math.sin(half_turn) / half_turn
    mean, heading = section.heading + half_turn, section.heading + 2.0 * half_turn
    if heading == 0.0 and half_turn == 0.0:
        return section.x + along, section.y + lateral, 0.0
    return (
        section.x + chord * math.cos(mean) - lateral * math.sin(heading),
        section.y + chord * math.sin(mean) + lateral * math.cos(heading),
        heading,
    )


@inner
def to_world(road: Record, station: float, lateral: float) -> tuple[float, float, float]:
    """x, y and the road's heading there."""
    return _pose(road.sections[section_at(road, station)], station, lateral)


@inner
def lay(road: Record, x: float, y: float, heading: float) -> None:
    """Put station 0 at a pose, and each section at the end of the one before."""
    for i in range(road.section_count):
        section = road.sections[i]
        if i > 0:
            x, y, heading = _pose(road.sections[i - 1], section.station, 0.0)
        section.x, section.y, section.heading = x, y, heading


@inner
def locate(road: Record, x: float, y: float, near: float) -> tuple[float, float, float, float]:
    """Station, lateral, heading and curvature of the road at a point close to station `near`."""
    section = road.sections[section_at(road, near)]
    near_x, near_y, heading = _pose(section, near, 0.0)
    cos, sin, bend = math.cos(heading), math.sin(heading), section.curvature
    ahead, left = cos * (x - near_x) + sin * (y - near_y), cos * (y - near_y) - sin * (x - near_x)
    if bend == 0.0:
        return near + ahead, left, heading, 0.0
    turn = math.atan2(bend * ahead, 1.0 - bend * left)
    lateral = (1.0 - math.hypot(bend * ahead, 1.0 - bend * left)) / bend
    return near + turn / bend, lateral, heading + turn, bend


@inner
def friction(road: Record, station: float, lateral: float, elsewhere: float) -> float:
    mu = elsewhere
    for i in range(road.patch_count):
        patch = road.patches[i]
        if patch.start <= station < patch.end and patch.right <= lateral < patch.left:
            mu = patch.mu
    return mu
