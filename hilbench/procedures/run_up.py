"""Gets the ECU ready and the car to a case's start.

In real time the car is driven there, so the bus never pauses and the car's signals never jump.
Lockstep starts each case from a reset, at speed unless the config has arming steps.
"""

import math
import subprocess
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from hilbench.bench.bench import Bench
from hilbench.bench.config import Config
from hilbench.errors import InputError, located
from hilbench.loop.rig import Rig
from hilbench.settings import Positive, Table, convert
from hilbench.world.names import Names
from hilbench.world.program import flatten
from hilbench.world.scenario import Event, Scenario
from hilbench.world.script import DONE, STOP

_DRIVERS_OWN = ("steering", "steer", "accelerator", "brake_pedal", "speed_hold", "gear", "ignition")
_IGNITION_OFF_S = 1.0
_DRIVE_TIMEOUT_S = 120.0
_BEND_M = 100.0  # the radius by which the road comes round to a car that has left it


class NoStart(Exception):
    """The ECU was not ready, or the car did not get to its start."""


class NotReady(NoStart):
    pass


class ArmingTable(Table, frozen=True):
    steps: list[Event] = msgspec.field(default_factory=list)
    ready: str | None = None
    timeout_s: Annotated[Positive, Meta(le=3600)] = 10.0
    reset: Annotated[list[str], Meta(min_length=1)] | None = None


def own_settings(config: Config) -> dict[str, Any]:
    """The config's `driver.user_*`, which its mapping may send."""
    return {key: value for key, value in config.scenario.driver.items() if key.startswith("user_")}


class Arming:
    """A config's [arming] table, proven."""

    def __init__(self, config: Config) -> None:
        table = convert(config.tables.get("arming", {}), ArmingTable, "arming")
        self.timeout_s, self.reset, self.folder = table.timeout_s, table.reset, config.folder
        flags = {"ecu_ready": "ecu_ready", "ecu_fault": "not ecu_fault"}
        mapped = [test for name, test in flags.items() if name in config.mapping.commands]
        self.ready = (" and ".join(mapped) if table.ready is None else table.ready) or "time >= 0"
        self.settings, self.steps, before = own_settings(config), [], ""
        for number, step in enumerate(table.steps):  # each waits for the one before
            name = step.name or f"arming step {number}"
            self.steps.append(msgspec.structs.replace(step, name=name, after=step.after or before))
            before = name
        self.scenario = Scenario(
            driver=self.settings | {"gear": "park"},
            event=[*self.steps, Event(name="ready", after=before, when=self.ready, stop=True)],
        )
        with located("arming.ready"):
            Names().condition(self.ready)
        if any(step.stop for step in self.steps):
            raise InputError("arming.steps: a step cannot have stop")
        if self.steps:
            rig = Rig(config.vehicle, config.mapping, config.timing(lockstep=True))
            try:
                rig.prepare(self.scenario)
            except InputError as error:
                raise InputError(str(error).replace("event.", "arming.steps.", 1)) from None
        touched = {Names().settable(key) for s in self.steps for key, _ in flatten(s.set)}
        self.kept = sorted({name.quantity.name for name in touched} - set(_DRIVERS_OWN))

    def run_reset(self) -> None:
        if not self.reset:
            return
        try:
            done = subprocess.run(
                self.reset,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                timeout=self.timeout_s,
            )
        except subprocess.TimeoutExpired:
            raise NotReady(
                f"arming.reset took over arming.timeout_s = {self.timeout_s:g}"
            ) from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"arming.reset: cannot run {self.reset[0]}: {cause}") from None
        if done.returncode:
            output = done.stdout.strip()[-500:] or "it printed nothing"
            raise NotReady(f"arming.reset exited with status {done.returncode}: {output}")


