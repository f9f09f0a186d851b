"""Python's handle on the loop's record: sets it up, and fills its plans."""

import math
from typing import NamedTuple

import numpy as np

from hilbench.errors import InputError, located
from hilbench.loop import state as st
from hilbench.loop.fault_table import FaultTable
from hilbench.loop.schedule import first_due_ns
from hilbench.native import Record, flat
from hilbench.plant.car import build_car
from hilbench.plant.vehicle import Vehicle
from hilbench.quantities import NEUTRAL
from hilbench.signals.mapping import Mapping
from hilbench.world.program import Program
from hilbench.world.scenario import Fault, Scenario
from hilbench.world.scene import build_scene


class Timing(NamedTuple):
    period_ns: int
    substep_s: float  # the longest allowed
    lockstep: bool
    spin_ns: int = 0

    @property
    def substeps(self) -> int:
        return max(1, math.ceil(self.period_ns * 1e-9 / self.substep_s - 1e-9))


class Plan(NamedTuple):
    program: Program
    faults: FaultTable


class Rig:
    def __init__(self, vehicle: Vehicle, mapping: Mapping, timing: Timing) -> None:
        self.vehicle, self.mapping, self.timing = vehicle, mapping, timing
        self.array = np.zeros(1, st.RIG)
        self.record: Record = self.array[0]
        self.run, self.control = self.record["run"], self.record["control"]
        self.values = flat(self.record["world"]["values"])
        self.plans: dict[int, Plan] = {}
        self._first_due = first_due_ns(mapping, timing.period_ns, not timing.lockstep)
        codec, setup = mapping.codec, self.record["setup"]
        periods = np.concatenate([codec.sent["period_ns"], codec.received["period_ns"]])
        setup["stall_ns"] = max(periods[periods > 0].min(initial=10**8), timing.period_ns)
        setup["longest_timeout_ns"] = codec.received["timeout_ns"].max(initial=0)
        for name in ("period_ns", "substeps", "lockstep", "spin_ns"):
            setup[name] = getattr(timing, name)
        setup["timed"] = not timing.lockstep
        self.reset()

    @property
    def plan(self) -> Plan:
        return self.plans[int(self.record["current"])]

    def ticks(self, seconds: float) -> int:
        return math.ceil(round(seconds * 1e9) / self.timing.period_ns)

    def reset(self) -> None:
        """Forget everything that has happened. Not while the loop runs."""
        record, dt = self.record, self.timing.period_ns / 1e9
        record["run"], record["world"] = np.zeros((), st.RUN), np.zeros((), st.WORLD)
        record["world"]["dt"] = dt
        with located("bench"):
            build_car(record["car"], self.vehicle, dt / self.timing.substeps)
        self.values[:] = NEUTRAL
        self.run["due_ns"][: len(self._first_due)] = self._first_due
        self.control["end_tick"] = self.control["end_bus_tick"] = st.NEVER
        self.control["watch"], self.control["obey_stop"] = -1, 0
        self.mapping.reset()

    def prepare(self, scenario: Scenario) -> None:
        """Fill the plan that is not playing. LOAD or PLACE mail then makes it the current one."""
        spare = 1 - int(self.record["current"])
        plans = self.record["plans"]
        plans[spare : spare + 1].view(np.uint8)[:] = 0
        program = build_scene(plans[spare]["scene"], plans[spare]["script"], scenario)
        plan = Plan(program, FaultTable(plans[spare], program, self.mapping, self.timing.period_ns))
        for index, fault in enumerate(scenario.fault):
            with located(f"fault.{index}"):
                self.add_fault(plan, fault)
        self.plans[spare] = plan

    def add_fault(self, plan: Plan, fault: Fault) -> str:
        if fault.wheel and self.vehicle.model != "two-track":
            raise InputError(
                f"the {self.vehicle.model} model has no single wheel's brake to weaken"
            )
        return plan.faults.add(fault)

    def log_frames(self) -> None:
        """Put every frame, both ways, and every tick's inputs into the batches."""
        self.record["setup"]["log_frames"] = 1

    def touch(self) -> None:
        """Write to the rings once, so that no tick waits for the kernel to map a page."""
        logs = ("frames", "ticks") if self.record["setup"]["log_frames"] else ()
        for ring in ("rows", "events", *logs):
            self.record[ring].view(np.uint8)[:] = 0
