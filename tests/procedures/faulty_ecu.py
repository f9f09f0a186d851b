"""The software ECU with a deliberate flaw, named in a file that it reads again at each reset."""

import itertools
import sys
from collections import deque
from functools import partial
from pathlib import Path

sys.modules.setdefault("asammdf", None)  # python-can would take seconds to load it

import can  # noqa: E402

from firmware_stubs.arbiter import FUNCTIONS, Arbiter  # noqa: E402
from firmware_stubs.calibration import load_calibration  # noqa: E402
from firmware_stubs.node import Node  # noqa: E402

WHEELS = ("PressureFL", "PressureFR", "PressureRL", "PressureRR")


def swapped(signals, _):
    others = dict(zip(WHEELS, (WHEELS[1], WHEELS[0], WHEELS[3], WHEELS[2]), strict=True))
    return {others.get(name, name): value for name, value in signals.items()}


def changed(name, change):
    return lambda signals, _: (
        signals | {name: change(signals[name])} if name in signals else signals
    )


def forced(when=lambda car: True, **values):
    return lambda signals, car: signals | values if when(car) else signals


def steers(car):
    return abs(car.steered_yaw_rate) > 0.03


def steered_for(least, most):
    cycles = itertools.count()
    return lambda car: steers(car) and least <= next(cycles) < most


def late(cycles):
    held = deque([{}] * cycles)
    return lambda signals, _: held.append(signals) or held.popleft()


def always(**values):
    return lambda signals, _: signals | values


def hanging(cycle, when):
    """Stops sending for good, once `when` has held."""
    hung = False

    def run(now_s):
        nonlocal hung
        hung = hung or when(now_s)
        return [] if hung else cycle(now_s)

    return run


