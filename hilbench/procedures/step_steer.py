"""ISO 7401's step steer. It sets no limit, so the car is judged against the linear model."""

from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta
from scipy import signal

from hilbench.errors import InputError
from hilbench.plant.vehicle import Vehicle
from hilbench.procedures.findings import SECOND_HAND, Findings, NotMeasurable
from hilbench.procedures.measures import crossing
from hilbench.procedures.procedure import SIDES, Case, Friction, Procedure, Setup
from hilbench.procedures.samples import Samples
from hilbench.settings import Table
from hilbench.units import GRAVITY

_STEP_AT_S, _RISE_S, _END_S, _STEADY_S = 1.0, 0.1, 5.0, 1.0
_RAMP_S = 8.0  # the search for the angle takes about this long
_TRACE = ("speed", "ay", "yaw_rate", "steer_angle", "steer_wheel_angle")


class Parameters(Table, frozen=True):
    speed_kph: Annotated[float, Meta(ge=30, le=200)] = 100.0
    ay_mps2: Annotated[float, Meta(ge=0.5, le=8)] = 4.0
    friction: Friction = 1.0


class Step(NamedTuple):
    steady: float
    response_s: float  # from half of the steering to 90% of the steady value
    peak_s: float
    overshoot_percent: float


def describe(time: np.ndarray, values: np.ndarray, zero_s: float) -> Step:
    steady = float(values[time >= time[-1] - _STEADY_S].mean())
    share = values / (steady or np.inf)
    reached_s = crossing(time, share, 0.9)
    response_s = np.nan if reached_s is None else reached_s - zero_s
    return Step(steady, response_s, time[share.argmax()] - zero_s, 100 * (share.max() - 1))


def linear_model(car: Vehicle, speed: float) -> signal.StateSpace:
    """Road-wheel angle to yaw rate and lateral acceleration. States: vy, r and the axles' forces.

    Each force follows C alpha over its tyre's relaxation length.
    """
    a, b, m, inertia = car.cg_to_front_m, car.cg_to_rear_m, car.mass_kg, car.yaw_inertia_kgm2
    front = car.cornering_front_per_rad * car.weight_share_front * m * GRAVITY / car.relaxation_y_m
    rear = car.cornering_rear_per_rad * (1 - car.weight_share_front) * m * GRAVITY
    rear, lag = rear / car.relaxation_y_m, speed / car.relaxation_y_m
    dynamics = [
        [0, -speed, 1 / m, 1 / m],
        [0, 0, a / inertia, -b / inertia],
        [-front, -a * front, -lag, 0],
        [-rear, b * rear, 0, -lag],
    ]
    outputs = [[0, 1, 0, 0], [0, 0, 1 / m, 1 / m]]
    return signal.StateSpace(dynamics, [[0], [0], [front * speed], [0]], outputs, [[0], [0]])


def judge(run: Samples, car: Vehicle, given: Parameters) -> Findings:
    found, time, steer = Findings(), run.time, run["steer_angle"]
    marks = [crossing(time, steer / steer[-1], share) or np.nan for share in (0.1, 0.5, 0.9)]
    found.tolerate("steering rise time", marks[2] - marks[0], 0.15, "s", SECOND_HAND)
    found.tolerate("speed error", run["speed_kph"] - given.speed_kph, 2, "km/h")
    even = np.linspace(0, time[-1] - time[0], len(time))
    _, linear, _ = signal.lsim(linear_model(car, given.speed_kph / 3.6), steer, even)
    for label, key, unit, values, expected in (
        ("yaw rate", "yaw_rate", "deg/s", run["yaw_rate_degps"], np.degrees(linear[:, 0])),
        ("lateral acceleration", "ay", "m/s^2", run["ay"], linear[:, 1]),
    ):
        seen, model = describe(time, values, marks[1]), describe(time, expected, marks[1])
        gain = 100 * abs(seen.steady / model.steady - 1)
        late = abs(seen.response_s - model.response_s)
        over = abs(seen.overshoot_percent - model.overshoot_percent)
        found.require(f"{label} gain error", gain, "<=", 10, "%")
        found.require(f"{label} response time error", late, "<=", 0.05 + model.response_s / 4, "s")
        found.require(f"{label} overshoot error", over, "<=", 10, "%")
        found.measure(**{f"{key}_{name}": value for name, value in seen._asdict().items()})
        steady = [time[-1] - _STEADY_S, time[-1]]
        band = {f"{share:.0%}": (steady, [share * model.steady] * 2) for share in (0.9, 1.1)}
        curves = {"measured": values, "linear model": expected}
        found.plot(f"{label.capitalize()}, {unit}", time, curves, band)
    return found


def judge_ramp(run: Samples, ay_mps2: float) -> Findings:
    found = Findings()
    if (reached_s := crossing(run.time, run["ay"], ay_mps2)) is None:
        raise NotMeasurable(f"the car reached only {run['ay'].max():.1f} m/s^2")
    found.measure(hand_wheel_deg=run.at("steer_wheel_angle_deg", reached_s))
    angle = run["steer_wheel_angle_deg"]
    wanted = {"wanted": ay_mps2}
    found.plot("Lateral acceleration, m/s^2", angle, {"car": run["ay"]}, wanted, "Hand wheel, deg")
    return found


def _scenario(setup: Setup[Parameters], events: list[dict]) -> dict:
    given = setup.parameters
    return {
        "road": {"mu": setup.road_mu(given.friction)},
        "start": {"speed_kph": given.speed_kph},
        "driver": {"steering": "robot", "speed_hold_kph": given.speed_kph},
        "event": events,
    }


def _ramp(setup: Setup[Parameters]) -> list[Case]:
    given, car = setup.parameters, setup.vehicle
    if car.model == "kinematic":
        raise InputError("the kinematic model has no transient; use vehicle.model = 'two-track'")
    per_ay = car.wheelbase_m / (given.speed_kph / 3.6) ** 2 + max(car.understeer, 0)
    angle = given.ay_mps2 * per_ay * car.steering_ratio
    events = [
        {"at_s": _STEP_AT_S, "set": {"steer": min(3 * angle, 30)}, "rate": angle / _RAMP_S},
        {
            "when": f"ay > {given.ay_mps2} or scene_time > {3 * _RAMP_S}",
            "delay_s": 0.1,
            "stop": True,
        },
    ]
    decide = partial(judge_ramp, ay_mps2=given.ay_mps2)
    return [Case("find-angle", _scenario(setup, events), _TRACE, decide)]


def _cases(setup: Setup[Parameters]) -> list[Case]:
    angle, cases = setup.measured["find-angle"]["hand_wheel_deg"], []
    for name, side in SIDES.items():
        step = {"at_s": _STEP_AT_S, "set": {"steer_deg": side * angle}, "over_s": _RISE_S}
        scenario = _scenario(setup, [step, {"at_s": _END_S, "stop": True}])
        decide = partial(judge, car=setup.vehicle, given=setup.parameters)
        cases.append(Case(name, scenario, _TRACE, decide, measured_from_s=0.5))
    return cases


PROCEDURE = Procedure("step-steer", "The car: ISO 7401", _cases, Parameters, preliminary=_ramp)
