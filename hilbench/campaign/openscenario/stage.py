"""What one run has so far: its entities, where they are, and the events written for them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hilbench.campaign.openscenario.expressions import Value
from hilbench.campaign.openscenario.geometry import ASKEW, ORIGIN, Point, Sum, wrapped
from hilbench.campaign.openscenario.nodes import Node
from hilbench.campaign.openscenario.roads import Network, Road
from hilbench.errors import suggest
from hilbench.quantities import VARIABLES
from hilbench.world.script import MAX_ACTIONS, MAX_TERMS

TRUE, FALSE = "scene_time >= 0", "scene_time < 0"
NEXT_TICK_S = 1e-6
RELEASE = "release"  # the event by which the driver lets the ECU brake


class Pose(NamedTuple):
    """Of an entity's reference point, in the file's world coordinates."""

    point: Point
    heading: float
    road: Road | None = None


@dataclass(eq=False)
class Entity:
    node: Node
    name: str
    label: str  # in the scenario's tables; empty for the car under test
    category: str  # Vehicle, Pedestrian or MiscObject
    length: float
    width: float
    centre: tuple[float, float]  # of the outline, from the reference point
    speed: float = 0.0
    start: Pose | None = None
    place: Callable[[], Pose] | None = None  # finds `start`, when it is first asked for
    # Some formulas hold only while its "heading" or "lane" stays. Who needs it, and who changes it:
    needs: dict[str, Node] = field(default_factory=dict)
    turns: list[Node] = field(default_factory=list)
    lane_moves: list[Node] = field(default_factory=list)
    lacking_lanes: list[tuple[Node, Node]] = field(default_factory=list)  # target, its action
    paths: list[str] = field(default_factory=list)  # the events that lead it along trajectories
    timed_paths: list[str] = field(default_factory=list)

    def key(self, quantity: str) -> str:
        return f"{self.label}.{quantity}" if self.label else quantity

    def reach(self, turn: float) -> float:
        """Half the outline's extent along a direction that is `turn` from its heading."""
        return (abs(math.cos(turn)) * self.length + abs(math.sin(turn)) * self.width) / 2


class Variable(NamedTuple):
    key: str
    kind: str