def flaws():
    """Each leaves functions out, changes the calibration, or tampers with a message."""
    blind = {"monitor.yaw_error_radps": 99, "monitor.lane_error_m": 99}
    return {
        "none": {},
        **{f"no {name}": {"without": name} for name in FUNCTIONS},
        "inert": {"without": " ".join(FUNCTIONS)},
        "inert, with a steady request": {
            "without": " ".join(FUNCTIONS),
            "ACCEL_COMMAND": always(AccActive=1, AccRequest=0),
        },
        "hangs": {"hangs": lambda wire, now_s: 0.025 < now_s - wire["IMU"].heard_s < 1},
        "stops one message": {"stops": "ACCEL_COMMAND"},
        "hangs with the ignition off": {
            "hangs": lambda wire, now_s: (
                now_s > 0.1 and not wire["DRIVER_INPUT"].signals["Ignition"]
            )
        },
        "always warns": {
            "ACCEL_COMMAND": always(AebWarning=1),
            "STEER_COMMAND": always(LkaWarning=1),
        },
        "only an old fault": {"ECU_STATUS": lambda signals, _: {"Ready": 1, "AccFault": 1}},
        "weak aeb, firm hold": {
            "aeb.request_mps2": 4.5,
            "aeb.reachable_decel_mps2": 4,
            "BRAKE_COMMAND": forced(lambda car: car.speed < 0.1, **dict.fromkeys(WHEELS, 100)),
        },
        "never ready": {"ECU_STATUS": forced(Ready=0)},
        "ready once armed": {"ECU_STATUS": forced(lambda car: not car.switches["LkaOn"], Ready=0)},
        "wrong wheel": {"BRAKE_COMMAND": swapped},
        "late brakes": {"BRAKE_COMMAND": late(120)},
        "locks the front in bends": {
            "BRAKE_COMMAND": forced(steers, PressureFL=150, PressureFR=150)
        },
        "drags the left rear": {"BRAKE_COMMAND": forced(lambda car: car.ay > 1.6, PressureRL=40)},
        "drags late in bends": {"BRAKE_COMMAND": forced(steered_for(100, 999), PressureFR=20)},
        "drags early in bends": {"BRAKE_COMMAND": forced(steered_for(0, 70), PressureFR=20)},
        "late aeb": {"ACCEL_COMMAND": late(50)},
        "weak aeb": {"aeb.request_mps2": 4.5, "aeb.reachable_decel_mps2": 4},
        "late warning": {"aeb.warning_lead_s": 0.2},
        "no warning": {"ACCEL_COMMAND": forced(AebWarning=0)},
        "only warns": {"ACCEL_COMMAND": forced(AebActive=0)},
        "aeb sees a wide car": {"car.width_m": 7},
        "acc sees the next lane": {"acc.half_lane_m": 4},
        "harsh acc": {
            "acc.max_accel_mps2": 5,
            "acc.max_decel_mps2": 12,
            "acc.max_jerk_mps3": 30,
            "acc.speed_gain_per_s": 2,
        },
        "acc of the wrong sign": {
            "without": "aeb",
            "ACCEL_COMMAND": changed("AccRequest", lambda request: -request),
        },
        "tailgates": {"acc.standstill_gap_m": -35},
        "stops too near": {"without": "aeb", "acc.standstill_gap_m": 1},
        "creeps": {
            "without": "aeb",
            "ACCEL_COMMAND": changed("AccRequest", lambda a: 0.03 if a == -1 else a),
        },
        "never moves off": {"ACCEL_COMMAND": changed("AccRequest", lambda a: min(a, 0))},
        "lka of the wrong sign": {"STEER_COMMAND": changed("Torque", lambda torque: -torque)},
        "violent lka": {"STEER_COMMAND": changed("Torque", lambda t: max(min(60 * t, 15), -15))},
        "stubborn lka": {"lka.override_nm": 99, "lka.max_torque_nm": 15, "lka.nm_per_mps2": 20},
        "secret lka": {"STEER_COMMAND": forced(LkaActive=0)},
        "late lka": {"STEER_COMMAND": late(75)},
        "timid abs": {
            "BRAKE_COMMAND": forced(lambda car: car.braking, **dict.fromkeys(WHEELS, 14))
        },
        "brakes one side": {
            "without": "esc",
            "BRAKE_COMMAND": forced(
                lambda car: car.braking, PressureFL=0, PressureRL=150, PressureRR=150
            ),
        },
        "no brakes": {"BRAKE_COMMAND": forced(**dict.fromkeys(WHEELS, 2))},
        "trusting": blind,
        "steers by angle": {
            "STEER_COMMAND": forced(lambda car: car.ay > 3, AngleEnable=1, Angle=90)
        },
        "hides faults": {"ECU_STATUS": lambda signals, _: {"Ready": signals["Ready"]}},
    }


def boot(wire):
    flaw, calibration = flaws()[Path(sys.argv[1]).read_text()], load_calibration()
    functions = set(FUNCTIONS) - set(flaw.get("without", "").split())
    for key in (key for key in flaw if "." in key):
        table, name = key.split(".")
        assert hasattr(getattr(calibration, table), name)
        setattr(getattr(calibration, table), name, flaw[key])
    arbiter = Arbiter(wire, calibration, functions)
    for name, message in wire.outbound.items():
        vars(message).pop("frame", None)
        if name in flaw:
            message.frame = tampering(message.frame, flaw[name], arbiter._car)
    if "hangs" in flaw:
        arbiter.cycle = hanging(arbiter.cycle, partial(flaw["hangs"], wire.inbound))
    if "stops" in flaw:
        arbiter.cycle = stopping(arbiter.cycle, wire.outbound[flaw["stops"]].frame({}))
    return arbiter


def stopping(cycle, like):
    def sent(frame, now_s):
        return now_s < 2 or frame.arbitration_id != like.arbitration_id

    return lambda now_s: [frame for frame in cycle(now_s) if sent(frame, now_s)]


def tampering(frame, tamper, car):
    return lambda signals: frame(tamper(signals, car) if hasattr(car, "ay") else signals)


if __name__ == "__main__":
    with can.Bus() as bus:
        Node(bus, boot).run()
