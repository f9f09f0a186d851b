"""ABS: limits each wheel's pressure so that its slip stays near the tyre's peak."""

import math

from firmware_stubs.calibration import Calibration
from firmware_stubs.car import CYCLE_S, Car

_LEAST_SLIP_MPS = 0.3
_ONSET_MPS2 = 25.0  # a wheel that slows this much faster than the car is about to lock


class Abs:
    def __init__(self, calibration: Calibration) -> None:
        car, self._tune = calibration.car, calibration.abs
        front, rear = car.front_bar_per_wheel_mps2, car.rear_bar_per_wheel_mps2
        self._bar_per_mps2 = (front, front, rear, rear)
        self._follow = 1 - math.exp(-CYCLE_S / max(car.brake_lag_s, 1e-3))
        self._pressure = [0.0] * 4  # a model of the pressure at each wheel
        self._engaged = [False] * 4
        self._front_difference = self._tune.front_difference_bar
        self._before: tuple[float, ...] = ()

    def step(self, car: Car, wanted: list[float], supply: float) -> list[float] | None:
        """Pressures in bar, none above `wanted`; None while no wheel needs limiting.

        The wheel's own acceleration shows how far its pressure is from what the road can carry:
        p = p_now + (I / R k) (w' - a + gain (w - w_target)).
        """
        tune, before, self._before = self._tune, self._before or car.wheels, car.wheels
        if not any(wanted) and not any(self._pressure):
            return None
        slip = tune.slip_target + tune.slip_per_mu * min(car.used_grip, 1.0)
        target = car.speed - max(slip * car.speed, _LEAST_SLIP_MPS)
        limited = list(wanted)
        for i, wheel in enumerate(car.wheels):
            gaining = (wheel - before[i]) / CYCLE_S - car.ax
            change = self._bar_per_mps2[i] * (gaining + tune.gain_per_s * (wheel - target))
            limit = max(self._pressure[i] + 1.5 * change, 0.0)
            locking = self._engaged[i] or wheel < target or gaining < -_ONSET_MPS2
            self._engaged[i] = locking and limit < wanted[i] and car.speed > tune.min_speed_mps
            if self._engaged[i]:
                limited[i] = limit
        if supply and any(self._engaged):
            self._limit_yaw_moment(limited, wanted, supply)
        else:
            self._front_difference = tune.front_difference_bar
        for i in range(4):
            self._pressure[i] += self._follow * (limited[i] - self._pressure[i])
            if self._pressure[i] < 0.01:
                self._pressure[i] = 0.0
        return limited if any(self._engaged) else None

    def _limit_yaw_moment(self, limited: list[float], wanted: list[float], supply: float) -> None:
        """On split friction the rear wheels select low, and the front ones part only gradually."""
        tune = self._tune
        grown = self._front_difference + tune.front_difference_bar_per_s * CYCLE_S
        self._front_difference = min(grown, tune.max_front_difference_bar)
        for left, allowed in ((0, self._front_difference), (2, tune.rear_difference_bar)):
            low = min(limited[left], limited[left + 1])
            for i in (left, left + 1):
                limited[i] = min(limited[i], low + allowed + wanted[i] - supply)
