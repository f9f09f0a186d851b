"""UN R152, car to car, for category M1."""

from functools import partial
from typing import Annotated, Literal

from msgspec import Meta

from hilbench.procedures.encounters import NEEDS, Encounter, car_ahead, make_case
from hilbench.procedures.findings import SECOND_HAND, UNCONFIRMED, Findings
from hilbench.procedures.measures import onset
from hilbench.procedures.procedure import Case, Friction, Procedure, Setup, Several
from hilbench.settings import Table

LEAD_KPH, LEAST_DEMAND, LEAST_WARNING_S = 20.0, 5.0, 0.8
_IMPACT_KPH = {  # by relative speed
    "running-order": {42: 0, 45: 15, 50: 25, 55: 30, 60: 35},
    "maximum": {40: 0, 42: 10, 45: 15, 50: 25, 55: 30, 60: 35},
}


class Parameters(Table, frozen=True):
    stopped_kph: Several[Annotated[float, Meta(ge=10, le=60)]] = (10, 20, 30, 40, 42, 50, 60)
    slower_kph: Several[Annotated[float, Meta(ge=30, le=80)]] = (30, 40, 50, 60)
    load: Literal["running-order", "maximum"] = "running-order"
    friction: Friction = 0.9


def most_impact_kph(relative_kph: float, load: str) -> float:
    """Between the table's columns, the next higher applies."""
    return next(most for column, most in _IMPACT_KPH[load].items() if relative_kph <= column)


def judge(seen: Encounter, most_kph: float) -> Findings:
    seen.check_warning_was_off()
    found, run = seen.findings(2.0, 0.2, UNCONFIRMED), seen.run
    closing = run["speed_kph"] - run["lead.speed_kph"] > 1
    demand = seen.demand * closing  # holding the car once it stands is no emergency braking
    peak = demand.max()
    braking_s = onset(run.time, demand, 1.0, max(min(peak, LEAST_DEMAND), 1.0))
    lead_s = None if seen.warning_s is None or braking_s is None else braking_s - seen.warning_s
    seen.require_impact_within(found, most_kph, SECOND_HAND)
    found.require("warning before braking", lead_s, ">=", LEAST_WARNING_S, "s", SECOND_HAND)
    found.require("braking demand", peak, ">=", LEAST_DEMAND, "m/s^2", SECOND_HAND)
    return seen.draw(found, {"least demand": LEAST_DEMAND})


def _cases(setup: Setup[Parameters]) -> list[Case]:
    given = setup.parameters
    return [
        make_case(
            f"{name}-{speed:g}",
            car_ahead(speed, lead_kph, ttc_s=5.5),  # 2 s of approach, then 4 s to the collision
            setup,
            partial(judge, most_kph=most_impact_kph(speed - lead_kph, given.load)),
        )
        for name, lead_kph, speeds in (
            ("stopped", 0.0, given.stopped_kph),
            ("slower", LEAD_KPH, given.slower_kph),
        )
        for speed in speeds
    ]


PROCEDURE = Procedure(
    "aeb-r152", "AEB: UN R152, car to car", _cases, Parameters, needs=(*NEEDS, "aeb_warning")
)
