"""Turns a scenario's tables into the world's arrays."""

import math
import re

from hilbench.errors import InputError, located
from hilbench.native import Record
from hilbench.quantities import ACTOR_KINDS, MAX_ACTORS, NEUTRAL
from hilbench.world.names import Names
from hilbench.world.program import Program
from hilbench.world.road import MAX_PATCHES, MAX_SECTIONS
from hilbench.world.scenario import Event, Road, Scenario
from hilbench.world.state import LANE

_OUTLINES = {"car": (4.0, 1.7), "pedestrian": (0.6, 0.5), "plate": (3.7, 2.4)}
_LEAST_RADIUS_M = 0.5


def build_scene(scene: Record, script: Record, scenario: Scenario) -> Program:
    """Fill a zeroed scene and script."""
    _limit("traffic", scenario.traffic, MAX_ACTORS)
    program = Program(script, Names(scenario.traffic))
    scene["initial"] = NEUTRAL
    scene["start_speed"] = scenario.start.speed_kph / 3.6
    scene["start_lateral"] = scenario.start.lateral_m
    scene["start_heading"] = math.radians(scenario.start.heading_deg)
    scene["own_length"] = scenario.start.length_m or 0.0
    scene["own_width"] = scenario.start.width_m or 0.0
    scene["radar_range"] = scenario.radar.range_m
    scene["radar_cos"] = math.cos(math.radians(scenario.radar.field_of_view_deg / 2))
    _build_road(scene["road"], scenario.road, program.names)

    def initially(key: str, label: str, value: object) -> None:
        with located(key):
            name = program.names.settable(label)
            if isinstance(value, list):
                program.add_move(name, value, Event(), [])
                value = value[0][1]
            scene["initial"][name.cell] = name.to_setting(value)

    initially("road.mu", "mu", scenario.road.mu)
    initially("road.grade", "grade", scenario.road.grade)
    if any(section.radius_m for section in scenario.road.sections):
        initially("road.sections", "steering", LANE)
    for label, value in scenario.driver.items():
        initially(f"driver.{label}", label, value)
    scene["actor_count"] = len(scenario.traffic)
    for body, (label, actor) in zip(scene["bodies"], scenario.traffic.items(), strict=False):
        if not re.fullmatch(r"[^\W\d][\w-]*", label) or label == "books":
            raise InputError(f"traffic.{label}: name it with letters, digits and _, not `books`")
        length, width = _OUTLINES[actor.kind]
        body["kind"] = ACTOR_KINDS.index(actor.kind)
        body["half_length"] = (actor.length_m or length) / 2
        body["half_width"] = (actor.width_m or width) / 2
        for key in ("gap_m", "lateral_m", "speed_kph", "course_deg"):
            initially(f"traffic.{label}.{key}", f"{label}.{key}", getattr(actor, key))
    program.add_events(scenario.event)
    return program


def _limit(key: str, items: list | dict, most: int) -> None:
    if len(items) > most:
        raise InputError(f"{key}: {len(items)} entries, over the limit of {most}")


def _build_road(record: Record, road: Road, names: Names) -> None:
    _limit("road.sections", road.sections, MAX_SECTIONS)
    _limit("road.patches", road.patches, MAX_PATCHES)
    record["lane_width"], record["marking_width"] = road.lane_width_m, road.marking_width_m
    sections, station = record["sections"], 0.0
    for index, section in enumerate(road.sections):
        if 0 < abs(section.radius_m) < _LEAST_RADIUS_M:
            raise InputError(
                f"road.sections.{index}.radius_m = {section.radius_m}: "
                f"the least is {_LEAST_RADIUS_M} m, or 0 for a straight"
            )
        station += section.length_m
        sections["curvature"][index + 1] = 1 / section.radius_m if section.radius_m else 0.0
        sections["station"][index + 2] = station
    record["section_count"] = len(road.sections) + 2 if road.sections else 1
    for index, patch in enumerate(road.patches):
        with located(f"road.patches.{index}"):
            if patch.from_m >= patch.to_m or patch.right_m >= patch.left_m:
                raise InputError("covers nothing: from_m must be below to_m, right_m below left_m")
            mu = names.settable("mu").to_setting(patch.mu)
        record["patches"][index] = (mu, patch.from_m, patch.to_m, patch.right_m, patch.left_m)
    record["patch_count"] = len(road.patches)
