"""ISO 15622: the comfort envelope in every case, and gap keeping, cut-in, cut-out, stop and go."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from hilbench.procedures.findings import OURS, SECOND_HAND, UNCONFIRMED, Findings
from hilbench.procedures.measures import low_pass, mean_slope, moving_average
from hilbench.procedures.procedure import SIDES, Case, Friction, Procedure, Setup, Several
from hilbench.procedures.samples import Samples
from hilbench.settings import Table

# At 5 m/s and below, and at 20 m/s and above.
DECELERATION, ACCELERATION, JERK = (5.0, 3.5), (4.0, 2.0), (5.0, 2.5)
LEAST_TIME_GAP_S, NEXT_LANE_M = 0.8, 3.5
_STEADY_S = 3.0  # the end of a case, by when everything has settled
_LEAD_GOES_S = 22.0
_TRACE = ("speed", "accel", "gap", "clearance", "standstill", "acc_set_speed")

Check = Callable[[Samples, Findings], None]
_Speed = Annotated[float, Meta(ge=30, le=160)]


class Parameters(Table, frozen=True):
    time_gaps_s: Several[Annotated[float, Meta(ge=0.8, le=4)]] = (1.8,)
    follow_kph: Several[_Speed] = (50, 90, 120)
    speed_kph: Annotated[float, Meta(ge=60, le=160)] = 100.0
    stop_from_kph: Annotated[float, Meta(ge=20, le=80)] = 50.0
    lead_braking_mps2: Annotated[float, Meta(ge=1.5, le=10)] = 2.5
    cut_in_gap_s: Annotated[float, Meta(ge=0.1, le=3)] = 0.9
    friction: Friction = 0.9


def envelope(run: Samples, found: Findings) -> None:
    """Each criterion is taken where it comes nearest to its limit, which depends on the speed."""
    time, speed = run.time, run["speed"]
    accel = mean_slope(time, speed, 2.0)
    jerk = mean_slope(time, low_pass(time, run["accel"], 10), 1.0)
    usual = moving_average(time, speed, 2.0)
    most = [np.interp(usual, (5, 20), ends) for ends in (DECELERATION, ACCELERATION, JERK)]
    for name, values, limit, unit, source in (
        ("deceleration over 2 s", -accel, most[0], "m/s^2", SECOND_HAND),
        ("acceleration over 2 s", accel, most[1], "m/s^2", UNCONFIRMED),
        ("negative jerk over 1 s", -jerk, most[2], "m/s^3", UNCONFIRMED),
    ):
        worst = np.argmax(values - limit)
        found.require(name, values[worst], "<=", limit[worst], unit, source)
    bounds = {"most": most[1], "least": -most[0]}
    found.plot("Acceleration, m/s^2", time, {"mean over 2 s": accel}, bounds)
    found.plot("Jerk, m/s^3", time, {"mean over 1 s": jerk}, {"least": -most[2]})


def _steady(run: Samples) -> Samples:
    return run.between(run.time[-1] - _STEADY_S)


def reaches_set_speed(run: Samples, found: Findings) -> None:
    end = _steady(run)
    error = np.abs(end["speed_kph"] - end["acc_set_speed_kph"]).max()
    found.require("set speed error", error, "<=", 2.0, "km/h")


def keeps_speed(run: Samples, found: Findings) -> None:
    lost = (run["acc_set_speed_kph"] - run["speed_kph"]).max()
    found.require("speed lost", lost, "<=", 3.0, "km/h")


def keeps_gap(run: Samples, found: Findings, setting_s: float) -> None:
    end = _steady(run)
    time_gap = end["gap"] / np.maximum(end["speed"], 0.1)
    found.require("steady time gap", time_gap.min(), ">=", LEAST_TIME_GAP_S, "s", SECOND_HAND)
    found.require("time gap error", np.abs(time_gap - setting_s).max(), "<=", 0.5, "s")


def stops_and_goes(run: Samples, found: Findings) -> None:
    waiting = run.between(0, _LEAD_GOES_S)
    stopped_s = waiting.first(waiting["standstill"] > 0)
    clearance = crept = None
    if stopped_s is not None:
        held = waiting.between(stopped_s)
        clearance, crept = held["gap"].min(), float(np.trapezoid(abs(held["speed"]), held.time))
    found.require("standstill clearance", clearance, ">=", 2.0, "m", UNCONFIRMED)
    found.require("creep while held", crept, "<=", 0.5, "m")
    going = run.between(_LEAD_GOES_S)
    moved_s = going.first(going["speed_kph"] > 5) if len(going.time) else None
    found.require("time to move off", moved_s and moved_s - _LEAD_GOES_S, "<=", 6.0, "s")


def judge(run: Samples, check: Check) -> Findings:
    found = Findings()
    curves = {"speed": run["speed_kph"], "set speed": run["acc_set_speed_kph"]}
    if np.isfinite(run["clearance"]).any():
        found.require("clearance", run["clearance"].min(), ">", 0, "m", OURS)
        curves["gap"] = run["gap"]
    found.plot("Speed, km/h, and gap, m", run.time, curves)
    check(run, found)
    envelope(run, found)
    return found


def _cases(setup: Setup[Parameters]) -> list[Case]:
    given, cases = setup.parameters, []
    fast, usual_gap_s = given.speed_kph, (given.time_gaps_s or (1.8,))[0]

    def add(
        name: str,
        speeds_kph: tuple[float, float],  # at the start, and set
        seconds: float,
        check: Check,
        lead: dict[str, Any] | None = None,
        events: tuple[dict[str, Any], ...] = (),
        gap_s: float = usual_gap_s,
    ) -> None:
        driver = {"steering": "lane", "acc_on": True, "acc_time_gap_s": gap_s}
        scenario = {
            "road": {"mu": setup.road_mu(given.friction)},
            "start": {"speed_kph": speeds_kph[0]},
            "driver": driver | {"acc_set_speed_kph": speeds_kph[1]},
            "traffic": {"lead": lead} if lead else {},
            "event": [
                {"name": "set", "at_s": 0.2, "set": {"acc_set": True}, "for_s": 0.2},
                *events,
                {"when": f"contact or scene_time >= {seconds}", "stop": True},
            ],
        }
        cases.append(Case(name, scenario, _TRACE, partial(judge, check=check), seconds + 1))

    def ahead(speed_kph: float, gap_s: float) -> dict[str, Any]:
        return {"speed_kph": speed_kph, "gap_m": 4 + gap_s * speed_kph / 3.6}

    def changes_lane(to_m: float) -> tuple[dict[str, Any]]:
        move = {"set": {"lead.lateral_m": to_m}, "over_s": 3.0, "smooth": True}
        return (move | {"name": "the lead changes lane", "at_s": 2.0},)

    follows = partial(keeps_gap, setting_s=usual_gap_s)
    add("speed-up", (40, fast), 15 + fast / 6, reaches_set_speed)
    add("slow-down", (fast, 50), 15 + fast / 6, reaches_set_speed)
    for speed, gap_s in product(given.follow_kph, given.time_gaps_s):
        keeps, lead = partial(keeps_gap, setting_s=gap_s), ahead(speed, gap_s + 1)
        add(f"follow-{speed:g}-{gap_s:g}s", (speed, speed + 20), 30, keeps, lead, gap_s=gap_s)
    add("approach", (fast, fast), 40, follows, {"speed_kph": fast / 2, "gap_m": 1.2 * fast})
    slower = fast - 15
    for name, side in SIDES.items():
        aside = {"speed_kph": slower, "lateral_m": side * NEXT_LANE_M}
        gap_m = given.cut_in_gap_s * fast / 3.6 + 3.5 * (fast - slower) / 3.6  # at the line
        add(f"cut-in-{name}", (fast, fast), 30, follows, aside | {"gap_m": gap_m}, changes_lane(0))
        leaves = changes_lane(side * NEXT_LANE_M)
        lead = ahead(fast - 20, usual_gap_s)
        add(f"cut-out-{name}", (fast - 20, fast), 22, reaches_set_speed, lead, leaves)
        add(f"next-lane-{name}", (fast, fast), 15, keeps_speed, aside | {"gap_m": 45})
    speed, lead_speed = given.stop_from_kph, "lead.speed"
    events = (
        {"name": "the lead stops", "at_s": 3, "set": {lead_speed: 0}}
        | {"rate": given.lead_braking_mps2},
        {"name": "the lead goes", "at_s": _LEAD_GOES_S, "set": {lead_speed: speed / 3.6}}
        | {"rate": 1.5},
        {"name": "resume", "at_s": _LEAD_GOES_S + 1, "set": {"acc_resume": True}, "for_s": 0.3},
    )
    lead = ahead(speed, usual_gap_s)
    add("stop-and-go", (speed, speed), _LEAD_GOES_S + 12, stops_and_goes, lead, events)
    return cases


PROCEDURE = Procedure(
    "acc",
    "ACC: ISO 15622",
    _cases,
    Parameters,
    needs=("radar_range_0", "acc_set_speed", "acc_on or acc_set", "accel_request"),
)
