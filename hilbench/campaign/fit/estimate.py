"""Fits what the logs can determine, holds the rest, and scores the result on unseen data."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct, structs, to_builtins

from hilbench.campaign.fit.logs import SPEED, YAW_RATE, Stretch, smoothed
from hilbench.campaign.fit.problem import Problem, typical_size
from hilbench.errors import InputError, located
from hilbench.plant.sensitivity import parameter_bounds
from hilbench.plant.simulate import simulate
from hilbench.plant.vehicle import Vehicle, load_vehicle
from hilbench.units import GRAVITY

HANDLING = (
    *("cornering_front_per_rad", "cornering_rear_per_rad", "yaw_inertia_kgm2"),
    *("cg_to_front_m", "cg_to_rear_m", "mu_front", "mu_rear", "tire_shape"),
    *("relaxation_y_m", "steer_lag_s"),
)
LONGITUDINAL = (
    *("drag_area_m2", "rolling_resistance", "max_drive_torque_nm", "max_power_kw"),
    "brake_front_nm_per_bar",
)
_STEERING_LIMITS = ("max_steer_rad", "max_steer_rate_radps")
_DRIVE_LIMITS = ("max_drive_torque_nm", "max_power_kw", "max_speed_kph")
HELD_OUT = 0.25
WIDEST_INTERVAL = 0.25  # of the parameter's typical size; any wider, and the log does not tell it
LEAST_CORNERING_G = 0.03  # below it, the handling parameters would be fitted to noise
POOR_PERCENT = 25.0
_Z_95 = 1.96


class Estimate(Struct):
    name: str
    start: float
    value: float
    low: float  # the 95% interval, given the parameters that were held
    high: float


class Score(Struct):
    channel: str
    offset: float  # of the sensor, which the errors are net of
    start_percent: float | None  # RMS error over the log's RMS, on the part not fitted
    held_out_percent: float | None
    fitted_percent: float | None  # on the fitted part


class Findings(Struct):
    estimates: list[Estimate]
    undetermined: list[str]
    scores: list[Score]
    steer_offset_rad: float  # of the sensor, at the road wheel
    reached_g: float  # the hardest cornering fitted; beyond it the vehicle is an extrapolation
    warnings: list[str]
    vehicle: Vehicle


@dataclass
class Overlay:
    stretch: Stretch
    fitted_on: np.ndarray
    start: dict[str, np.ndarray]
    fit: dict[str, np.ndarray]


def fit_vehicle(
    start: Vehicle,
    stretches: Sequence[Stretch],
    unseen: Sequence[Stretch] = (),
    parameters: Sequence[str] = (),
    known: Collection[str] = (),
) -> tuple[Findings, list[Overlay]]:
    """With no `unseen` logs to score on, the last quarter of the samples is kept from the fit.

    Without `parameters`, it fits the usual ones that are not `known`.
    """
    pedals = any(SPEED in stretch.measured for stretch in stretches)
    usual = [key for key in HANDLING + LONGITUDINAL * pedals if key not in known]
    wanted = list(dict.fromkeys(parameters or usual))
    with located("--parameter"):
        for key in wanted:
            parameter_bounds(key)
    _check_signs(stretches)
    masks = _fitted_parts(stretches, 0.0 if unseen else HELD_OUT)
    # The logged steering and speed happened, so the start vehicle's limits must not cut them.
    lifted = _STEERING_LIMITS + _DRIVE_LIMITS * (not pedals)
    limits = {key: getattr(start, key) for key in lifted if key not in wanted}
    start = structs.replace(start, **{key: parameter_bounds(key)[1] for key in limits})

    problem = Problem(start, stretches, masks)
    reached_g = max(map(_hardest_cornering_g, stretches, masks, strict=True))
    straight = reached_g < LEAST_CORNERING_G and not parameters
    keys, widths = [key for key in wanted if not (straight and key in HANDLING)], {}
    vehicle = problem.solve(keys, _with_drive_fitted(problem, keys), loss="soft_l1")
    for _ in range(3):  # holding a parameter changes the misfit, and so what the rest can tell
        problem.track_speed(vehicle)
        problem.learn_noise(vehicle)
        vehicle = problem.solve(keys, vehicle)
        problem.learn_noise(vehicle)
        moves = {
            k: (getattr(vehicle, k) - getattr(start, k)) / typical_size(start, k) for k in keys
        }
        widths = _determined(problem.information(vehicle, keys), moves)
        if len(widths) == len(keys):
            break
        keys = list(widths)
        vehicle = problem.solve(keys, vehicle)
    vehicle = structs.replace(vehicle, **{k: float(f"{getattr(vehicle, k):.6g}") for k in keys})
    problem.learn_noise(vehicle)
    if vehicle.wheelbase_m > vehicle.length_m:
        raise InputError(
            f"the log fits a wheelbase of {vehicle.wheelbase_m:.3g} m, longer than the vehicle's "
            f"{vehicle.length_m:g} m; check the units of its speed and steering and the steering "
            "ratio, or give the length with --set vehicle.length_m"
        )
    with located("the fitted vehicle"):
        result = load_vehicle(to_builtins(vehicle) | limits)

    overlays = [
        Overlay(stretch, mask, *(_run(problem, car, stretch) for car in (start, vehicle)))
        for stretch, mask in zip(
            [*stretches, *unseen], masks + [np.zeros_like(s.settled) for s in unseen], strict=True
        )
    ]
    scores = [_score(channel, problem.offsets[channel], overlays) for channel in problem.channels]
    estimates = []
    added = problem.speed_variance(vehicle, list(widths))
    for (key, width), variance in zip(widths.items(), added, strict=True):
        width = float(np.sqrt(width**2 + _Z_95**2 * variance))
        value, half = getattr(vehicle, key), width * typical_size(start, key)
        low, high = parameter_bounds(key)
        estimates.append(
            Estimate(
                key, getattr(start, key), value, max(value - half, low), min(value + half, high)
            )
        )
    warnings = [
        f"{score.channel} is {score.fitted_percent:.0f}% off even where it was fitted, so do not "
        "trust these values; check the log's units and signs, the steering ratio and the friction"
        for score in scores
        if estimates
        and (score.fitted_percent or 0) > POOR_PERCENT
        and not _is_noise(score.channel, overlays)
    ]
    undetermined = [key for key in wanted if key not in widths]
    return Findings(
        estimates,
        undetermined,
        scores,
        problem.steer_offset,
        reached_g,
        warnings,
        result,
    ), overlays


def _hardest_cornering_g(stretch: Stretch, mask: np.ndarray) -> float:
    lateral = smoothed(stretch.measured[YAW_RATE], stretch.drive.times) * stretch.speed
    return float(np.abs(lateral[mask]).max(initial=0) / GRAVITY)


def _with_drive_fitted(problem: Problem, wanted: Sequence[str]) -> Vehicle:
    """Where the search begins.

    Of torque and power only the lower limit has a gradient, so each gets a try from below. Left
    too high, it would be made up for by spinning wheels, with a friction that looks well known.
    """
    start, keys = problem.start, [key for key in wanted if key in LONGITUDINAL]
    guesses = [
        structs.replace(start, **{key: getattr(start, key) / 2})
        for key in keys
        if key in _DRIVE_LIMITS
    ]
    if not guesses:
        return start
    found = (problem.solve(keys, guess, "soft_l1", 1e-3) for guess in (start, *guesses))
    return min(found, key=problem.cost)


def _fitted_parts(stretches: Sequence[Stretch], held_out: float) -> list[np.ndarray]:
    """The settled samples, but for that share of them at the end."""
    masks = [stretch.settled.copy() for stretch in stretches]
    spare = round(held_out * sum(mask.sum() for mask in masks))
    for mask in reversed(masks):
        taken = np.flatnonzero(mask)[::-1][:spare]
        mask[taken], spare = False, spare - len(taken)
    return masks


def _determined(information: np.ndarray, moves: dict[str, float]) -> dict[str, float]:
    """Half-widths of the 95% intervals, after holding vague parameters one at a time.

    `moves` says how far each is from its start. One is held only if its start lies within its
    interval: a value that the log rules out must not be put back.
    """
    keys, moved = list(moves), np.array(list(moves.values()))
    covariance = np.linalg.inv(information + 1e-4 * np.eye(len(keys)))
    while keys:
        widths = _Z_95 * np.sqrt(np.abs(np.diag(covariance)))
        vague = np.where((widths > WIDEST_INTERVAL) & (widths > np.abs(moved)), widths, 0.0)
        if not vague.any():
            return dict(zip(keys, widths.tolist(), strict=True))
        held = int(vague.argmax())
        gain, rest = covariance[held] / covariance[held, held], np.arange(len(keys)) != held
        moved = (moved - gain * moved[held])[rest]
        covariance = (covariance - np.outer(gain, covariance[held]))[np.ix_(rest, rest)]
        del keys[held]
    return {}


def _is_noise(channel: str, overlays: Sequence[Overlay]) -> bool:
    """White noise changes between samples by twice its variance; a model's error hardly at all."""
    own = (o for o in overlays if channel in o.stretch.measured)
    errors = np.concatenate(
        [(o.fit[channel] - o.stretch.measured[channel])[o.fitted_on] for o in own]
    )
    return bool(np.diff(errors).var() > errors.var())


