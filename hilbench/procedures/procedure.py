"""What a procedure is: parameters, and the cases that follow from them.

A case is data and a pure function. Its scenario plays by itself on either clock, and its judge sees
nothing but the samples. docs/own-procedure.md walks through one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

from hilbench.bench.config import Config
from hilbench.plant.vehicle import Vehicle
from hilbench.procedures.findings import Findings
from hilbench.procedures.samples import Samples
from hilbench.settings import Table
from hilbench.verdicts import CaseResult

Speed = Annotated[float, Meta(ge=5, le=250)]  # km/h
Friction = Annotated[float, Meta(ge=0.05, le=1.5)]  # the peak coefficient of tyre on road
type Several[T] = Annotated[tuple[T, ...], Meta(max_length=200)]

SIDES = {"left": 1, "right": -1}


@dataclass(frozen=True)
class Case:
    """When its scenario begins, the ECU is ready and the car runs straight at `start.speed_kph`."""

    name: str
    scenario: dict[str, Any]  # a config's scenario tables. An event with `stop` ends the case.
    trace: Sequence[str]  # the quantities that the judge reads
    judge: Callable[[Samples], Findings]
    timeout_s: float = 60.0  # a case that has not stopped by then is invalid
    measured_from_s: float = 0.0  # from here to the stop, a late bench makes it invalid
    needs: Sequence[str] = ()  # beyond those of its procedure


@dataclass(frozen=True)
class Setup[P: Table]:
    """What a procedure builds its cases from."""

    parameters: P
    config: Config
    measured: dict[str, dict[str, Any]] = field(default_factory=dict)  # by each preliminary case

    @property
    def vehicle(self) -> Vehicle:
        return self.config.vehicle

    def is_mapped(self, quantity: str) -> bool:
        mapping = self.config.mapping
        return quantity in mapping.quantities or quantity in mapping.commands

    def road_mu(self, friction: float) -> float:
        """The `road.mu` on which this car's tyres have that peak friction."""
        car, front = self.vehicle, self.vehicle.weight_share_front
        return friction / (front * car.mu_front + (1 - front) * car.mu_rear)


@dataclass(frozen=True)
class Procedure:
    name: str
    summary: str
    cases: Callable[[Setup], Sequence[Case]]
    parameters: type[Table] = Table  # the keys of [procedure.NAME], with their defaults
    needs: Sequence[str] = ()  # quantities that must be mapped; "a or b" takes either
    # Cases that always run first, because the others are built from their measurements.
    preliminary: Callable[[Setup], Sequence[Case]] = lambda setup: ()
    conclusion: Callable[[list[CaseResult]], str] = lambda results: ""  # a line for reports
