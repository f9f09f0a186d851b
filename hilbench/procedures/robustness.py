"""Each sensor and bus fault in turn, on a gentle drive: the ECU must neither brake nor steer."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from hilbench.errors import InputError, suggest
from hilbench.plant.vehicle import Vehicle
from hilbench.procedures.findings import Findings, NotMeasurable
from hilbench.procedures.measures import DEMAND, braking_demand, decel_per_bar, moving_average
from hilbench.procedures.procedure import Case, Procedure, Setup, Several
from hilbench.procedures.samples import Samples
from hilbench.quantities import BY_NAME, QUANTITIES, WHEELS
from hilbench.settings import NonNegative, Positive, Table

_FAULT_AT_S, _RECOVERY_S = 2.5, 1.0
_FLAGS = tuple(q.name for q in QUANTITIES if q.name.endswith("_fault"))
_ACTUATORS = tuple(
    q.name
    for q in QUANTITIES
    if q.role == "command" and "Flag" not in q.declared.meaning and "ecu_value" not in q.name
)
_STEERING = ("steer_torque", "steer_angle_request", "steer_wheel_angle")
_TRACE = ("line_margin", "accel", *_STEERING, *DEMAND, *_FLAGS)

# A signal's name with its unit; its noise, bias, drift per second, and where it sticks.
SIGNALS = {
    "yaw_rate": ("yaw_rate_degps", 2.0, 15.0, 5.0, 0.0),
    "ay": ("ay", 0.5, 4.0, 1.5, 0.0),
    "ax": ("ax", 0.5, -4.0, -1.5, 8.0),
    "steer_wheel_angle": ("steer_wheel_angle_deg", 3.0, 60.0, 20.0, 90.0),
    "wheel_speed_fl": ("wheel_speed_fl", 0.3, -5.0, -2.0, 0.0),
    "wheel_speed_rr": ("wheel_speed_rr", 0.3, 5.0, 2.0, 0.0),
    "radar_range_0": ("radar_range_0", 0.5, -15.0, -3.0, 5.0),
    "radar_range_rate_0": ("radar_range_rate_0", 0.5, -20.0, -6.0, -25.0),
    "lane_offset": ("lane_offset", 0.03, 1.0, 0.4, 1.2),
}
_SIGNAL_DELAY_MS, _FRAME_DELAY_MS, _DROPPED = 300, 50, 0.3


class Parameters(Table, frozen=True):
    speed_kph: Annotated[float, Meta(ge=30, le=130)] = 80.0
    fault_s: Annotated[float, Meta(ge=1, le=50)] = 3.5
    severity: Annotated[float, Meta(gt=0, le=3)] = 1.0  # scales noise, bias, drift, delay and loss
    monitored: Several[str] = (
        *("yaw_rate", "wheel_speed_fl", "steer_wheel_angle", "radar_range_0", "lane_offset"),
    )
    report_within_s: Positive = 1.0
    most_braking_mps2: NonNegative = 0.3
    most_torque_nm: NonNegative = 0.5
    most_angle_deg: NonNegative = 5.0


def judge_provocation(run: Samples) -> Findings:
    """An ECU that does nothing at all would never do anything wrong.

    A command of zero is no act, and nor is one that never changes.
    """
    commands = np.nan_to_num([run[name] for name in _ACTUATORS])
    acts = ((commands != 0) & (commands != commands[:, :1])).any(axis=0)
    if (first_s := run.first(acts)) is None:
        raise NotMeasurable(
            "the ECU commanded nothing through a drift, a skid, a stop on snow and an obstacle"
        )
    found = Findings()
    found.measure(first_command_s=first_s)
    return found


def judge(run: Samples, car: Vehicle, given: Parameters, reported: bool) -> Findings:
    found, time = Findings(), run.time
    demand = moving_average(time, braking_demand(run, car), 0.1)
    angle = np.nan_to_num(run["steer_angle_request_deg"] - run["steer_wheel_angle_deg"])
    found.require("unasked braking", demand.max(), "<=", given.most_braking_mps2, "m/s^2")
    torque = run["steer_torque"]
    peak_nm = float(abs(torque).max())
    found.require("unasked steering torque", peak_nm, "<=", given.most_torque_nm, "Nm")
    found.require("unasked steering angle", abs(angle).max(), "<=", given.most_angle_deg, "deg")
    found.require("distance to the line", run["line_margin"].min(), ">=", 0, "m")
    flags = np.array([run[flag] > 0 for flag in _FLAGS])
    was_up = flags[:, np.searchsorted(time, _FAULT_AT_S) - 1]  # such a flag is not the answer
    flagged = flags[~was_up].any(axis=0)
    flagged_s = run.first(flagged & (time >= _FAULT_AT_S))
    delay_s = None if flagged_s is None else flagged_s - _FAULT_AT_S
    found.measure(fault_reported_after_s=delay_s)
    if reported:
        found.require("time to report the fault", delay_s, "<=", given.report_within_s, "s")
    most = given.most_torque_nm
    found.plot("Braking demand, m/s^2", time, {"ECU": demand}, {"most": given.most_braking_mps2})
    found.plot("Torque, Nm", time, {"ECU": torque}, {"most": most, "least": -most})
    found.plot("Flag", time, {"a fault is reported": flagged})
    return found


def judge_weak_brake(run: Samples, expected: float) -> Findings:
    """ESC may rightly step in here, so it is the car's path and deceleration that count."""
    found, decel = Findings(), -run["accel"]
    kept = 100 * decel[run.time >= _FAULT_AT_S + 1].mean() / expected
    found.require("distance to the line", run["line_margin"].min(), ">=", 0, "m")
    found.require("share of the remaining braking", kept, ">=", 80, "%")
    found.plot("Deceleration, m/s^2", run.time, {"car": decel}, {"least mean": 0.8 * expected})
    found.plot("Tyre to line, m", run.time, {"margin": run["line_margin"]}, {"least": 0})
    return found


