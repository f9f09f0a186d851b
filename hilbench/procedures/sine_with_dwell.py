"""FMVSS 126 and UN R140: a slowly increasing steer finds A, then the sine with dwell both ways."""

from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta
from scipy.integrate import cumulative_trapezoid

from hilbench.errors import InputError
from hilbench.procedures.findings import SECOND_HAND, Findings, NotMeasurable
from hilbench.procedures.measures import (
    WHEEL_BRAKES,
    crossing,
    low_pass,
    moving_average,
    spells,
)
from hilbench.procedures.procedure import SIDES, Case, Friction, Procedure, Setup, Speed
from hilbench.procedures.samples import Samples
from hilbench.settings import Positive, Table
from hilbench.verdicts import CaseResult

FREQUENCY_HZ, DWELL_S = 0.7, 0.5
RATIO_LIMITS = {1.0: 35.0, 1.75: 20.0}  # seconds after the steer, and percent of the peak
DISPLACEMENT_AFTER_S = 1.07
_DRY = 0.9
_RAMP_DEGPS, _RAMP_AT_S, _STEER_AT_S = 13.5, 1.0, 1.5
_TRACE = ("steer_wheel_angle", "yaw_rate", "ay", "speed", "sideslip")


class Parameters(Table, frozen=True):
    speed_kph: Speed = 80.0
    friction: Friction = _DRY
    a_deg: Annotated[float, Meta(ge=5, le=200)] | None = None
    gross_mass_kg: Positive | None = None


class Response(NamedTuple):
    """Signs are turned so that the first half of the sine is positive."""

    steer_deg: np.ndarray
    yaw_rate_degps: np.ndarray
    displacement_m: np.ndarray
    begin_s: float
    completion_s: float
    peak_degps: float | None  # None if the car never turned the other way


def steering(amplitude: float, time: np.ndarray) -> np.ndarray:
    """One period of the sine, held at its second peak."""
    moving = time - np.clip(time - 0.75 / FREQUENCY_HZ, 0, DWELL_S)
    return amplitude * np.sin(2 * np.pi * np.clip(FREQUENCY_HZ * moving, 0, 1))


def amplitudes(a_deg: float) -> list[float]:
    last = min(max(6.5 * a_deg, 270.0), 300.0)
    return [*np.arange(1.5 * a_deg, last - 0.05, 0.5 * a_deg).tolist(), last]


def process(run: Samples, side: int) -> Response:
    """The regulation's filters, zeroing and reference points."""
    time = run.time
    steer = side * low_pass(time, run["steer_wheel_angle_deg"], 10)
    yaw_rate, ay = (side * low_pass(time, run[name], 6) for name in ("yaw_rate_degps", "ay"))
    rate = moving_average(time, np.gradient(steer, time), 0.1)
    # Below about 30 degrees the first quarter wave is too slow for the regulation's 75 deg/s.
    threshold = 75 * min(np.ptp(steer) / 70, 1.0)
    starts = [start for start, length in spells(time, rate > threshold) if length >= 0.2]
    if not starts:
        raise NotMeasurable("the steering never began")
    before = (time >= starts[0] - 1) & (time <= starts[0])
    steer, yaw_rate, ay = (values - values[before].mean() for values in (steer, yaw_rate, ay))
    begin = crossing(time, steer, 5, starts[0] - 0.1)
    reversal = begin and crossing(time, -steer, 0, begin)
    completion = reversal and crossing(time, steer, 0, time[steer.argmin()])
    if not (begin and reversal and completion) or completion + max(RATIO_LIMITS) > time[-1]:
        raise NotMeasurable("the steering was not a whole sine with dwell")
    turned = -yaw_rate[time >= reversal]
    peaks = (turned[1:-1] > 0) & (turned[1:-1] > turned[:-2]) & (turned[1:-1] >= turned[2:])
    peak = turned[1 + peaks.argmax()] if peaks.any() else turned.max()  # a spin has no peak
    moved = ay
    for _ in range(2):
        moved = cumulative_trapezoid(moved, time, initial=0)
        moved -= np.interp(begin, time, moved)
    return Response(steer, yaw_rate, moved, begin, completion, -peak if peak > 0 else None)


def judge(run: Samples, side: int, speed_kph: float, least_moved_m: float | None) -> Findings:
    found, time, seen = Findings(), run.time, process(run, side)
    entry_error = run.at("speed_kph", seen.begin_s) - speed_kph
    found.tolerate("entry speed error", entry_error, 2, "km/h", SECOND_HAND)
    bounds = {}
    for after_s, limit in RATIO_LIMITS.items():
        at_s = seen.completion_s + after_s
        left = np.interp(at_s, time, seen.yaw_rate_degps)
        ratio = abs(100 * left / seen.peak_degps) if seen.peak_degps else None
        found.require(f"yaw rate ratio at {after_s:.2f} s", ratio, "<=", limit, "%", SECOND_HAND)
        most = abs(seen.peak_degps or 0) * limit / 100
        bounds[f"within {limit:g}% of the peak"] = ([at_s, at_s], [-most, most])
    moved_at_s = seen.begin_s + DISPLACEMENT_AFTER_S
    moved, least = np.interp(moved_at_s, time, seen.displacement_m), {}
    if least_moved_m:
        found.require("lateral displacement", moved, ">=", least_moved_m, "m", SECOND_HAND)
        least["least at 1.07 s"] = ([moved_at_s - 0.1, moved_at_s + 0.1], [least_moved_m] * 2)
    found.measure(
        amplitude_deg=np.abs(run["steer_wheel_angle_deg"]).max(),
        peak_yaw_rate_degps=seen.peak_degps and side * seen.peak_degps,
        displacement_m=moved,
        peak_sideslip_deg=np.abs(run["sideslip_deg"]).max(),
        begin_of_steer_s=seen.begin_s,
        completion_of_steer_s=seen.completion_s,
    )
    found.plot("Yaw rate, deg/s", time, {"yaw rate": side * seen.yaw_rate_degps}, bounds)
    early = (time >= seen.begin_s) & (time < moved_at_s + 0.3)
    found.plot("Displacement, m", time[early], {"sideways": seen.displacement_m[early]}, least)
    angles = {"hand wheel": side * seen.steer_deg, "sideslip": run["sideslip_deg"]}
    found.plot("Angle, deg", time, angles)
    return found


