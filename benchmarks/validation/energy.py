"""The books, and the port-Hamiltonian form against the live step."""

import dataclasses
import itertools
import math

import numpy as np

from benchmarks.table import Row
from benchmarks.validation import DYNAMIC, NO_LAG, agrees, at_most
from hilbench import Plant
from hilbench.plant import hamiltonian as form
from hilbench.plant.fleet import Fleet
from hilbench.plant.vehicle import MODELS, PRESETS, load_vehicle
from hilbench.units import GRAVITY


def tour(plant: Plant) -> None:
    """30 s: pull away uphill, weave, cross split friction, lock up, hold, reverse and coast."""
    for t in np.arange(0, 30, 0.1):
        plant.command(
            steer=0.15 * math.sin(2.5 * t) * (t > 4),
            accelerator=0.5 * (t < 10) - 0.2 * (20 < t < 24),
            brake_pedal=float(13 < t < 19),
            mu=[[0.3, 1.0, 0.3, 1.0]] if 8 < t < 12 else 1.0,
            grade=0.03,
        )
        plant.step(0.1)


def books() -> list[Row]:
    rows = []
    for model, longest in itertools.product(MODELS, (False, True)):
        ratios = []
        for preset in PRESETS:
            vehicle = load_vehicle({"preset": preset, "model": model})
            plant = Plant(vehicle, substep_s=vehicle.max_substep_s if longest else 1e-3)
            tour(plant)
            ratios.append(abs(plant.books().residual) / plant.books().flow)
        substep = "longest substep" if longest else "1 ms"
        rows.append(at_most(f"Residual over flow, {model}, {substep}", max(ratios), 1e-12))
    return rows


def step_against_form() -> list[Row]:
    """(p1 - p0) / h against the right-hand side at the midpoint, at the usual 1 ms."""
    rows = []
    for model in MODELS:
        worst = 0.0
        for speed, grade in itertools.product((15.0, -4.0), (0.0, 0.15)):
            plant = Plant(PRESETS, model=model, speed=speed, **NO_LAG)
            plant.command(
                steer=0.05, accelerator=math.copysign(0.1, speed), brake_pedal=0.03, grade=grade
            )
            for _ in range(4):
                plant.step(0.3)
                before = [plant.sample(n) for n in range(len(plant))]
                plant.step(1e-3)
                for n, start in enumerate(before):
                    worst = max(worst, mismatch(start, plant.sample(n), 1e-3))
        rows.append(at_most(f"Step against the right-hand side, {model}", worst, 1.6e-4, "m g"))
    return rows


def mismatch(start: form.Sample, end: form.Sample, h: float) -> float:
    """The largest difference, with each row turned into a force, as a share of the weight."""
    v = end.vehicle
    middle = dataclasses.replace(
        end, velocity=(start.velocity + end.velocity) / 2, yaw=(start.yaw + end.yaw) / 2
    )
    error = (form.momentum(end) - form.momentum(start)) / h - form.right_hand_side(middle)
    if v.model in DYNAMIC:
        wheels = (len(error) - 3) // 3
        error[2] /= v.wheelbase_m
        error[3 : 3 + wheels] /= v.wheel_radius_m
        error[3 + wheels :] *= v.tire_damping_s / form.mass(end).diagonal()[3 + wheels :]
    else:
        error *= math.sqrt(v.mass_kg)
    return abs(error).max() / (v.mass_kg * GRAVITY)


def noise() -> list[Row]:
    """Kick a turning car by +-S dW, take a step, and compare its energy with an unkicked one's."""
    pairs, rounds, h = 1000, 60, 1e-6
    random = np.random.default_rng(1)
    plant = Plant(speed=20.0)
    plant.command(steer=0.03)
    plant.step(1.0)
    sample = plant.sample()
    spread = np.zeros((15, 4))
    spread[:7] = random.normal(size=(7, 4)) * [[1], [1], [1], [20], [20], [20], [20]]

    fleet, gains = Fleet([sample.vehicle] * (2 * pairs + 1), h), []
    inertias = [1500, 1500, 2600, 1.2, 1.2, 1.2, 1.2]
    fields = ("motion.vx", "motion.vy", "motion.yaw_rate", "contacts.spin")
    for _ in range(rounds):
        kicks = random.normal(scale=math.sqrt(h), size=(pairs, 4)) @ spread[:7].T
        kicked = sample.velocity[:7] + np.vstack([np.zeros(7), kicks, -kicks])
        for field, values in zip(fields, np.split(kicked, [1, 2, 3], axis=1), strict=True):
            fleet.write(field, values)
        fleet.advance(h)
        energy = np.hstack([fleet.read(field) for field in fields]) ** 2 @ inertias / 2
        gains.append((energy[1:].mean() - energy[0]) / h)
    expected = form.noise_power(sample, spread)
    return [agrees("Noise power against 60,000 antithetic pairs", np.mean(gains), expected, 1)]