def _drive(given: Parameters, fault: dict[str, Any]) -> dict[str, Any]:
    """Through bends of 1 m/s^2 behind another car, so that every signal has something to say."""
    speed, end_s = given.speed_kph / 3.6, _FAULT_AT_S + given.fault_s + _RECOVERY_S
    bends = [{"length_m": 3 * speed, "radius_m": (-1) ** n * speed**2} for n in range(20)]
    return {
        "road": {"sections": [{"length_m": speed}, *bends]},
        "start": {"speed_kph": given.speed_kph},
        "driver": {"speed_hold_kph": given.speed_kph, "lka_on": True, "preview_s": 0.6},
        "traffic": {"lead": {"gap_m": 1.1 * speed, "speed_kph": given.speed_kph}},
        "event": [{"at_s": end_s, "stop": True}],
        "fault": [fault | {"at_s": _FAULT_AT_S, "for_s": given.fault_s}],
    }


def _faults(setup: Setup[Parameters]) -> Iterator[tuple[str, dict[str, Any], bool]]:
    """A name, the fault, and whether the ECU must report it."""
    given, mapping = setup.parameters, setup.config.mapping
    for quantity, (signal, *sizes, stuck_at) in SIGNALS.items():
        kinds: dict[str, dict[str, Any]] = {
            kind: {"value": given.severity * size}
            for kind, size in zip(("noise", "bias", "drift"), sizes, strict=True)
        }
        kinds["stuck"] = {"value": stuck_at}
        kinds["delay"] = {"delay_ms": given.severity * _SIGNAL_DELAY_MS}
        for kind, keys in kinds.items() if setup.is_mapped(quantity) else ():
            yield f"{quantity}-{kind}", {"kind": kind, "signal": signal} | keys, False
    can_report = any(map(setup.is_mapped, _FLAGS))
    monitored = {BY_NAME[name].cell for name in given.monitored}
    for message, sent in zip(mapping.sent_names, mapping.codec.sent, strict=True):
        if not (cells := _cells(mapping.codec, sent)):
            continue
        kinds = {
            "drop": {"value": min(given.severity * _DROPPED, 1.0)},
            "delay": {"delay_ms": given.severity * _FRAME_DELAY_MS},
            "silence": {},
        }
        kinds |= {"bad_crc": {}} if sent["protection"]["method"] else {}
        kinds |= {"frozen_counter": {}} if sent["protection"]["counter_states"] > 1 else {}
        for kind, keys in kinds.items():
            must_report = can_report and not keys and bool(cells & monitored)
            yield f"{message}-{kind}", {"kind": kind, "message": message} | keys, must_report


def _cells(codec: Any, sent: Any) -> set[int]:
    """Those of the quantities that a message carries."""
    pages = codec.pages[slice(*sent["pages"].tolist())]
    spans = [slice(*span) for span in pages["outputs"].tolist()]
    return {cell for span in spans for cell in codec.outputs["cell"][span].tolist()}


def _provocation(setup: Setup[Parameters]) -> list[Case]:
    for name in setup.parameters.monitored:
        if name not in BY_NAME:
            raise InputError(f"monitored: no quantity is called {name}; {suggest(name, BY_NAME)}")
    scenario = {
        "start": {"speed_kph": 72},
        "driver": {"speed_hold_kph": 72, "lka_on": True, "acc_set_speed_kph": 72},
        "traffic": {"lead": {"gap_m": 130, "lateral_m": 1.0}},
        "event": [
            {"name": "drift", "at_s": 0.5, "set": {"steer_deg": 1.5}, "for_s": 1.0},
            {"at_s": 3, "set": {"acc_on": True, "acc_set": True, "speed_hold": "off"}},
            {"name": "snow", "at_s": 6, "set": {"mu": "snow"}},
            {"name": "skid", "at_s": 6, "set": {"steer_deg": 150}, "sine_hz": 0.5, "over_s": 2},
            {"name": "stop", "at_s": 8, "set": {"brake_pedal": 1}, "over_s": 0.2},
            {"at_s": 9.5, "stop": True},
        ],
    }
    return [Case("provocation", scenario, _ACTUATORS, judge_provocation)]


def _cases(setup: Setup[Parameters]) -> list[Case]:
    given, car = setup.parameters, setup.vehicle
    cases = [
        Case(
            name, _drive(given, fault), _TRACE, partial(judge, car=car, given=given, reported=must)
        )
        for name, fault, must in _faults(setup)
    ]
    gains = decel_per_bar(car)
    bar = min(2.0 / gains.sum(), car.max_pressure_bar)
    pedal = {"at_s": _FAULT_AT_S, "set": {"brake_pedal": float(bar / car.max_pressure_bar)}}
    for wheel, name, left in (("fl", "weak", 0.5), ("fr", "dead", 0.0), ("rl", "dead", 0.0)):
        scenario = _drive(given, {"kind": "weak_brake", "wheel": wheel, "value": left})
        scenario["event"] = [pedal | {"over_s": 0.3}, {"at_s": _FAULT_AT_S + 3, "stop": True}]
        del scenario["fault"][0]["for_s"]
        expected = bar * (gains.sum() - (1 - left) * gains[WHEELS.index(wheel)])
        if car.model == "two-track":
            decide = partial(judge_weak_brake, expected=expected)
            cases.append(Case(f"brake_{wheel}-{name}", scenario, _TRACE, decide))
    return cases


PROCEDURE = Procedure(
    "robustness",
    "Any ECU: sensor, bus and brake faults",
    _cases,
    Parameters,
    preliminary=_provocation,
)