def judge_ramp(run: Samples, side: int, speed_kph: float) -> Findings:
    """A is the angle at 0.3 g on a straight line through the samples from 0.1 to 0.375 g."""
    found = Findings()
    steer = side * low_pass(run.time, run["steer_wheel_angle_deg"], 10)
    ay = side * low_pass(run.time, run["ay_g"], 6)
    linear = (ay >= 0.1) & (ay <= 0.375) & (np.arange(len(ay)) <= ay.argmax())
    if ay.max() < 0.375:
        raise NotMeasurable(f"the car reached only {ay.max():.2f} g")
    slope, offset = np.polyfit(steer[linear], ay[linear], 1)
    found.tolerate("speed error", run["speed_kph"][linear] - speed_kph, 2, "km/h", SECOND_HAND)
    found.measure(a_deg=round((0.3 - offset) / slope, 1))
    curves = {"measured": ay, "regression": slope * steer + offset}
    found.plot("Lateral acceleration, g", steer, curves, {"0.3 g": 0.3}, "Hand wheel, deg")
    return found


def _ramps(setup: Setup[Parameters]) -> list[Case]:
    if setup.vehicle.model == "kinematic":
        raise InputError("the kinematic model cannot slide; use vehicle.model = 'two-track'")
    given = setup.parameters
    return [
        Case(
            f"ramp-{name}-{number}",
            {
                "road": {"mu": setup.road_mu(max(given.friction, _DRY))},
                "start": {"speed_kph": given.speed_kph},
                "driver": {"steering": "robot", "speed_hold_kph": given.speed_kph},
                "event": [
                    {"at_s": _RAMP_AT_S, "set": {"steer_deg": side * 270}, "rate": _RAMP_DEGPS},
                    {"when": "ay_g > 0.5 or ay_g < -0.5 or scene_time > 21", "stop": True},
                ],
            },
            _TRACE,
            partial(judge_ramp, side=side, speed_kph=given.speed_kph),
            measured_from_s=_RAMP_AT_S,
        )
        for name, side in SIDES.items()
        for number in ((1, 2, 3) if given.a_deg is None else ())
    ]


def _cases(setup: Setup[Parameters]) -> list[Case]:
    given, cases = setup.parameters, []
    a_deg = given.a_deg or _mean_a([ramp["a_deg"] for ramp in setup.measured.values()])
    least_moved_m = 1.52 if (given.gross_mass_kg or setup.vehicle.mass_kg) > 3500 else 1.83
    time = np.linspace(0, 1 / FREQUENCY_HZ + DWELL_S, 400)
    series = amplitudes(a_deg)
    for name, side in SIDES.items():
        for amplitude in series:
            points = np.c_[time, steering(side * amplitude, time)].tolist()
            scenario = {
                "road": {"mu": setup.road_mu(given.friction)},
                "start": {"speed_kph": given.speed_kph},
                "driver": {"steering": "robot", "speed_hold_kph": given.speed_kph},
                "event": [
                    {"name": "coast", "at_s": _STEER_AT_S - 0.5, "set": {"speed_hold": "off"}},
                    {"name": "steer", "at_s": _STEER_AT_S, "set": {"steer_deg": points}},
                    {"after": "steer", "delay_s": max(RATIO_LIMITS) + 0.4, "stop": True},
                ],
            }
            # No car can move that far on a slippery road, and the regulation does not ask it to.
            responsive = amplitude >= min(5 * a_deg, series[-1]) - 1e-6 and given.friction >= _DRY
            least = least_moved_m if responsive else None
            size = "last" if amplitude == series[-1] else f"{amplitude / a_deg:.1f}A"
            decide = partial(judge, side=side, speed_kph=given.speed_kph, least_moved_m=least)
            cases.append(Case(f"{name}-{size}", scenario, _TRACE, decide, measured_from_s=0.5))
    return cases


def _mean_a(angles: list) -> float:
    return round(float(np.mean(angles)), 1)


def _conclusion(results: list[CaseResult]) -> str:
    angles = [r.measurements["a_deg"] for r in results if "a_deg" in r.measurements]
    return f"A = {_mean_a(angles)} deg" if len(angles) == 6 else ""


PROCEDURE = Procedure(
    "sine-with-dwell",
    "ESC: FMVSS 126 and UN R140",
    _cases,
    Parameters,
    needs=("yaw_rate", "steer_wheel_angle or steer_angle", WHEEL_BRAKES),
    preliminary=_ramps,
    conclusion=_conclusion,
)
