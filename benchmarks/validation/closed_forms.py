"""The sedan against textbook formulas, whose numbers are written out here."""

import math

import numpy as np

from benchmarks.table import Row
from benchmarks.validation import DYNAMIC, NO_RESISTANCE, agrees, at_most
from hilbench import Plant
from hilbench.plant.vehicle import MODELS

G, MASS, WHEELBASE, RADIUS = 9.81, 1500.0, 2.7, 0.32
ROLLING_MASS = MASS + 4 * 1.2 / RADIUS**2
UNDERSTEER = (1 / 13 - 1 / 26) / G
CHARACTERISTIC = math.sqrt(WHEELBASE / UNDERSTEER)


def _turning(model: str, speeds: np.ndarray, steer: np.ndarray | float, **changes: float) -> Plant:
    plant = Plant("sedan", len(speeds), model, speeds, **NO_RESISTANCE, **changes)
    plant.command(steer=steer, speed=speeds)
    plant.step(10.0)
    return plant


def _worst(what: str, values: np.ndarray, expected: np.ndarray, percent: float = 2.0) -> Row:
    return at_most(what, 100 * abs(values / expected - 1).max(), percent, "%")


def steady_steer() -> list[Row]:
    """On a circle of 100 m, up to 0.2 g."""
    speeds, rows = np.linspace(3, 14, 8), []
    for model in DYNAMIC:
        now = _turning(model, speeds, (WHEELBASE + UNDERSTEER * speeds**2) / 100).states()
        expected = WHEELBASE * now.yaw_rate / now.vx + UNDERSTEER * now.ay
        rows.append(_worst(f"δ = L/R + K ay up to 0.2 g, {model}", now.steer, expected))
    return rows


def yaw_gain() -> list[Row]:
    speeds, rows = np.arange(5, 45, 0.25), []
    for model in DYNAMIC:
        gain = _turning(model, speeds, 1e-3).states().yaw_rate / 1e-3
        expected = speeds / (WHEELBASE + UNDERSTEER * speeds**2)
        rows += [
            _worst(f"Yaw gain v / (L + K v²) at 5-45 m/s, {model}", gain, expected, 0.5),
            agrees(f"Its peak at √(L/K), {model}", speeds[gain.argmax()], CHARACTERISTIC),
        ]
    return rows


def critical_speed() -> list[Row]:
    """With the axles' tyres swapped: the speed from which a nudge grows."""
    speeds, rows = np.linspace(22, 30, 16), []
    swapped = {"cornering_front_per_rad": 26.0, "cornering_rear_per_rad": 13.0}
    for model in DYNAMIC:
        plant = _turning(model, speeds, 0.0, **swapped)
        for steer, seconds in ((1e-5, 0.1), (0.0, 2.0)):
            plant.command(steer=steer)
            plant.step(seconds)
        before = plant.states().yaw_rate
        plant.step(1.0)
        onset = np.interp(1.0, plant.states().yaw_rate / before, speeds)
        rows.append(agrees(f"Instability from √(-L/K), {model}", onset, CHARACTERISTIC))
    return rows


def coast_down() -> list[Row]:
    """m v' = -(c v^2 + F), so v = w tan(atan(v0 / w) - c w t / m) with w^2 = F / c."""
    drag, rows = 0.5 * 1.2 * 0.65, []
    even = math.sqrt(0.01 * MASS * G / drag)
    expected = even * math.tan(math.atan(35 / even) - drag * even * 100 / ROLLING_MASS)
    for model in MODELS:
        plant = Plant(model=model, speed=35.0)
        plant.step(100.0)
        rows.append(
            agrees(f"Speed after coasting 100 s from 35 m/s, {model}", plant.state().vx, expected)
        )
    return rows


def stopping() -> list[Row]:
    decel, lag, rows = 2 * 30 * (20 + 5.5) / RADIUS / ROLLING_MASS, 0.03, []
    rolling = 25**2 / (2 * decel) + 25 * lag - decel * lag**2 / 2
    sliding = 25**2 / (2 * G * 0.5 * math.sin(1.45 * math.atan(20 / (1.45 * 0.5))))
    for model in MODELS:
        plant = Plant(model=model, speed=25.0, **NO_RESISTANCE)
        plant.command(brake_pedal=30 / 150)
        plant.step(10.0)
        rows.append(agrees(f"Stopping distance at 30 bar, {model}", plant.state().x, rolling))
    for model in DYNAMIC:
        plant = Plant(model=model, speed=25.0, mu_rear=1.0, **NO_RESISTANCE)
        plant.command(brake_torque=1e5, mu=0.5)
        plant.step(10.0)
        rows.append(
            agrees(f"Stopping distance on locked wheels, {model}", plant.state().x, sliding)
        )
    return rows


def parking() -> list[Row]:
    plant = Plant("bmw320i")
    plant.command(brake_pedal=1.0, grade=0.2)
    plant.reset()
    plant.step(10.0)
    settled = plant.state().x
    plant.step(590.0)
    creep = abs(plant.state().x - settled)
    for n in range(2500):
        plant.command(grade=0.2 + 0.05 * math.sin(4 * math.pi * 0.02 * n))
        plant.step(0.02)
        if n == 499:
            rocked = plant.state().x
    return [
        at_most("`bmw320i` parked on 20%: wind-up of the tyres", -1e3 * settled, 3, "mm"),
        at_most("Creep from 10 s to 10 min", creep, 1e-6, "m"),
        at_most(
            "Drift in 40 s, grade rocked ±0.05 at 2 Hz",
            1e3 * abs(plant.state().x - rocked),
            0.1,
            "mm",
        ),
    ]
