"""UN R13-H: adhesion use, the Type 0 stop, split friction and friction jumps, at full pedal."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hilbench.errors import InputError
from hilbench.plant.vehicle import Vehicle
from hilbench.procedures.findings import OURS, SECOND_HAND, UNCONFIRMED, Findings, NotMeasurable
from hilbench.procedures.measures import crossing, decel_per_bar, longest, moving_average
from hilbench.procedures.procedure import SIDES, Case, Friction, Procedure, Setup, Several
from hilbench.procedures.samples import Samples
from hilbench.quantities import WHEELS
from hilbench.settings import Table
from hilbench.units import GRAVITY

LEAST_ADHESION_USE, LONGEST_LOCK_S = 0.75, 0.3
_BRAKE_AT_S, _PEDAL_S = 1.0, 0.1
_LOCKED = 0.1  # a wheel's speed, as a share of the car's
_TRACE = (
    *("speed", "vy", "accel", "odometer", "lateral", "lane_heading", "line_margin"),
    *("steer_wheel_angle", "wheel_mu_rl", *(f"wheel_speed_{wheel}" for wheel in WHEELS)),
)

Check = Callable[[Samples, Findings], None]


class Parameters(Table, frozen=True):
    frictions: Several[Friction] = (0.8, 0.3)
    type_0_friction: Friction = 0.9
    high_friction: Friction = 0.8
    low_friction: Friction = 0.25


def best_braking(car: Vehicle, road_mu: float) -> float:
    """k_M: each axle's peak friction, weighted by the load that it then carries."""
    k, static = 0.0, np.array([car.weight_share_front, 1 - car.weight_share_front])
    for _ in range(20):
        load = np.clip(static + np.array([k, -k]) * car.cg_height_m / car.wheelbase_m, 0, 1)
        grip = np.array([car.mu_front, car.mu_rear]) * (
            1 - car.load_sensitivity * (load / static - 1)
        )
        k = road_mu * float(grip @ load)
    return k


def _ground_kph(run: Samples) -> np.ndarray:
    return np.hypot(run["speed_kph"], run["vy_kph"])


def _slowed_to(run: Samples, speed_kph: float) -> float | None:
    return crossing(run.time, -_ground_kph(run), -speed_kph)


def braking_rate(run: Samples, from_kph: float, to_kph: float) -> float | None:
    """z: the mean deceleration between two speeds, in g."""
    start_s, end_s = _slowed_to(run, from_kph), _slowed_to(run, to_kph)
    if start_s is None or end_s is None:
        return None
    return (from_kph - to_kph) / 3.6 / GRAVITY / (end_s - start_s)


def uses_adhesion(run: Samples, found: Findings, best: float, brakes_g: float) -> None:
    if brakes_g < best:
        raise NotMeasurable(f"the brakes give {brakes_g:.2f} g, too little to make the ABS cycle")
    rate = braking_rate(run, 45, 15)
    found.require("adhesion use", rate and rate / best, ">=", LEAST_ADHESION_USE, "", SECOND_HAND)
    found.measure(braking_rate_g=rate, best_braking_rate_g=best)


def stops_short(run: Samples, found: Findings) -> None:
    start_kph = run.at("speed_kph", _BRAKE_AT_S)
    marks = [_slowed_to(run, share * start_kph) for share in (0.8, 0.1)]
    distance = mean = None
    if marks[0] and marks[1] and _ground_kph(run)[-1] < 1:
        distance = run["odometer"][-1] - run.at("odometer", _BRAKE_AT_S)
        between = run.at("odometer", marks[1]) - run.at("odometer", marks[0])
        mean = (0.8**2 - 0.1**2) * (start_kph / 3.6) ** 2 / (2 * between)
    found.require("stopping distance", distance, "<=", 70, "m", SECOND_HAND)
    found.require("mean deceleration", mean, ">=", 6.43, "m/s^2", SECOND_HAND)


def holds_course(run: Samples, found: Findings, car: Vehicle, high: float, low: float) -> None:
    steer, early = np.abs(run["steer_wheel_angle_deg"]), run.time <= _BRAKE_AT_S + 2
    found.require("steering in the first 2 s", steer[early].max(), "<=", 120, "deg", UNCONFIRMED)
    found.require("steering", steer.max(), "<=", 240, "deg", UNCONFIRMED)
    sin, cos = np.sin(run["lane_heading"]), np.cos(run["lane_heading"])
    axles = ((car.cg_to_front_m, car.track_front_m), (-car.cg_to_rear_m, car.track_rear_m))
    room = np.min([cos * track / 2 - abs(run["lateral"] + sin * x) for x, track in axles], axis=0)
    found.require("tyre to the friction boundary", room.min(), ">", 0, "m", UNCONFIRMED)
    least = max(0.75 * (4 * low + high) / 5, low)
    found.require("braking rate", braking_rate(run, 40, 20), ">=", least, "g", UNCONFIRMED)
    found.plot("Hand wheel, deg", run.time, {"magnitude": steer}, {"first 2 s": 120, "all": 240})


