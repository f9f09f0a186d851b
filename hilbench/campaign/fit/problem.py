"""The least-squares problem: a vehicle's misfit to stretches of log, and its Jacobian."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import structs
from scipy.optimize import least_squares

from hilbench.campaign.fit.logs import SPEED, Stretch, smoothed
from hilbench.plant.sensitivity import parameter_bounds, sensitivities
from hilbench.plant.simulate import Drive, simulate
from hilbench.plant.vehicle import USUAL_SUBSTEP_S, Vehicle

_WIDEST = 6.0  # a parameter may move by this factor either way
_PULL = 1.0  # towards the start, in noise deviations per start value: it only steadies the search
_LEAST_NOISE = 2e-3  # no sensor or model is trusted beyond this share of its signal
_MOST_MISSED_MPS, _SPEED_DRAWS = 0.5, 12
_STEER_OFFSET_RAD = 0.002  # its typical size: about 2 degrees at a car's hand wheel
_NUDGE = 1e-4
_TYPICAL = {"_lag_s": 0.05, "_share": 0.5, "load_sensitivity": 0.2}  # for those that may be 0

Target = Callable[[Stretch], np.ndarray] | None


def typical_size(vehicle: Vehicle, key: str) -> float:
    floor = max((size for part, size in _TYPICAL.items() if part in key), default=0.0)
    return max(getattr(vehicle, key), floor) or 1.0


class Problem:
    """Parameters are in units of their typical size, and residuals in units of their noise.

    Each sensor but the speed has a constant offset. An output's is taken out of its residuals.
    The steering's acts through the vehicle, so it is fitted, as one more parameter after the keys.
    A stretch's start speed is as noisy as its log, so what another would explain is taken out too.
    """

    def __init__(
        self, start: Vehicle, stretches: Sequence[Stretch], masks: Sequence[np.ndarray]
    ) -> None:
        self.start = start
        self._parts = [pair for pair in zip(stretches, masks, strict=True) if pair[1].any()]
        self.substep_s = min(USUAL_SUBSTEP_S, start.max_substep_s / 4)
        self.channels = list(dict.fromkeys(c for s, _ in self._parts for c in s.measured))
        self._spread = {
            channel: float(
                np.std(
                    np.concatenate(
                        [s.measured[channel][m] for s, m in self._parts if channel in s.measured]
                    )
                )
            )
            for channel in self.channels
        }
        self.noise = {channel: 0.1 * spread + 1e-4 for channel, spread in self._spread.items()}
        self.offsets = dict.fromkeys(self.channels, 0.0)
        self.steer_offset = 0.0

    def drive(self, stretch: Stretch, **inputs: np.ndarray) -> Drive:
        """The stretch's inputs, or these in their place, without the steering's offset."""
        inputs = stretch.drive.inputs | inputs
        return stretch.drive._replace(
            inputs=inputs | {"steer": inputs["steer"] - self.steer_offset}
        )

    def solve(
        self, keys: Sequence[str], guess: Vehicle, loss: str = "linear", tolerance: float = 1e-5
    ) -> Vehicle:
        """The start vehicle with these parameters fitted, searching from the guess's."""
        if not keys:
            self.steer_offset = 0.0
            return self.start
        sizes = np.array([typical_size(self.start, key) for key in keys])
        origin = np.array([getattr(self.start, key) for key in keys]) / sizes
        allowed = np.array([parameter_bounds(key) for key in keys]).T / sizes
        low = np.where(allowed[0] == 0, 0.0, np.maximum(allowed[0], origin / _WIDEST))
        high = np.minimum(allowed[1], np.maximum(origin, 1.0) * _WIDEST)
        origin, low, high = np.r_[origin, 0.0], np.r_[low, -np.inf], np.r_[high, np.inf]
        sizes = np.r_[sizes, _STEER_OFFSET_RAD]
        last: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

        def move_to(x: np.ndarray) -> Vehicle:
            *values, self.steer_offset = (x * sizes).tolist()
            return structs.replace(self.start, **dict(zip(keys, values, strict=True)))

        def evaluate(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            if x.tobytes() not in last:
                scaled = self._scaled(move_to(x), keys)
                last.clear()
                last[x.tobytes()] = (
                    np.r_[scaled[:, 0], _PULL * (x - origin)],
                    np.vstack([scaled[:, 1:], _PULL * np.eye(len(x))]),
                )
            return last[x.tobytes()]

        first = [*(getattr(guess, key) for key in keys), self.steer_offset] / sizes
        found = least_squares(
            lambda x: evaluate(x)[0],
            np.clip(first, low, high),
            lambda x: evaluate(x)[1],
            (low, high),
            loss=loss,
            ftol=tolerance,
            xtol=1e-5,
            max_nfev=40,
        )
        return move_to(found.x)

    def cost(self, vehicle: Vehicle) -> float:
        return float(np.sum(self._scaled(vehicle, []) ** 2))

    def track_speed(self, vehicle: Vehicle) -> None:
        """The plant's speed hold lags its target. Move the target by what it misses."""
        for stretch, _ in self._parts:
            if "speed" in (drive := stretch.drive).inputs:
                reached = simulate([vehicle], self.drive(stretch), self.substep_s, [SPEED])[SPEED]
                missed = np.clip(stretch.speed - reached[0], -_MOST_MISSED_MPS, _MOST_MISSED_MPS)
                drive.inputs["speed"] = drive.inputs["speed"] + smoothed(missed, drive.times)

    def learn_noise(self, vehicle: Vehicle) -> None:
        for channel, misfit in self._misfit(vehicle, []).items():
            floor = _LEAST_NOISE * self._spread[channel] + 1e-6
            self.noise[channel] = max(float(misfit[:, 0].std()), floor)

    def information(self, vehicle: Vehicle, keys: Sequence[str]) -> np.ndarray:
        """The inverse covariance. Residuals that follow each other count as fewer samples."""
        if not keys:
            return np.zeros((0, 0))
        total = np.diag([0.0] * len(keys) + [_PULL**2])
        for channel, misfit in self._misfit(vehicle, keys).items():
            jacobian = misfit[:, 1:] / self.noise[channel]
            total += jacobian.T @ jacobian / _correlation_length(misfit[:, 0])
        return total[:-1, :-1] - np.outer(total[-1, :-1], total[-1, :-1]) / total[-1, -1]

    def speed_variance(self, vehicle: Vehicle, keys: Sequence[str]) -> np.ndarray:
        """What each one's variance gains from the speed's being an input.

        That speed is noisy, and the model needs its own drive and brakes to hold it. The second
        error is taken to be as large as the whole correction of `track_speed`.
        """
        rng, clean = np.random.default_rng(0), self._scaled(vehicle, keys)

        def noisy(stretch: Stretch) -> np.ndarray:
            noise = rng.normal(0, stretch.speed_noise, len(stretch.speed))
            return stretch.drive.inputs["speed"] + smoothed(noise, stretch.drive.times)

        targets = [lambda stretch: stretch.speed, *[noisy] * _SPEED_DRAWS]
        shifts = np.column_stack([self._scaled(vehicle, [], target)[:, 0] for target in targets])
        moves = np.linalg.lstsq(clean[:, 1:], shifts - clean[:, :1])[0][: len(keys)] ** 2
        return moves[:, 0] + moves[:, 1:].mean(axis=1)

    def _scaled(self, vehicle: Vehicle, keys: Sequence[str], target: Target = None) -> np.ndarray:
        misfit = self._misfit(vehicle, keys, target)
        return np.vstack([misfit[channel] / self.noise[channel] for channel in self.channels])

    def _misfit(
        self, vehicle: Vehicle, keys: Sequence[str], target: Target = None
    ) -> dict[str, np.ndarray]:
        """By channel: model minus log in column 0, then its derivative by each parameter.

        `target` gives another speed to hold.
        """
        sizes = {key: typical_size(self.start, key) for key in keys}
        blocks: dict[str, list[np.ndarray]] = {channel: [] for channel in self.channels}
        for stretch, mask in self._parts:
            held = {"speed": target(stretch)} if target and "speed" in stretch.drive.inputs else {}
            drive, outputs = self.drive(stretch, **held), [*stretch.measured]
            found = sensitivities(vehicle, sizes, drive, outputs, self.substep_s)
            if keys:
                steer = stretch.drive.inputs["steer"] - _NUDGE * _STEER_OFFSET_RAD
                drive = self.drive(stretch, **held, steer=steer)
                nudged = simulate([vehicle], drive, self.substep_s, outputs)
            for channel, (values, gradient) in found.items():
                columns = [values - stretch.measured[channel], gradient * [*sizes.values()]]
                if keys:
                    columns.append((nudged[channel][0] - values) / _NUDGE)
                blocks[channel].append(np.column_stack(columns)[mask])
            if SPEED in found:
                faster = self.drive(stretch)._replace(speed=drive.speed + _NUDGE)
                speeds = simulate([vehicle], faster, self.substep_s, [SPEED])[SPEED][0]
                trend, block = (speeds - found[SPEED].values)[mask, None], blocks[SPEED][-1]
                block -= trend @ np.linalg.lstsq(trend, block)[0]
        misfit = {channel: np.vstack(rows) for channel, rows in blocks.items()}
        for channel in misfit.keys() - {SPEED}:
            means = misfit[channel].mean(axis=0)
            self.offsets[channel] = -float(means[0])
            misfit[channel] -= means
        return misfit


def _correlation_length(residuals: np.ndarray) -> float:
    """In samples: 1 + 2 * the autocorrelation summed up to its first zero."""
    spectrum = np.fft.rfft(residuals - residuals.mean(), 2 * len(residuals))
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[: len(residuals)]
    if covariance[0] <= 0:
        return 1.0
    return float(1 + 2 * covariance[1 : np.argmax(covariance <= 0)].sum() / covariance[0])
