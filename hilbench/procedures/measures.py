"""Signal processing that the procedures share. Samples are evenly spaced in time."""

from functools import cache

import numpy as np
from scipy import signal

from hilbench.plant.vehicle import Vehicle
from hilbench.procedures.samples import Samples
from hilbench.quantities import WHEELS

# The commands by which an ECU can brake, and what `braking_demand` reads.
WHEEL_BRAKES = "brake_pressure_fl or brake_add_fl or brake_valve_fl"
BRAKES = (
    "aeb_accel_request or accel_request or brake_force_request or brake_pressure_fl or brake_add_fl"
)
DEMAND = (
    "accel_request",
    "aeb_accel_request",
    "brake_force_request",
    "master_pressure",
    *(f"brake_{kind}_{wheel}" for kind in ("pressure", "add") for wheel in WHEELS),
)


def step_of(time: np.ndarray) -> float:
    return float(time[-1] - time[0]) / (len(time) - 1)


@cache
def _butterworth(cutoff_hz: float, rate_hz: float) -> np.ndarray:
    return signal.butter(6, cutoff_hz, fs=rate_hz, output="sos")


def low_pass(time: np.ndarray, values: np.ndarray, cutoff_hz: float) -> np.ndarray:
    """The 12-pole phaseless Butterworth filter: sixth order, forward and then backward."""
    rate_hz = round(1 / step_of(time), 3)
    padding = min(len(values) - 1, round(rate_hz / 2))
    return signal.sosfiltfilt(_butterworth(cutoff_hz, rate_hz), values, padlen=padding)


def moving_average(time: np.ndarray, values: np.ndarray, window_s: float) -> np.ndarray:
    """Centred on each sample. Beyond the ends, the first and last values go on."""
    half = round(window_s / step_of(time) / 2)
    sums = np.cumsum(np.r_[0.0, np.pad(values, half, "edge")])
    return (sums[2 * half + 1 :] - sums[: len(values)]) / (2 * half + 1)


def mean_slope(time: np.ndarray, values: np.ndarray, window_s: float) -> np.ndarray:
    """The rate of change, averaged over a window centred on each sample."""
    before, after = (np.interp(time + side * window_s / 2, time, values) for side in (-1, 1))
    return (after - before) / window_s


def crossing(
    time: np.ndarray, values: np.ndarray, level: float, after_s: float = -np.inf
) -> float | None:
    """When `values` first rises to `level`, interpolated. Negate both for a fall."""
    rises = (values[:-1] < level) & (values[1:] >= level) & (time[1:] > after_s)
    if not rises.any():
        return None
    i = int(rises.argmax())
    return float(np.interp(level, values[i : i + 2], time[i : i + 2]))


def spells(time: np.ndarray, holds: np.ndarray) -> list[tuple[float, float]]:
    """The start and the length, in seconds, of each stretch of true samples."""
    edges, step = np.flatnonzero(np.diff(np.r_[False, holds, False])), step_of(time)
    return [(float(time[a]), float(b - a) * step) for a, b in edges.reshape(-1, 2)]


def longest(time: np.ndarray, holds: np.ndarray) -> float:
    return max((length for _, length in spells(time, holds)), default=0.0)


def onset(time: np.ndarray, values: np.ndarray, low: float, high: float) -> float | None:
    """Where the first rise to `high` began: going back from there, the crossing of `low`."""
    if not (values >= high).any():
        return None
    below = np.flatnonzero(values[: (values >= high).argmax()] < low)
    if not len(below):
        return float(time[0])
    return float(np.interp(low, values[below[-1] : below[-1] + 2], time[below[-1] : below[-1] + 2]))


def decel_per_bar(car: Vehicle) -> np.ndarray:
    """What a bar at each wheel takes from the car's speed, in m/s^2."""
    torque = np.repeat([car.brake_front_nm_per_bar, car.brake_rear_nm_per_bar], 2)
    return torque / (car.wheel_radius_m * car.mass_kg)


def braking_demand(run: Samples, car: Vehicle) -> np.ndarray:
    """The deceleration that the ECU's frames ask for, by whichever command, in m/s^2.

    Of wheel pressures it counts what exceeds the driver's own.
    """
    by_wheel = np.zeros(len(run.time))
    for wheel, gain in zip(WHEELS, decel_per_bar(car), strict=True):
        beyond = np.nan_to_num(run[f"brake_pressure_{wheel}"] - run["master_pressure"])
        by_wheel += gain * np.maximum(beyond + run[f"brake_add_{wheel}"], 0) / 1e5
    requests = [-run["accel_request"], -run["aeb_accel_request"]]
    return np.fmax.reduce([by_wheel, np.abs(run["brake_force_request"]) / car.mass_kg, *requests])