def _check_signs(stretches: Sequence[Stretch]) -> None:
    for source in dict.fromkeys(stretch.source for stretch in stretches):
        own = [stretch for stretch in stretches if stretch.source == source]
        for channel, power in ((YAW_RATE, 1), ("ay_mps2", 2)):  # v delta / L, and v^2 delta / L
            steer = np.concatenate([s.drive.inputs["steer"] * s.speed**power for s in own])
            values = np.concatenate([s.measured.get(channel, 0 * s.drive.times) for s in own])
            if steer.std() and values.std() and np.corrcoef(steer, values)[0, 1] < -0.7:
                raise InputError(
                    f"{source}: {channel} runs against the steering; left must be positive in both"
                )


def _run(problem: Problem, vehicle: Vehicle, stretch: Stretch) -> dict[str, np.ndarray]:
    table = simulate([vehicle], problem.drive(stretch), problem.substep_s, [*stretch.measured])
    return {c: table[c][0] + problem.offsets.get(c, 0.0) for c in stretch.measured}


def _score(channel: str, offset: float, overlays: Sequence[Overlay]) -> Score:
    def percent(model: str, fitted: bool) -> float | None:
        error = size = 0.0
        for overlay in (o for o in overlays if channel in o.stretch.measured):
            where = overlay.stretch.settled & (overlay.fitted_on == fitted)
            measured = overlay.stretch.measured[channel][where]
            error += np.sum((getattr(overlay, model)[channel][where] - measured) ** 2)
            size += np.sum(measured**2)
        return float(100 * np.sqrt(error / size)) if size else None

    return Score(
        channel, offset, percent("start", False), percent("fit", False), percent("fit", True)
    )
