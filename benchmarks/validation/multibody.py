"""The two-track `bmw320i` against traces of CommonRoad's multi-body model."""

from pathlib import Path

import numpy as np

from benchmarks.table import Row
from benchmarks.validation import NO_LAG, NO_RESISTANCE, at_most
from hilbench import Plant
from hilbench.plant.simulate import read_drive, simulate
from hilbench.plant.vehicle import load_vehicle

FOLDER = Path(__file__).parent / "commonroad"
BMW = {"preset": "bmw320i", **NO_RESISTANCE, **NO_LAG}  # the reference has neither
# File: manoeuvre, road friction, and the limits in percent on yaw rate and ay.
TRACES = {
    "step_80kmh_1deg": ("Step steer, 1°", 1.0, 4, 5),
    "step_80kmh_2deg": ("Step steer, 2°", 1.0, 4, 5),
    "swd_80kmh_1p5deg": ("Sine with dwell, 1.5°", 1.0, 4, 6),
    "swd_80kmh_3deg": ("Sine with dwell, 3° (0.95 g)", 1.0, 4, 6),
    "swd_80kmh_4deg_mu0p6": ("Sine with dwell, 4°, sliding at 0.6 of the grip", 0.6, 15, 20),
}


def traces() -> list[Row]:
    rows = []
    for name, (label, mu, *limits) in TRACES.items():
        path = FOLDER / f"{name}.csv"
        reference = np.genfromtxt(path, delimiter=",", names=True)
        ours = simulate([load_vehicle(BMW)], read_drive(path, mu=mu))
        compared = zip(("yaw_rate_radps", "ay_mps2"), ("yaw rate", "ay"), limits, strict=True)
        for column, what, limit in compared:
            error = np.linalg.norm(ours[column][0] - reference[column])
            error *= 100 / np.linalg.norm(reference[column])
            rows.append(at_most(f"{label}: {what}", error, limit, "%"))
    return rows


def steady_turns() -> list[Row]:
    reference = np.genfromtxt(FOLDER / "steady_gain.csv", delimiter=",", names=True)
    plant = Plant(BMW, len(reference), speed=reference["vx_mps"])
    plant.command(steer=reference["delta_rad"], speed=reference["vx_mps"])
    plant.step(8.0)
    ratio = plant.states().yaw_rate / reference["delta_rad"] / reference["yaw_gain_per_s"]
    return [
        at_most(
            "Steady yaw gain, worst of 8 turns at 20-120 km/h", 100 * abs(ratio - 1).max(), 5, "%"
        )
    ]
