"""ISO 4138 at constant radius. It sets no limit, so the car is judged against the linear model."""

import math
from functools import partial
from typing import Annotated

import numpy as np
from msgspec import Meta

from hilbench.plant.vehicle import Vehicle
from hilbench.procedures.findings import Findings
from hilbench.procedures.procedure import SIDES, Case, Friction, Procedure, Setup
from hilbench.procedures.samples import Samples
from hilbench.settings import Table
from hilbench.units import GRAVITY

_ENTRY_S, _CHANGE_S, _SETTLE_S, _AVERAGE_S = 3.0, 2.0, 2.0, 3.0
_LEVEL_S = _CHANGE_S + _SETTLE_S + _AVERAGE_S
_LEVELS = 4
_SHARE, _LEAST_DEG_PER_G = 0.15, 0.2  # how far a gradient may be from the model's
_DEG_PER_G = math.degrees(GRAVITY)
_TRACE = ("speed", "vy", "ay", "yaw_rate", "steer_angle", "lateral")


class Parameters(Table, frozen=True):
    radius_m: Annotated[float, Meta(ge=30, le=500)] = 100.0
    top_mps2: Annotated[float, Meta(ge=1, le=10)] = 3.0
    friction: Friction = 1.0


def gradients(points: list[Samples], car: Vehicle) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per point: lateral acceleration, and steering and sideslip beyond those of a slow car."""
    ay, steer, slip, bend = np.transpose(
        [
            [p["ay"].mean(), p["steer_angle"].mean()]
            + [(p[name] / p["speed"]).mean() for name in ("vy", "yaw_rate")]
            for p in points
        ]
    )
    return ay, steer - car.wheelbase_m * bend, slip - car.cg_to_rear_m * bend


def judge(run: Samples, car: Vehicle, side: int) -> Findings:
    found = Findings()
    ends = _ENTRY_S + _LEVEL_S * np.arange(1, _LEVELS + 1)
    points = [run.between(end - _AVERAGE_S, end) for end in ends]
    found.tolerate("path error", np.concatenate([p["lateral"] for p in points]), 1.0, "m")
    found.tolerate("speed change in a point", [np.ptp(p["speed_kph"]) for p in points], 1, "km/h")
    ay, steer, slip = (side * values for values in gradients(points, car))
    rear_slip = 0.0 if car.model == "kinematic" else -1 / (car.cornering_rear_per_rad * GRAVITY)
    for name, angles, expected in (
        ("understeer", steer, car.understeer),
        ("sideslip", slip, rear_slip),
    ):
        measured, model = np.polyfit(ay, angles, 1)[0] * _DEG_PER_G, expected * _DEG_PER_G
        most = max(_SHARE * abs(model), _LEAST_DEG_PER_G)
        found.require(f"{name} gradient error", abs(measured - model), "<=", most, "deg/g")
        found.measure(**{f"{name}_deg_per_g": measured, f"linear_{name}_deg_per_g": model})
        start, span = np.degrees(angles[0]), (ay - ay[0]) / GRAVITY
        found.plot(
            f"{name.capitalize()} angle, deg",
            ay,
            {"measured": np.degrees(angles), "linear model": start + model * span},
            {"steepest": start + (model + most) * span, "flattest": start + (model - most) * span},
            "Lateral acceleration, m/s^2",
        )
    return found


def _cases(setup: Setup[Parameters]) -> list[Case]:
    given = setup.parameters
    speeds = np.sqrt(given.radius_m * given.top_mps2 * np.arange(1, _LEVELS + 1) / _LEVELS).tolist()
    hold = [
        [_ENTRY_S + level * _LEVEL_S + offset_s, speed]
        for level, speed in enumerate(speeds)
        for offset_s in (_CHANGE_S, _LEVEL_S)
    ]
    end_s = hold[-1][0]
    return [
        Case(
            name,
            {
                "road": {
                    "mu": setup.road_mu(given.friction),
                    "sections": [
                        {"length_m": speeds[0]},
                        {"length_m": end_s * speeds[-1], "radius_m": side * given.radius_m},
                    ],
                },
                "start": {"speed_kph": 3.6 * speeds[0]},
                "driver": {"speed_hold": hold},
                "event": [{"at_s": end_s, "stop": True}],
            },
            _TRACE,
            partial(judge, car=setup.vehicle, side=side),
            measured_from_s=_ENTRY_S,
        )
        for name, side in SIDES.items()
    ]


PROCEDURE = Procedure("steady-circle", "The car: ISO 4138", _cases, Parameters)