class RunUp:
    def __init__(self, bench: Bench, arming: Arming) -> None:
        self._bench, self._arming = bench, arming
        self._settings = dict(arming.settings)  # which hold in every scenario
        self._armed = False

    def to_start_of(self, scenario: Scenario) -> Scenario:
        """Returns the scenario with the settings that arming has left. Raises NoStart."""
        bench, arming, start = self._bench, self._arming, scenario.start
        was_armed, self._armed = self._armed, False
        if bench.lockstep:
            arming.run_reset()
        if bench.lockstep and not arming.steps:
            driver = self._settings | {"speed_hold_kph": start.speed_kph, "gear": _gear(scenario)}
            stop = Event(name="ready", at_s=0.1, when=arming.ready, stop=True)
            bench.restart(Scenario(start=start, driver=driver, event=[stop]))
            self._await_ready(arming.timeout_s)
        else:
            if bench.lockstep:
                bench.restart(arming.scenario)
                self._arm()
            elif not (was_armed and not arming.reset and self._straighten()):
                self._park()
                self._arm()
            self._drive_to(scenario)
        self._armed = not scenario.fault  # an ECU may remember a fault until the next ignition
        return msgspec.structs.replace(scenario, driver=self._settings | scenario.driver)

    def disarm(self) -> None:
        """Have the next run-up begin with an ignition cycle."""
        self._armed = False

    def come_to_rest(self) -> None:
        """Brake to a stop from wherever the last case has left the car."""
        self._play(
            {"speed_hold": 0, "gear": "neutral"}, {"when": "standstill", "delay_s": 0.3}, "stop"
        )

    def _park(self) -> None:
        bench, arming = self._bench, self._arming
        ended = bench.time_s > 0 and bench.session.runner.call.done()
        standing = Scenario(driver=arming.scenario.driver)
        fresh = ended or bench.time_s == 0
        if ended:
            bench.restart(standing)
        elif fresh:
            bench.swap(standing, place=True)
        else:
            self.come_to_rest()
        if arming.reset or not fresh:
            bench.set(gear="park", ignition=0)
            bench.run(_IGNITION_OFF_S)
            arming.run_reset()
        bench.swap(arming.scenario)

    def _arm(self) -> None:
        arming = self._arming
        scripted = sum(
            (step.at_s or 0) + step.delay_s + (step.for_s or step.over_s or 0)
            for step in arming.steps
        )
        self._await_ready(scripted + arming.timeout_s)
        self._settings |= {name: self._bench[name] for name in arming.kept}

    def _await_ready(self, timeout_s: float) -> None:
        if not self._arrives(timeout_s):
            arming = self._arming
            steps = "the arming steps did not finish, or " if arming.steps else ""
            raise NotReady(
                f"the ECU was never ready: {steps}`{arming.ready}` did not hold within "
                f"arming.timeout_s = {arming.timeout_s:g}"
            )
        give_up_s = self._bench.time_s + self._arming.timeout_s
        while is_silent(self._bench):  # `ready` may be a condition that a dead ECU meets
            if self._bench.time_s > give_up_s:
                raise NotReady(
                    "the ECU was never ready: it was still silent after "
                    f"arming.timeout_s = {self._arming.timeout_s:g}"
                )
            self._bench.run(0.05)

    def _straighten(self) -> bool:
        """Let go of the last case. False if the car has spun, or the ECU needs arming again."""
        bench = self._bench
        heading = bench["lane_heading"]
        if is_silent(bench):
            return False
        if abs(heading) > 1.3 or abs(bench["sideslip_deg"]) > 10 or bench["reversing"]:
            return False
        if abs(heading) > 0.02 or abs(bench["steer_wheel_angle_deg"]) > 5:
            radius = math.copysign(_BEND_M, heading)
            bend = {"length_m": max(_BEND_M * abs(heading), 0.1), "radius_m": radius}
            self._play(
                {"steering": "hands", "speed_hold": max(bench["speed"], 15.0)},
                {"at_s": 1.5, "when": f"station > {bend['length_m']}"},
                "get back to the road",
                [bend],
            )
        return abs(bench["lane_heading"]) < 0.25 and bench.run_until(self._arming.ready, 0.5)

    def _drive_to(self, scenario: Scenario) -> None:
        bench, start = self._bench, scenario.start
        speed = start.speed_kph / 3.6
        ramp_s = max(abs(speed - bench["speed"]) / 2.5, 0.1)
        moving = {
            "steering": "lane" if speed > 0 else "hands",
            "gear": _gear(scenario),
            "preview": 1.2,
            "lane_target": [[0, bench["lane_offset"]], [2, start.lateral_m]],
            "speed_hold": [[0, bench["speed"]], [ramp_s, speed]],
        }
        steady = f"{_near('speed', speed, 0.03)} and {_near('accel', 0, 0.05)}"
        if speed > 0:
            straight = _near("lateral", start.lateral_m, 0.02), _near("lane_heading", 0, 0.001)
            steady += f" and {' and '.join(straight)} and {_near('yaw_rate', 0, 0.001)}"
        self._play(moving, {"at_s": ramp_s + 0.3, "when": steady}, f"hold {start.speed_kph:g} km/h")
        if not bench.run_until(self._arming.ready, self._arming.timeout_s):
            raise NoStart(f"the ECU was no longer ready at the start: `{self._arming.ready}`")

    def _play(self, driver: dict, end: dict, aim: str, bends: list | None = None) -> None:
        """Swap to an empty road that the camera sees as it saw the last, and ease off the pedal."""
        bench = self._bench
        eased = {name: [[0, bench[name]], [0.5, 0]] for name in ("brake_pedal", "accelerator")}
        if driver.get("steering") != "lane":
            eased["steer"] = [[0, bench["steer_wheel_angle"]], [0.7, 0]]
        start = {"lateral_m": bench["lane_offset"], "heading_deg": bench["lane_heading_deg"]}
        bench.swap(
            {
                "road": {"sections": bends or [], "lane_width_m": bench["lane_width"]},
                "start": start,
                "driver": self._settings | eased | driver,
                "event": [end | {"name": "arrived", "stop": True}],
            }
        )
        if not self._arrives(_DRIVE_TIMEOUT_S):
            raise NoStart(f"the driver could not {aim} within {_DRIVE_TIMEOUT_S:g} s")

    def _arrives(self, timeout_s: float) -> bool:
        return run_to_stop(self._bench, timeout_s) is not None


def run_to_stop(bench: Bench, timeout_s: float) -> float | None:
    """Run until an event stops the scenario. Returns the scene time at which one did."""
    bench.run(timeout_s)
    actions = bench.session.rig.plan.program.script["actions"]
    began = actions["began"][(actions["shape"] == STOP) & (actions["state"] == DONE)]
    return float(began.min()) if len(began) else None


def is_silent(bench: Bench) -> bool:
    """Whether a cyclic command has timed out.

    The loop does not count that as a lost ECU if it began during a frame fault or with the
    ignition off, however long it lasts.
    """
    received = bench.session.rig.mapping.codec.received
    return bool(received["timed_out"][received["cyclic"]].any())


def _gear(scenario: Scenario) -> str:
    return "reverse" if scenario.start.speed_kph < 0 else "drive"


def _near(name: str, value: float, tolerance: float) -> str:
    return f"{name} > {value - tolerance:.6f} and {name} < {value + tolerance:.6f}"