def stays_in_lane(run: Samples, found: Findings) -> None:
    found.require("distance to the line", run["line_margin"].min(), ">=", 0, "m", OURS)


def meets_jump(run: Samples, found: Findings, best: float | None) -> None:
    """With `best`, the deceleration must rise to most of it once both axles are across."""
    across_s = run.first(run["wheel_mu_rl"] != run["wheel_mu_rl"][0])
    if across_s is None:
        raise NotMeasurable("the car stopped short of the change in friction")
    found.measure(speed_at_the_jump_kph=run.at("speed_kph", across_s))
    stays_in_lane(run, found)
    if best:
        after = run.between(across_s)
        decel = -moving_average(run.time, run["accel_g"], 0.1)[-len(after.time) :]
        risen_s = after.first(decel >= LEAST_ADHESION_USE * best)
        found.require("time to use the new grip", risen_s and risen_s - across_s, "<=", 1.0, "s")


def judge(run: Samples, speed_kph: float, check: Check) -> Findings:
    found, time, ground = Findings(), run.time, _ground_kph(run)
    found.tolerate("entry speed error", run.at("speed_kph", _BRAKE_AT_S) - speed_kph, 2, "km/h")
    wheels = {wheel: run[f"wheel_speed_{wheel}_kph"] for wheel in WHEELS}
    locks = [longest(time, (abs(v) < _LOCKED * ground) & (ground > 15)) for v in wheels.values()]
    found.require("longest wheel lock", max(locks), "<=", LONGEST_LOCK_S, "s", OURS)
    found.plot("Speed, km/h", time, {"car": ground} | wheels, {"locks count above": 15})
    found.plot("Deceleration, g", time, {"car": -moving_average(time, run["accel_g"], 0.1)})
    check(run, found)
    return found


def _stop(name: str, speed_kph: float, road: dict[str, Any], check: Check) -> Case:
    pedal = {"name": "full pedal", "at_s": _BRAKE_AT_S, "set": {"brake_pedal": 1}}
    scenario = {
        "road": road,
        "start": {"speed_kph": speed_kph},
        "driver": {"steering": "lane", "speed_hold_kph": speed_kph, "preview_s": 0.6},
        "event": [
            pedal | {"over_s": _PEDAL_S},
            {"when": "standstill or scene_time > 60", "stop": True},
        ],
    }
    decide = partial(judge, speed_kph=speed_kph, check=check)
    return Case(name, scenario, _TRACE, decide, timeout_s=61, measured_from_s=0.5)


def _cases(setup: Setup[Parameters]) -> list[Case]:
    given, car, cases = setup.parameters, setup.vehicle, []
    if car.model != "two-track":
        raise InputError("needs each wheel's own brake; use vehicle.model = 'two-track'")
    if given.high_friction < 2 * given.low_friction:
        raise InputError("high_friction must be at least twice low_friction")
    brakes_g = decel_per_bar(car).sum() * car.max_pressure_bar / GRAVITY
    for friction in given.frictions:
        mu = setup.road_mu(friction)
        check = partial(uses_adhesion, best=best_braking(car, mu), brakes_g=brakes_g)
        cases.append(_stop(f"adhesion-{friction:g}", 55, {"mu": mu}, check))
    cases.append(_stop("type-0", 100, {"mu": setup.road_mu(given.type_0_friction)}, stops_short))
    high, low = setup.road_mu(given.high_friction), setup.road_mu(given.low_friction)
    k_high, k_low = best_braking(car, high), best_braking(car, low)
    for name, side in SIDES.items():
        half = {"mu": low, "right_m" if side > 0 else "left_m": 0}
        check = partial(holds_course, car=car, high=k_high, low=k_low)
        cases.append(_stop(f"split-low-{name}", 50, {"mu": high, "patches": [half]}, check))
    for name, speed_kph, before, after, k_before, k_after in (
        ("high-to-low", 80, high, low, k_high, None),
        ("low-to-high", 65, low, high, k_low, k_high),
    ):
        speed = speed_kph / 3.6  # a good ABS gets to the jump at about 50 km/h
        braked_m = (speed**2 - (50 / 3.6) ** 2) / (2 * 0.9 * k_before * GRAVITY)
        road = {"mu": before, "patches": [{"mu": after, "from_m": speed * _BRAKE_AT_S + braked_m}]}
        cases.append(_stop(name, speed_kph, road, partial(meets_jump, best=k_after)))
    return cases


PROCEDURE = Procedure(
    "abs",
    "ABS: UN R13-H",
    _cases,
    Parameters,
    needs=("wheel_speed_fl", "brake_pressure_fl or brake_valve_fl"),
)
