"""The scenes and measurements that the three AEB procedures share. The target is called `lead`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hilbench.plant.vehicle import Vehicle
from hilbench.procedures.findings import Findings, NotMeasurable
from hilbench.procedures.measures import (
    BRAKES,
    DEMAND,
    braking_demand,
    decel_per_bar,
    low_pass,
    onset,
)
from hilbench.procedures.procedure import Case, Setup
from hilbench.procedures.samples import Samples
from hilbench.units import GRAVITY
from hilbench.verdicts import Source

NEEDS = ("radar_range_0", BRAKES)
TARGET = {"length_m": 4.02, "width_m": 1.71}  # the soft target car
ADULT = {"kind": "pedestrian", "length_m": 0.6, "width_m": 0.5}
CHILD = {"kind": "pedestrian", "length_m": 0.7, "width_m": 0.3}
SETTLE_S = 0.5  # before the time to collision at which a test starts
_BRAKES_AT_S = 2.0
_DRIVER_DECEL = 0.4 * GRAVITY
_TRACE = (
    *("speed", "accel", "lateral", "yaw_rate", "clearance", "contact", "impact_speed"),
    *("aeb_warning", "lead.speed", "lead.gap", "lead.ttc", *DEMAND),
)


class Scene(NamedTuple):
    speed_kph: float
    traffic: dict[str, dict[str, Any]]
    ends: dict[str, Any]  # the trigger by which, short of contact, the danger is over
    events: tuple[dict[str, Any], ...] = ()


def car_ahead(speed_kph: float, lead_kph: float, ttc_s: float, lateral_m: float = 0.0) -> Scene:
    gap = (ttc_s + SETTLE_S) * (speed_kph - lead_kph) / 3.6
    lead = TARGET | {"gap_m": gap, "speed_kph": lead_kph, "lateral_m": lateral_m}
    return Scene(speed_kph, {"lead": lead}, _slower_than(lead_kph))


def braking_car(speed_kph: float, gap_m: float, decel: float) -> Scene:
    lead = TARGET | {"gap_m": gap_m, "speed_kph": speed_kph}
    brakes = {"name": "the lead brakes", "at_s": _BRAKES_AT_S, "set": {"lead.speed": 0}}
    return Scene(speed_kph, {"lead": lead}, _slower_than(0), (brakes | {"rate": decel},))


def crossing_walker(
    speed_kph: float, walk_kph: float, from_m: float, hit_m: float, body: dict = ADULT
) -> Scene:
    """It sets off from the side `from_m`, so as to be at `hit_m` when an unbraked car arrives."""
    walk_s = abs(hit_m - from_m) / (walk_kph / 3.6)
    arrival_s = max(4.0, walk_s) + SETTLE_S
    lead = body | {"gap_m": arrival_s * speed_kph / 3.6, "lateral_m": from_m}
    lead["course_deg"] = 90 if from_m < 0 else -90
    walks = {"name": "the pedestrian sets off", "at_s": arrival_s - walk_s}
    events = (walks | {"set": {"lead.speed_kph": walk_kph}},)
    return Scene(speed_kph, {"lead": lead}, {"when": "standstill or lead.gap < -6"}, events)


def walker_ahead(speed_kph: float, walk_kph: float, lateral_m: float) -> Scene:
    scene = car_ahead(speed_kph, walk_kph, 4.0, lateral_m)
    return scene._replace(traffic={"lead": scene.traffic["lead"] | ADULT})


def across_front(car: Vehicle, percent: float) -> float:
    """The lateral position that far across the car's front, from its right edge."""
    return car.width_m * (percent / 100 - 0.5)


def _slower_than(lead_kph: float) -> dict[str, Any]:
    return {"when": f"speed_kph < {lead_kph + 0.1}", "delay_s": 0.5}


