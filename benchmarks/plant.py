"""The plant's step, with its books on, against slipx (C++) and CommonRoad's models (Python)."""

import math
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module

import numpy as np
import slipx
from vehiclemodels.parameters_vehicle2 import parameters_vehicle2

from benchmarks.table import Row, main
from hilbench import Plant

H, STEER, SPEED = 1e-3, 0.02, 10.0
SLIPX_TIERS = {"two-track": slipx.Tier.L2_DoubleTrack, "single-track": slipx.Tier.L1_Bicycle}


def best_us(call: Callable[[], object], count: int, repeats: int = 15) -> float:
    """Microseconds for each of the `count` things that a call does, in its quickest run."""
    best = math.inf
    for _ in range(repeats):
        began = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - began)
    return 1e6 * best / count


def turning(model: str, count: int) -> Plant:
    plant = Plant("sedan", count, model, SPEED)
    plant.command(steer=STEER, speed=SPEED)
    plant.step(H)
    return plant


def ours_us(model: str, count: int, steps: int) -> float:
    return best_us(partial(turning(model, count).step, steps * H), steps * count)


def slipx_us(model: str, count: int, steps: int) -> float:
    """Its quicker integrator, through Simulation.run, with no Python policy and no hashing."""
    times = []
    for integrator in (slipx.Integrator.RK4, slipx.Integrator.SemiImplicitEuler):
        config = slipx.SimulationConfig()
        config.dt, config.integrator, config.hash_stride = H, integrator, 1 << 30
        simulation = slipx.Simulation(config)
        agent = slipx.AgentSpec()
        agent.tier = SLIPX_TIERS[model]
        agent.params = slipx.load_reference_car().params_for_tier(agent.tier)
        agent.initial_state.vel_body = slipx.Vec3(SPEED, 0.0, 0.0)
        for _ in range(count):
            simulation.add_agent(agent)

        def run(simulation: slipx.Simulation = simulation) -> None:
            simulation.reset()  # it coasts, and should not be timed at rest
            simulation.run(steps)

        times.append(best_us(run, steps * count))
    return min(times)


def commonroad_us(name: str) -> float:
    """One RK4 step."""
    parameters = parameters_vehicle2()
    rates = getattr(
        import_module(f"vehiclemodels.vehicle_dynamics_{name}"), f"vehicle_dynamics_{name}"
    )
    state = [0.0, 0.0, STEER, SPEED, 0.0, 0.0, 0.0]
    if name != "st":
        state = getattr(import_module(f"vehiclemodels.init_{name}"), f"init_{name}")(
            state, parameters
        )

    def slope(x: np.ndarray) -> np.ndarray:
        return np.array(rates(x.tolist(), [0.0, 0.0], parameters))

    def run() -> None:
        x = np.array(state)
        for _ in range(100):
            a = slope(x)
            b = slope(x + H / 2 * a)
            c = slope(x + H / 2 * b)
            x = x + H / 6 * (a + 2 * b + 2 * c + slope(x + H * c))

    return best_us(run, 100, repeats=5)


def against_slipx(model: str, count: int, steps: int, target: float | None) -> list[Row]:
    ours, theirs = ours_us(model, count, steps), slipx_us(model, count, steps)
    case = f"{model}, " + ("one vehicle" if count == 1 else f"per vehicle in a fleet of {count}")
    goal = ("", None) if target is None else (f"{target:g}x", theirs / ours >= target)
    return [
        Row(f"Plant step, {case}", ours, "us"),
        Row(f"slipx, {case}", theirs, "us"),
        Row(f"Faster than slipx, {case}", theirs / ours, "x", *goal),
    ]


def call_overhead_us() -> float:
    plant = turning("two-track", 1)
    singly = best_us(lambda: [plant.step(H) for _ in range(2000)], 2000)
    return singly - best_us(partial(plant.step, 2000 * H), 2000)


def measure() -> list[Row]:
    overhead = call_overhead_us()
    thousand, most = ours_us("two-track", 1000, 200), ours_us("two-track", 10_000, 20)
    return [
        *against_slipx("two-track", 1, 2000, 5),
        *against_slipx("single-track", 1, 2000, None),
        # Calls this short stay on one thread, as slipx does.
        *against_slipx("two-track", 64, 400, 15),
        *against_slipx("single-track", 64, 400, 3),
        Row("Plant step, kinematic, one vehicle", ours_us("kinematic", 1, 2000), "us"),
        Row("Plant step, two-track, per vehicle in a fleet of 10,000, on all cores", most, "us"),
        Row(
            "Cost per vehicle, 10,000 against 1,000",
            most / thousand,
            "x",
            "1.25x or less",
            most / thousand <= 1.25,
        ),
        Row("Added by a `Plant.step` call from Python", overhead, "us", "under 3", overhead < 3),
        *(
            Row(f"CommonRoad {name.upper()}, RK4", commonroad_us(name), "us")
            for name in ("st", "std", "mb")
        ),
    ]


if __name__ == "__main__":
    main(measure)
