"""EU 2021/646: the car drifts towards a solid line, and must be warned of it or kept from it."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from hilbench.procedures.findings import SECOND_HAND, STANDARD, UNCONFIRMED, Findings, NotMeasurable
from hilbench.procedures.measures import longest, low_pass, mean_slope
from hilbench.procedures.procedure import SIDES, Case, Friction, Procedure, Setup, Several
from hilbench.procedures.samples import Samples
from hilbench.settings import Positive, Table

LEAST_MARGIN_M, MOST_OVERRIDE_N = -0.3, 50.0
_RADIUS_M, _ARC_AT_S = 1200.0, 1.0
_SETTLE_S = 0.3  # from the end of the arc until the hands let go, at 20 m/s; it grows as v^2
_TRACE = (
    *("speed", "ay", "lateral", "line_margin", "steer_torque", "driver_torque"),
    *("lka_active", "lka_warning"),
)

_Speed = Annotated[float, Meta(ge=30, le=200)]
_Drift = Annotated[float, Meta(ge=0.05, le=1.5)]


class Parameters(Table, frozen=True):
    speeds_kph: Several[_Speed] = (72, 100)
    lateral_mps: Several[_Drift] = (0.2, 0.3, 0.4, 0.5)
    fast_kph: Several[_Speed] = (130,)
    fast_lateral_mps: Several[_Drift] = (0.2, 0.3)
    warning_lateral_mps: Several[_Drift] = (0.1, 0.3, 0.5)
    override_lateral_mps: Several[_Drift] = (0.3,)
    hand_wheel_radius_m: Positive = 0.185
    lane_width_m: Annotated[float, Meta(ge=2.5, le=6)] = 3.5
    friction: Friction = 0.9


def _drifted(run: Samples, speed_kph: float, drift: float, free_s: float) -> Findings:
    """The tolerances, where the steering robot's part ends."""
    found, before = Findings(), run.between(0, free_s)
    found.tolerate("speed error", before["speed_kph"] - speed_kph, 1.0, "km/h", STANDARD)
    reached = (run.at("lateral", free_s) - run.at("lateral", free_s - 0.05)) / 0.05
    found.tolerate("lateral speed error", reached - drift, 0.05, "m/s", STANDARD)
    found.measure(lateral_speed_mps=reached)
    found.plot(
        "Tyre to line, m", run.time, {"margin": run["line_margin"]}, {"least": LEAST_MARGIN_M}
    )
    return found


def keeps_lane(run: Samples, found: Findings, shows: bool) -> None:
    time = run.time
    ay = low_pass(time, run["ay"], 10)
    jerk = mean_slope(time, ay, 0.5)
    found.require(
        "distance to the line", run["line_margin"].min(), ">=", LEAST_MARGIN_M, "m", STANDARD
    )
    found.require("lateral acceleration", np.abs(ay).max(), "<=", 3.0, "m/s^2", SECOND_HAND)
    found.require("lateral jerk over 0.5 s", np.abs(jerk).max(), "<=", 5.0, "m/s^3", UNCONFIRMED)
    if shows:
        shown_s = longest(time, run["lka_active"] > 0)
        found.require("intervention shown", shown_s, ">=", 1.0, "s", STANDARD)
    found.plot("Lateral acceleration, m/s^2", time, {"car": ay})
    found.plot("Torque, Nm", time, {"ECU": run["steer_torque"]})


def warns(run: Samples, found: Findings) -> None:
    warned_s = run.first(run["lka_warning"] > 0)
    if warned_s is not None and warned_s < _ARC_AT_S:
        raise NotMeasurable("lka_warning was already on before the car began to drift")
    margin = None if warned_s is None else run.at("line_margin", warned_s)
    found.require("distance at the warning", margin, ">=", LEAST_MARGIN_M, "m", STANDARD)
    found.plot("Flag", run.time, {"warning": run["lka_warning"]})


def yields(run: Samples, found: Findings, radius_m: float) -> None:
    if not run["steer_torque"].any():
        raise NotMeasurable("the ECU never steered, so there was nothing to override")
    force = np.abs(run["driver_torque"]) / radius_m
    found.require("force to override", force.max(), "<=", MOST_OVERRIDE_N, "N", STANDARD)
    found.plot("Force at the rim, N", run.time, {"driver": force}, {"most": MOST_OVERRIDE_N})


def _case(
    setup: Setup[Parameters],
    kind: str,
    speed_kph: float,
    drift: float,
    side: str,
    check: Callable[[Samples, Findings], None],
) -> Case:
    """A robot steers the arc blind, so the ECU cannot change how the car comes at the line."""
    given, car, speed = setup.parameters, setup.vehicle, speed_kph / 3.6
    angle = (car.wheelbase_m + car.understeer * speed**2) / _RADIUS_M * car.steering_ratio
    arc_s = _RADIUS_M * drift / speed**2
    free_s = _ARC_AT_S + arc_s + _SETTLE_S * max(speed / 20, 1) ** 2
    arc = {"name": "arc", "at_s": _ARC_AT_S, "set": {"steer": SIDES[side] * angle}, "for_s": arc_s}
    events: list[dict[str, Any]] = [
        arc,
        {"at_s": free_s, "when": "line_margin < -0.6", "stop": True},
    ]
    if kind == "keep":
        events.append({"name": "hands off", "at_s": free_s, "set": {"steering": "off"}})
    seconds = free_s + max(given.lane_width_m - car.width_m, 0) / 2 / drift + max(6, 0.8 / drift)
    scenario = {
        "road": {"mu": setup.road_mu(given.friction), "lane_width_m": given.lane_width_m},
        "start": {"speed_kph": speed_kph},
        "driver": {"steering": "robot", "speed_hold_kph": speed_kph, "lka_on": True},
        "event": [*events, {"at_s": seconds, "stop": True}],
    }

    def judge(run: Samples) -> Findings:
        found = _drifted(run, speed_kph, SIDES[side] * drift, free_s)
        check(run, found)
        return found

    needs = {"warn": "lka_warning", "keep": "steer_torque or steer_angle_request"}
    name = f"{kind}-{speed_kph:g}-{drift:g}-{side}"
    return Case(name, scenario, _TRACE, judge, seconds + 1, needs=[needs.get(kind, "steer_torque")])


def _cases(setup: Setup[Parameters]) -> list[Case]:
    given = setup.parameters
    keeps = partial(keeps_lane, shows=setup.is_mapped("lka_active"))
    gives_way = partial(yields, radius_m=given.hand_wheel_radius_m)
    by_torque = setup.is_mapped("steer_torque")  # an angle request has no force to measure
    groups: list[tuple[str, tuple[float, ...], tuple[float, ...], Any]] = [
        ("keep", given.speeds_kph, given.lateral_mps, keeps),
        ("keep", given.fast_kph, given.fast_lateral_mps, keeps),
        ("warn", (70,), given.warning_lateral_mps, warns),
        ("override", (72,), given.override_lateral_mps if by_torque else (), gives_way),
    ]
    cases = [
        _case(setup, kind, speed, drift, side, check)
        for kind, speeds, drifts, check in groups
        for speed, drift, side in product(speeds, drifts, SIDES)
    ]
    return list({case.name: case for case in cases}.values())  # the two ranges may meet


PROCEDURE = Procedure("lka", "LKA: EU 2021/646", _cases, Parameters, needs=("lane_offset",))
