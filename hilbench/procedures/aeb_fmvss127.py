"""FMVSS 127: lead vehicles, pedestrians and false activation."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Annotated

import numpy as np
from msgspec import Meta

from hilbench.procedures import encounters as scenes
from hilbench.procedures.encounters import TARGET, Encounter, Scene, make_case
from hilbench.procedures.findings import OURS, STANDARD, Findings
from hilbench.procedures.measures import longest
from hilbench.procedures.procedure import Case, Friction, Procedure, Setup, Several, Speed
from hilbench.settings import Table
from hilbench.units import GRAVITY

LEAD_KPH, MOST_FALSE_G, LEAST_BRAKING_G = 20.0, 0.25, 0.15
_Faster = Annotated[float, Meta(ge=25, le=250)]
_AboveWalking = Annotated[float, Meta(ge=8, le=250)]


class Parameters(Table, frozen=True):
    stopped_kph: Several[Speed] = (10, 20, 30, 40, 50, 60, 70, 80)
    slower_kph: Several[_Faster] = (40, 50, 60, 70, 80)
    driver_braking_kph: Several[_Faster] = (70, 80, 90, 100)
    braking_lead_kph: Several[Speed] = (50, 80)
    braking_lead_gaps_m: Several[Annotated[float, Meta(ge=1, le=150)]] = (12, 40)
    braking_lead_g: Several[Annotated[float, Meta(ge=0.1, le=1.2)]] = (0.3, 0.5)
    crossing_kph: Several[Speed] = (10, 20, 30, 40, 50, 60)
    child_kph: Several[Speed] = (10, 20, 30, 40, 50)
    standing_kph: Several[Speed] = (10, 20, 30, 40, 50, 55)
    walking_kph: Several[_AboveWalking] = (10, 20, 30, 40, 50, 60, 65)
    false_activation_kph: Several[Speed] = (80,)
    friction: Friction = 1.02


def _valid_run(seen: Encounter) -> Findings:
    found = seen.findings(1.6, 0.3, STANDARD)
    acted_s = seen.run.first((seen.demand > 0) | (seen.run["aeb_warning"] > 0))
    found.tolerate("yaw rate", seen.approach(acted_s)["yaw_rate_degps"], 1.0, "deg/s", STANDARD)
    return found


def judge(seen: Encounter, driver_brakes: bool) -> Findings:
    seen.check_warning_was_off()
    found, run = _valid_run(seen), seen.run
    seen.require_impact_within(found, 0, STANDARD)
    found.require("warning", longest(run.time, run["aeb_warning"] > 0), ">", 0, "s", STANDARD)
    if not driver_brakes:
        peak_g = seen.demand.max() / GRAVITY
        found.require("automatic braking", peak_g, ">=", LEAST_BRAKING_G, "g", OURS)
    return seen.draw(found)


def judge_false_activation(seen: Encounter) -> Findings:
    """The demand counts too, since the speed hold would hide some of it."""
    found = _valid_run(seen)
    added_g = np.maximum(seen.decel, seen.demand).max() / GRAVITY
    found.require("false braking", added_g, "<", MOST_FALSE_G, "g", STANDARD)
    return seen.draw(found, {"0.25 g": MOST_FALSE_G * GRAVITY})


def _lead_vehicles(given: Parameters) -> Iterator[tuple[str, Scene, bool]]:
    for name, lead_kph, speeds in (
        ("stopped", 0.0, given.stopped_kph),
        ("slower", LEAD_KPH, given.slower_kph),
    ):
        for manual, chosen in ((False, speeds), (True, given.driver_braking_kph)):
            for speed in chosen:
                yield f"{name}-{speed:g}", scenes.car_ahead(speed, lead_kph, 5.0), manual
    for manual, speed, gap, g in product(
        (False, True), given.braking_lead_kph, given.braking_lead_gaps_m, given.braking_lead_g
    ):
        scene = scenes.braking_car(speed, gap, g * GRAVITY)
        yield f"braking-{speed:g}-{gap:g}m-{g:g}g", scene, manual


def _pedestrians(setup: Setup[Parameters]) -> Iterator[tuple[str, Scene]]:
    given, car = setup.parameters, setup.vehicle
    quarter = scenes.across_front(car, 25)
    for name, walk_kph, from_m, hit_m in (
        ("right25", 5, -4, quarter),
        ("right50", 5, -4, 0.0),
        ("left50", 8, 6, 0.0),
    ):
        for speed in given.crossing_kph:
            scene = scenes.crossing_walker(speed, walk_kph, from_m, hit_m)
            yield f"crossing-{name}-{speed:g}", scene
    for speed in given.child_kph:
        scene = scenes.crossing_walker(speed, 5, -4, 0.0, scenes.CHILD)
        beside = TARGET | {"lateral_m": -(car.width_m / 2 + 1 + TARGET["width_m"] / 2)}
        parked = {
            f"parked_{n}": beside | {"gap_m": scene.traffic["lead"]["gap_m"] - n * behind}
            for behind in [TARGET["length_m"] + 1]
            for n in (1, 2)
        }
        yield f"child-{speed:g}", scene._replace(traffic=scene.traffic | parked)
    for name, walk_kph, speeds in (
        ("standing", 0, given.standing_kph),
        ("walking", 5, given.walking_kph),
    ):
        for speed in speeds:
            yield f"{name}-{speed:g}", scenes.walker_ahead(speed, walk_kph, quarter)


def _harmless(speed: float) -> Iterator[tuple[str, Scene]]:
    ahead = {"gap_m": (5.0 + scenes.SETTLE_S) * speed / 3.6}
    passed = {"when": "lead.gap < -10 or standstill or scene_time > 30"}
    plate = {"kind": "plate", "length_m": 3.7, "width_m": 2.4}
    yield f"plate-{speed:g}", Scene(speed, {"lead": plate | ahead}, passed)
    aside = (4.5 + TARGET["width_m"]) / 2
    cars = {"lead": {"lateral_m": aside}, "other": {"lateral_m": -aside}}
    traffic = {name: TARGET | ahead | place for name, place in cars.items()}
    yield f"pass-through-{speed:g}", Scene(speed, traffic, passed)


def _cases(setup: Setup[Parameters]) -> list[Case]:
    threats = [*_lead_vehicles(setup.parameters), *((*p, False) for p in _pedestrians(setup))]
    return [
        make_case(
            name + "-driver" * manual,
            scene,
            setup,
            partial(judge, driver_brakes=manual),
            lifts_after_s=0.4,
            brakes_after_s=1.0 if manual else None,
        )
        for name, scene, manual in threats
    ] + [
        make_case(name, scene, setup, judge_false_activation)
        for speed in setup.parameters.false_activation_kph
        for name, scene in _harmless(speed)
    ]


PROCEDURE = Procedure(
    "aeb-fmvss127",
    "AEB: FMVSS 127, with pedestrians and false activation",
    _cases,
    Parameters,
    needs=(*scenes.NEEDS, "aeb_warning"),
)
