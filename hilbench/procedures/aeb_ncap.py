"""Euro NCAP 2023's grid of rear-end and pedestrian tests. It awards points: the limits are ours."""

import math
from functools import partial
from itertools import product
from typing import Annotated

from msgspec import Meta

from hilbench.procedures import encounters as scenes
from hilbench.procedures.encounters import Encounter, make_case
from hilbench.procedures.findings import OURS, UNCONFIRMED, Findings
from hilbench.procedures.procedure import Case, Friction, Procedure, Setup, Several, Speed
from hilbench.settings import NonNegative, Table

LEAD_KPH = 20.0
_Percent = Annotated[float, Meta(ge=0, le=100)]


class Parameters(Table, frozen=True):
    ccrs_kph: Several[Speed] = tuple(range(10, 55, 5))
    warning_kph: Several[Speed] = tuple(range(55, 85, 5))
    ccrm_kph: Several[Annotated[float, Meta(ge=25, le=250)]] = tuple(range(30, 85, 5))
    overlaps_percent: Several[Annotated[float, Meta(ge=-100, le=100)]] = (-50, -75, 100, 75, 50)
    ccrb_kph: Several[Speed] = (50,)
    ccrb_gaps_m: Several[Annotated[float, Meta(ge=1, le=150)]] = (12, 40)
    ccrb_mps2: Several[Annotated[float, Meta(ge=1, le=12)]] = (2, 6)
    cpna_kph: Several[Speed] = tuple(range(10, 65, 5))
    cpna_percent: Several[_Percent] = (25, 75)
    most_impact_kph: NonNegative = 0.0
    least_warning_ttc_s: NonNegative = 1.7
    friction: Friction = 0.9


def offset_m(overlap_percent: float, width_m: float) -> float:
    """Where the target's centre is when it covers that share of the car's width; left positive."""
    if abs(overlap_percent) == 100:
        return 0.0
    uncovered = scenes.TARGET["width_m"] / 2 + width_m * (0.5 - abs(overlap_percent) / 100)
    return math.copysign(1, overlap_percent) * uncovered


def judge(seen: Encounter, given: Parameters, warns: bool = False) -> Findings:
    found = seen.findings(1.0, 0.05, UNCONFIRMED)
    seen.require_impact_within(found, given.most_impact_kph, OURS)
    if warns:
        seen.check_warning_was_off()
        ttc = seen.ttc_at(seen.warning_s)
        found.require("time to collision at the warning", ttc, ">=", given.least_warning_ttc_s, "s")
    return seen.draw(found)


def _cases(setup: Setup[Parameters]) -> list[Case]:
    given, car, cases = setup.parameters, setup.vehicle, []
    brakes = partial(make_case, setup=setup, judge=partial(judge, given=given))
    warns = partial(
        make_case,
        setup=setup,
        judge=partial(judge, given=given, warns=True),
        lifts_after_s=1.0,
        brakes_after_s=1.2,
        needs=("aeb_warning",),
    )
    for name, lead_kph, speeds, make in (
        ("CCRs", 0.0, given.ccrs_kph, brakes),
        ("FCW", 0.0, given.warning_kph, warns),
        ("CCRm", LEAD_KPH, given.ccrm_kph, brakes),
    ):
        for speed, overlap in product(speeds, given.overlaps_percent):
            side = "" if abs(overlap) == 100 else "left" if overlap > 0 else "right"
            scene = scenes.car_ahead(speed, lead_kph, 4.0, offset_m(overlap, car.width_m))
            cases.append(make(f"{name}-{speed:g}-{side}{abs(overlap):g}", scene))
    for speed, gap, decel in product(given.ccrb_kph, given.ccrb_gaps_m, given.ccrb_mps2):
        scene = scenes.braking_car(speed, gap, decel)
        cases.append(brakes(f"CCRb-{speed:g}-{gap:g}m-{decel:g}", scene))
    for speed, percent in product(given.cpna_kph, given.cpna_percent):
        scene = scenes.crossing_walker(speed, 5, -4, scenes.across_front(car, percent))
        cases.append(brakes(f"CPNA-{speed:g}-{percent:g}", scene))
    return cases


PROCEDURE = Procedure(
    "aeb-ncap", "AEB: Euro NCAP 2023, with overlaps", _cases, Parameters, needs=scenes.NEEDS
)