def make_case(
    name: str,
    scene: Scene,
    setup: Setup,
    judge: Callable[[Encounter], Findings],
    lifts_after_s: float | None = None,
    brakes_after_s: float | None = None,
    needs: tuple[str, ...] = (),
) -> Case:
    """The driver holds speed and lane until the car brakes, or acts so long after the warning."""
    car = setup.vehicle
    lift = {"set": {"speed_hold": "off"}}
    events = [*scene.events, lift | {"name": "the driver lets it brake", "when": "accel < -1"}]
    if lifts_after_s is not None:
        warned = {"when": "aeb_warning", "delay_s": lifts_after_s}
        events.append(lift | warned | {"name": "the driver lifts off"})
    if brakes_after_s is not None:
        pedal = min(_DRIVER_DECEL / decel_per_bar(car).sum() / car.max_pressure_bar, 1.0)
        warned = {"when": "aeb_warning", "delay_s": brakes_after_s, "over_s": 0.2}
        events.append(warned | {"name": "the driver brakes", "set": {"brake_pedal": float(pedal)}})
    scenario = {
        "road": {"mu": setup.road_mu(setup.parameters.friction)},
        "start": {"speed_kph": scene.speed_kph},
        "driver": {"steering": "lane", "speed_hold_kph": scene.speed_kph},
        "traffic": scene.traffic,
        "event": [*events, {"when": "contact", "stop": True}, scene.ends | {"stop": True}],
    }

    def decide(run: Samples) -> Findings:
        return judge(Encounter.of(run, car, scene.speed_kph))

    return Case(name, scenario, _TRACE, decide, timeout_s=120, needs=needs)


@dataclass(frozen=True)
class Encounter:
    run: Samples
    speed_kph: float  # what the test prescribes
    demand: np.ndarray
    decel: np.ndarray  # filtered at 10 Hz
    warning_s: float | None
    braking_s: float | None  # where the deceleration passed 0.3 m/s^2 on its way to 1
    impact_kph: float

    @classmethod
    def of(cls, run: Samples, car: Vehicle, speed_kph: float) -> Encounter:
        decel = -low_pass(run.time, run["accel"], 10)
        return cls(
            run,
            speed_kph,
            braking_demand(run, car),
            decel,
            run.first(run["aeb_warning"] > 0),
            onset(run.time, decel, 0.3, 1.0),
            float(run["impact_speed_kph"][-1]),
        )

    def findings(self, speed_kph: float, path_m: float, source: Source) -> Findings:
        """With the tolerances, which hold until the ECU first acts, and the usual figures."""
        found, run = Findings(), self.run
        acted = (self.warning_s, self.braking_s, run.first(self.demand > 0), run.time[-1])
        approach = self.approach(min(time for time in acted if time is not None))
        error = approach["speed_kph"] - self.speed_kph
        found.tolerate("approach speed error", error, speed_kph, "km/h", source)
        found.tolerate("path error", approach["lateral"], path_m, "m", source)
        found.measure(
            impact_speed_kph=self.impact_kph,
            least_clearance_m=np.fmin.reduce(run["clearance"]),
            ttc_at_warning_s=self.ttc_at(self.warning_s),
            ttc_at_braking_s=self.ttc_at(self.braking_s),
            peak_deceleration_mps2=self.decel.max(),
        )
        return found

    def approach(self, until_s: float | None) -> Samples:
        return self.run.between(0, until_s and max(until_s, self.run.time[0]))

    def check_warning_was_off(self) -> None:
        """A flag that is stuck, or mapped upside down, would be in time for any collision."""
        if self.warning_s == self.run.time[0]:
            raise NotMeasurable("aeb_warning was already on when the target appeared")

    def ttc_at(self, time_s: float | None) -> float | None:
        return None if time_s is None else self.run.at("lead.ttc", time_s)

    def require_impact_within(self, found: Findings, most_kph: float, source: Source) -> None:
        if most_kph:
            found.require("impact speed", self.impact_kph, "<=", most_kph, "km/h", source)
        else:
            found.require("clearance", self.run["clearance"].min(), ">", 0, "m", source)

    def draw(self, found: Findings, decel_limits: dict[str, float] | None = None) -> Findings:
        run, time = self.run, self.run.time
        speeds = {"car": run["speed_kph"], "target": run["lead.speed_kph"]}
        if self.warning_s is not None:
            speeds["warning"] = ([self.warning_s] * 2, [0, self.speed_kph])  # type: ignore[assignment]
        found.plot("Speed, km/h", time, speeds)
        apart = np.where(np.isnan(run["clearance"]), run["lead.gap"], run["clearance"])
        found.plot("Distance, m", time, {"clearance": apart}, {"contact": 0})
        braking = {"car": self.decel, "ECU's demand": self.demand}
        found.plot("Deceleration, m/s^2", time, braking, decel_limits)
        return found