class Stage:
    """Until `live` is set, entities are where they start; from then on, wherever they are."""

    def __init__(self, network: Network, entities: dict[str, Entity], ego: Entity) -> None:
        self.network, self.entities, self.ego = network, entities, ego
        self.live = False
        self.origin, self.direction = ORIGIN, 0.0  # of the bench's station and lateral
        self.ego_ahead = 0.0  # from the car's station to the centre of its outline
        self.mu = 1.0
        self.events: list[dict[str, Any]] = []
        self.moves: list[str] = []  # the events that set something
        self.variables: dict[tuple[str, str], Variable] = {}  # by "variable" or "parameter", name
        self.initial: dict[str, float] = {}
        self.references: dict[str, Node] = {}  # a stand-in name, and the condition that uses it
        self._codes: dict[str, float] = {}
        self._count = 0

    def entity(self, node: Node, attribute: str = "entityRef") -> Entity:
        if (name := node.text(attribute)) not in self.entities:
            raise node.error(f"no entity is called {name}; {suggest(name, self.entities)}")
        return self.entities[name]

    def start(self, entity: Entity) -> Pose:
        if not entity.start:
            place, entity.place = entity.place, None
            if not place:
                raise entity.node.error(
                    f"{entity.name} has no start: Init needs a TeleportAction for it, to a "
                    "position that does not depend on its own"
                )
            entity.start = place()
        return entity.start

    def heading(self, entity: Entity, asker: Node) -> float:
        if self.live:
            entity.needs.setdefault("heading", asker)
        return self.start(entity).heading

    def turn(self, entity: Entity, heading: float, asker: Node) -> None:
        if abs(wrapped(heading - self.start(entity).heading)) > ASKEW:
            entity.turns.append(asker)

    def road(self, entity: Entity, asker: Node) -> Road:
        start = self.start(entity)
        if not (road := start.road or self.network.road_at(start.point, asker)):
            raise asker.error("needs a road: give RoadNetwork a LogicFile")
        return road

    def lane(self, entity: Entity, asker: Node) -> int:
        if self.live:
            entity.needs.setdefault("lane", asker)
        road = self.road(entity, asker)
        return road.lane_at(road.locate(self.start(entity).point).y.constant)

    def centre(self, entity: Entity) -> Point:
        if not self.live:
            start = self.start(entity)
            return start.point.moved(start.heading, *entity.centre)
        ahead = Sum.of(entity.key("station")) + (0.0 if entity.label else self.ego_ahead)
        return self.origin.moved(self.direction, ahead, Sum.of(entity.key("lateral")))

    def point(self, entity: Entity, asker: Node) -> Point:
        """Its reference point."""
        heading = self.heading(entity, asker) if any(entity.centre) else 0.0
        return self.centre(entity).moved(heading + math.pi, *entity.centre)

    def speed(self, entity: Entity) -> Sum:
        return Sum.of(entity.key("speed")) if self.live else Sum(entity.speed)

    def on_bench(self, entity: Entity, pose: Pose) -> tuple[Sum, Sum, float]:
        """The station, lateral and course that put the entity there."""
        centre = pose.point.moved(pose.heading, *entity.centre)
        return *centre.seen_from(self.origin, self.direction), wrapped(
            pose.heading - self.direction
        )

    def declare(self, node: Node, space: str, name: str, kind: str, value: Value) -> None:
        if len(self.variables) == VARIABLES:
            raise node.error(f"more than the limit of {VARIABLES} variables")
        variable = self.variables[space, name] = Variable(f"variable_{len(self.variables)}", kind)
        self.initial[variable.key] = self.code(value)

    def variable(self, node: Node, space: str) -> Variable:
        name = node.declared_name(f"{space}Ref")
        if (space, name) not in self.variables:
            known = (each for kind, each in self.variables if kind == space)
            raise node.error(f"no {space} {name} is declared; {suggest(name, known)}")
        return self.variables[space, name]

    def code(self, value: Value) -> float:
        """A cell holds numbers, so each text gets one."""
        if isinstance(value, str):
            return self._codes.setdefault(value, float(len(self._codes)))
        return float(value)

    def new_name(self) -> str:
        self._count += 1
        return f"_{self._count}"

    def emit(self, when: str, name: str = "", **keys: Any) -> str:
        if len(self.events) == MAX_ACTIONS:
            raise self.ego.node.error(f"the storyboard takes over {MAX_ACTIONS:,} events to play")
        self.events.append({"name": name or self.new_name(), "when": when, **keys})
        if "set" in keys:
            self.moves.append(self.events[-1]["name"])
        return self.events[-1]["name"]

    def move(self, when: str, key: str, value: Sum | float, **keys: Any) -> str:
        if isinstance(value, Sum) and value.weights:
            value, keys = 0.0, keys | {"relative_to": str(value)}
        return self.emit(
            when, set={key: value.constant if isinstance(value, Sum) else value}, **keys
        )

    def watch(self, when: str, kind: str = "level", **keys: Any) -> str:
        """A condition as one clause."""
        return f"{self.emit(when, watch=kind, **keys)}.holds"

    def pulse(self, when: str, after: str = "") -> str:
        """True at the first tick at which a condition holds."""
        first = self.emit(when, after=after)
        return f"{first}.begun and not {self.emit(f'{first}.begun', delay_s=NEXT_TICK_S)}.begun"

    def joined(self, word: str, conditions: Iterable[str]) -> str:
        """Conditions joined by "and" or "or", as one clause."""
        clauses = [each if " " not in each else self.watch(each) for each in conditions]
        while len(clauses) > 1:
            clauses = [*clauses[MAX_TERMS:], self.watch(f" {word} ".join(clauses[:MAX_TERMS]))]
        return clauses[0] if clauses else TRUE if word == "and" else FALSE
