"""ISO 3888-2's obstacle avoidance, steered by the bench's lane-following driver."""

from functools import partial
from itertools import product
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from hilbench.plant.vehicle import Vehicle
from hilbench.procedures.findings import SECOND_HAND, Findings
from hilbench.procedures.procedure import SIDES, Case, Friction, Procedure, Setup, Several
from hilbench.procedures.samples import Samples
from hilbench.settings import Table
from hilbench.verdicts import CaseResult

_ENTRY_M, _COAST_M = 25.0, 2.0
_TRACE = ("speed", "station", "lateral", "lane_heading", "steer_wheel_angle", "sideslip")
# The driver's line: the stations between which it moves over and back, and how far it keeps from
# the middle of each of the three lanes.
_LINE = (11.45, 26.16, 35.16, 51.34, -0.08, -0.15, 0.06)


class Parameters(Table, frozen=True):
    speeds_kph: Several[Annotated[float, Meta(ge=20, le=120)]] = (40, 45, 50, 55)
    preview_s: Annotated[float, Meta(ge=0.1, le=2)] = 0.35
    friction: Friction = 1.0


class Gate(NamedTuple):
    """A stretch of lane between cones, for a swerve to the left."""

    start: float
    end: float
    right: float
    left: float


def gates(width: float) -> tuple[Gate, Gate, Gate]:
    half = (1.1 * width + 0.25) / 2
    return (
        Gate(0, 12, -half, half),
        Gate(25.5, 36.5, half + 1, half + 1 + width + 1),
        Gate(49, 61, -half, -half + max(1.3 * width + 0.25, 3)),
    )


def cone_clearance(run: Samples, car: Vehicle, side: int) -> float:
    """The least room between the car's sides and a line of cones; negative across it."""
    nose = car.cg_to_front_m + (car.length_m - car.wheelbase_m) / 2
    along = np.linspace(nose - car.length_m, nose, 9)[:, None]
    heading = side * run["lane_heading"]
    sin, cos, least = np.sin(heading), np.cos(heading), np.inf
    for across in (-car.width_m / 2, car.width_m / 2):
        x = run["station"] - _ENTRY_M + cos * along - sin * across
        y = side * run["lateral"] + sin * along + cos * across
        for gate in gates(car.width_m):
            within = y[(x >= gate.start) & (x <= gate.end)]
            room = np.minimum(within - gate.right, gate.left - within)
            least = min(least, room.min(initial=np.inf))
    return float(least)


def judge(run: Samples, car: Vehicle, side: int, speed_kph: float) -> Findings:
    found, station, course = Findings(), run["station"] - _ENTRY_M, gates(car.width_m)
    entry_kph = run["speed_kph"][np.argmax(station >= 0)]
    found.tolerate("entry speed error", entry_kph - speed_kph, 2, "km/h")
    through = station.max() >= course[-1].end
    clearance = cone_clearance(run, car, side) if through else None
    found.require("clearance to the cones", clearance, ">", 0, "m", SECOND_HAND)
    found.measure(entry_speed_kph=entry_kph, peak_sideslip_deg=np.abs(run["sideslip_deg"]).max())
    x = [at for gate in course for at in (gate.start, gate.end, np.nan) * 2]
    y = [side * edge for gate in course for edge in [gate.right] * 3 + [gate.left] * 3]
    flanks = {f"{name} side": run["lateral"] + s * car.width_m / 2 for name, s in SIDES.items()}
    found.plot("Lateral, m", station, flanks, {"cones": (x, y)}, "Along the course, m")
    angles = {"hand wheel": run["steer_wheel_angle_deg"], "sideslip": run["sideslip_deg"]}
    found.plot("Angle, deg", run.time, angles)
    return found


def _line(car: Vehicle, side: int) -> list[list[float]]:
    _, aside, last = gates(car.width_m)
    out, there, leaves, back, entry, inside, exit_by = _LINE
    x = np.linspace(0, last.end, 123)
    over, home = (aside.right + aside.left) / 2 + inside, (last.right + last.left) / 2 + exit_by
    y = entry + (over - entry) * np.clip((x - out) / (there - out), 0, 1)
    y += (home - over) * np.clip((x - leaves) / (back - leaves), 0, 1)
    return np.c_[x + _ENTRY_M, side * y].tolist()


def _cases(setup: Setup[Parameters]) -> list[Case]:
    given, car, cases = setup.parameters, setup.vehicle, []
    end_m = _ENTRY_M + gates(car.width_m)[-1].end + car.length_m
    for speed, (name, side) in product(given.speeds_kph, SIDES.items()):
        line = _line(car, side)
        scenario = {
            "road": {"mu": setup.road_mu(given.friction)},
            "start": {"speed_kph": speed, "lateral_m": line[0][1]},
            "driver": {"steering": "lane", "speed_hold_kph": speed, "preview_s": given.preview_s},
            "event": [
                {"set": {"lane_target": line}, "along": "preview_station"},
                {"when": f"station > {_ENTRY_M + _COAST_M}", "set": {"speed_hold": "off"}},
                {"when": f"station > {end_m} or standstill or scene_time > 30", "stop": True},
            ],
        }
        decide = partial(judge, car=car, side=side, speed_kph=speed)
        cases.append(Case(f"{name}-{speed:g}", scenario, _TRACE, decide))
    return cases


def _conclusion(results: list[CaseResult]) -> str:
    """A speed counts if it passed to every side that was tried."""
    speed_of = {r.case: float(r.case.partition("-")[2]) for r in results}
    speeds = set(speed_of.values()) - {speed_of[r.case] for r in results if r.verdict != "pass"}
    return f"the highest entry speed that passed is {max(speeds):g} km/h" if speeds else ""


PROCEDURE = Procedure(
    "lane-change", "Car, driver and ESC: ISO 3888-2", _cases, Parameters, conclusion=_conclusion
)
