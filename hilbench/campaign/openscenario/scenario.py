"""One run of a scenario file, as the tables of a scenario."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from hilbench.campaign.openscenario import actions
from hilbench.campaign.openscenario.conditions import trigger
from hilbench.campaign.openscenario.document import Element, Files
from hilbench.campaign.openscenario.expressions import Value
from hilbench.campaign.openscenario.geometry import is_parallel
from hilbench.campaign.openscenario.lateral import timing
from hilbench.campaign.openscenario.nodes import TYPES, Node, Reading, type_of
from hilbench.campaign.openscenario.paths import trajectory_start
from hilbench.campaign.openscenario.positions import position
from hilbench.campaign.openscenario.roads import Network
from hilbench.campaign.openscenario.stage import RELEASE, TRUE, Entity, Stage
from hilbench.campaign.openscenario.storyboard import Storyboard
from hilbench.errors import suggest
from hilbench.quantities import MAX_ACTORS, WHEELS

TIME_IS_UP = "the time is up"  # the event that ends a file with no StopTrigger
_EGO_NAMES = ("ego", "vut", "hero", "egovehicle", "ego_vehicle", "sut")
_CATEGORIES = ("Vehicle", "Pedestrian", "MiscObject")
_ECU_BRAKES = " or ".join(
    [
        *("accel_request < 0", "aeb_accel_request < 0", "brake_force_request != 0"),
        *(f"brake_add_{wheel} > 0" for wheel in WHEELS),
        *(f"brake_pressure_{wheel} > 0" for wheel in WHEELS),
    ]
)


class Options(NamedTuple):
    ego: str  # empty: found by its name
    mu: float
    cg_to_nose_m: float
    duration_s: float  # of a file with no StopTrigger


def translate(
    root: Element, files: Files, given: Mapping[str, Value], options: Options
) -> dict[str, Any]:
    header = Node(root, Reading(files), {}).child("FileHeader")
    reading = Reading(files, header.whole("revMinor"))
    scenario = Node(root, reading, {}).declare(given)
    _open_catalogs(scenario)
    logic = scenario.under("RoadNetwork", "LogicFile")
    path = files.beside(root, logic[0].text("filepath")) if logic else None
    network = Network(files.load(path, "OpenDRIVE") if path else None, files)
    entities = _entities(scenario.child("Entities"), options.ego)
    stage = Stage(network, entities, next(each for each in entities.values() if not each.label))
    stage.mu = options.mu
    _declare_variables(scenario, stage)
    board = scenario.child("Storyboard")
    tables = _initialise(board.child("Init").child("Actions"), stage, options)
    stories = Storyboard(stage)
    for story in board.all("Story"):
        stories.add_story(story)
    stop = board.find("StopTrigger")
    if stop and stop.all():
        stage.emit(trigger(stop, stage), "the StopTrigger", stop=True)
    else:
        stage.emit(f"scene_time >= {options.duration_s!r}", TIME_IS_UP, stop=True)
    stories.link()
    _refuse_changes(stage)
    reading.refuse_unread()
    events = [
        {"name": RELEASE, "when": _ECU_BRAKES, "set": {"speed_hold": "off"}},
        *stage.events,
        {"name": "_contact", "when": "contact", "stop": True},
    ]
    return tables | {"event": events}


def _open_catalogs(scenario: Node) -> None:
    files, catalogs = scenario.reading.files, scenario.reading.catalogs
    for location in scenario.under("CatalogLocations"):
        folder = files.beside(scenario.element, location.child("Directory").text("path"))
        for path in sorted(folder.glob("*.[xX][oO][sS][cC]")):
            for catalog in files.load(path, "OpenSCENARIO").children:
                if catalog.tag == "Catalog":
                    entries = {each.attributes.get("name", ""): each for each in catalog.children}
                    catalogs.setdefault(catalog.attributes.get("name", ""), {}).update(entries)


def _entities(holder: Node, ego: str) -> dict[str, Entity]:
    objects = holder.all("ScenarioObject")
    names = [each.text("name") for each in objects]
    usual = [name for name in names if name.casefold() in _EGO_NAMES]
    ego = ego or (usual[0] if len(usual) == 1 else "")
    if ego not in names:
        raise holder.error(
            "say which is the car under test, with the procedure's parameter `ego`; "
            + suggest(ego, names)
        )
    if not 2 <= len(objects) <= MAX_ACTORS + 1:
        raise holder.error(f"needs from 1 to {MAX_ACTORS} entities besides the car under test")
    entities: dict[str, Entity] = {}
    spans: dict[str, tuple[float, float]] = {}  # from each one's underside to its top
    for number, (name, node) in enumerate(zip(names, objects, strict=True)):
        if name in entities:
            raise node.error(f"two are called {name}")
        for controller in node.all("ObjectController"):
            if name != ego:
                raise controller.unsupported("a controller on another road user")
            controller.pass_over()
        body = node.child("CatalogReference", *_CATEGORIES).resolved(*_CATEGORIES)
        box = body.child("BoundingBox")
        size, centre = box.child("Dimensions"), box.child("Center")
        is_plain = re.fullmatch(r"[A-Za-z]\w*", name) and name != "books"
        entities[name] = Entity(
            node,
            name,
            "" if name == ego else name if is_plain else f"_entity{number}",
            body.tag,
            size.positive("length"),
            size.positive("width"),
            (centre.number("x"), centre.number("y")),
        )
        middle, half = centre.number("z", 0.0), size.number("height", 0.0) / 2
        spans[name] = middle - half, middle + half
    for name, (underside, _) in spans.items():
        if underside > spans[ego][1]:
            raise entities[name].node.unsupported(f"{name}, which the car would pass under,")
    return entities


def _descendants(element: Element) -> Iterator[Element]:
    for child in element.children:
        yield child
        yield from _descendants(child)


def _declare_variables(scenario: Node, stage: Stage) -> None:
    """Before 1.2, actions set parameters. Those parameters become variables too."""
    for node in scenario.under("VariableDeclarations", "VariableDeclaration"):
        kind = node.choice("variableType", TYPES)
        stage.declare(node, "variable", node.declared_name(), kind, node.typed("value", kind))
    entries = (each for catalog in scenario.reading.catalogs.values() for each in catalog.values())
    changed = {
        each.attributes.get("parameterRef", "").removeprefix("$")
        for top in (scenario.element, *(entry for entry in entries if entry.tag == "Maneuver"))
        for each in _descendants(top)
        if each.tag == "ParameterAction"
    }
    for name, value in scenario.scope.items():
        if name in changed:
            stage.declare(scenario, "parameter", name, type_of(value), value)


def _initialise(init: Node, stage: Stage, options: Options) -> dict[str, Any]:
    """What takes no time becomes the start. The rest becomes events at time 0."""
    listed = [
        (stage.entity(private), actions.kind_of(action))
        for private in init.all("Private")
        for action in private.all("PrivateAction")
    ]
    later = _place(listed, stage)
    ego = stage.ego
    start, centre = stage.start(ego), stage.centre(ego)
    road = start.road or stage.network.road_at(start.point, ego.node)
    if road and not is_parallel(road.heading, start.heading):
        raise ego.node.unsupported("a car under test that does not start along its road")
    stage.direction = start.heading
    if road:
        is_against = math.cos(road.heading - start.heading) < 0
        stage.direction = road.heading + math.pi * is_against
    stage.ego_ahead = options.cg_to_nose_m - ego.length / 2
    lane, offset = stage.lane(ego, ego.node) if road else 0, 0.0
    if road:  # lateral = 0 is the centre of its lane, as the camera sees it
        offset = (road.locate(centre).y.constant - road.centre(lane)) * (-1 if is_against else 1)
    stage.origin = centre.moved(stage.direction, -stage.ego_ahead, -offset)
    mu = stage.mu
    for node in init.all("GlobalAction", "UserDefinedAction"):
        if node.tag == "GlobalAction" and node.child().tag == "EnvironmentAction":
            share = actions.friction_share(node.child())
            mu = mu if share is None else stage.mu * share
        else:
            actions.global_action(node, TRUE, stage)
    for own, node in later:
        # A trajectory's vertices are relative to where the others start.
        stage.live = node.tag != "FollowTrajectoryAction"
        actions.private_action(node, own, TRUE, stage)
    stage.live = True
    speed_kph, width = ego.speed * 3.6, road.width(lane) if road else 3.5
    return {
        "road": {"mu": mu, "lane_width_m": width},
        "start": {"speed_kph": speed_kph, "lateral_m": offset}
        | {"length_m": ego.length, "width_m": ego.width},
        "driver": {"steering": "lane", "lane_target": offset, "speed_hold_kph": speed_kph}
        | stage.initial,
        "traffic": {e.label: _actor(e, stage, options) for e in stage.entities.values() if e.label},
    }


def _place(listed: list[tuple[Entity, Node]], stage: Stage) -> list[tuple[Entity, Node]]:
    """Set each entity's start and speed. Returns the actions that go on from there."""
    later, speeds, distances, teleports = [], [], [], []
    for own, node in listed:
        if node.tag == "TeleportAction":
            teleports.append((own, node.child("Position")))
            own.place = own.place or partial(position, node.child("Position"), stage)
            continue
        if node.tag == "FollowTrajectoryAction":
            own.place = partial(trajectory_start, node, stage)
        if node.tag == "SpeedAction" and not timing(node.child("SpeedActionDynamics")):
            speeds.append((own, node))
            if not actions.speed_target(node, stage)[1]:
                continue
        if node.tag == "LongitudinalDistanceAction":
            distances.append((own, node))
            if not node.flag("continuous"):
                continue
        later.append((own, node))
    for _ in speeds:  # one may be relative to another, in any order
        for own, node in speeds:
            target = node.child("SpeedActionTarget").child()
            if target.tag == "RelativeTargetSpeed" and stage.entity(target) is own:
                raise target.unsupported("a start speed relative to its own")
            own.speed = actions.speed_target(node, stage)[0].constant
    for entity in stage.entities.values():
        stage.start(entity)
    for own, place in teleports:
        if sum(each is own for each, _ in teleports) > 1:
            raise place.error(f"Init has two TeleportActions for {own.name}")
        position(place, stage)  # checked even if a trajectory takes its place
    for own, node in distances:
        places, ahead = actions.distance_places(node, own, stage)
        own.start = places.get(1 if ahead.constant >= 0 else -1) or next(iter(places.values()))
    if stage.ego.speed < 0:
        raise stage.ego.node.unsupported("a car under test that reverses")
    return later


def _actor(entity: Entity, stage: Stage, options: Options) -> dict[str, Any]:
    station, lateral, course = stage.on_bench(entity, stage.start(entity))
    return {
        "kind": "pedestrian" if entity.category == "Pedestrian" else "car",
        "gap_m": station.constant - entity.reach(course) - options.cg_to_nose_m,
        "lateral_m": lateral.constant,
        "speed_kph": entity.speed * 3.6,
        "course_deg": math.degrees(course),
        "length_m": entity.length,
        "width_m": entity.width,
    }


def _refuse_changes(stage: Stage) -> None:
    for entity in stage.entities.values():
        for what, changes in (("heading", entity.turns), ("lane", entity.lane_moves)):
            if changes and what in entity.needs:
                raise entity.needs[what].error(
                    f"not supported here: it needs {entity.name} to keep its {what}, which "
                    f"{changes[0].tag} in line {changes[0].element.line} changes"
                )
        for node, action in entity.lacking_lanes:  # unless something else has moved it by then
            if all(each.element is action.element for each in entity.lane_moves):
                raise node.error(f"the road has no such lane beside {entity.name}")
