"""ESC: brakes single wheels when the yaw rate leaves its reference."""

import math

from firmware_stubs.calibration import Calibration
from firmware_stubs.car import CYCLE_S, GRAVITY, Car

_FL, _FR, _RL, _RR = range(4)
_GRIP_MARGIN, _GRIP_FORGETTING = 0.04, 0.004  # the second per cycle
_SLIDING_RADPS = 0.04  # a sideslip that grows more slowly is no slide


class Esc:
    def __init__(self, calibration: Calibration) -> None:
        self._tune = calibration.esc
        self._wanted = self._mu = 0.0

    def step(self, car: Car, under_way: bool) -> tuple[list[float], float] | None:
        """Pressure to add at each wheel in bar, and the share of drive torque to take away.

        The bicycle model gives r = v delta / (L + K v^2), and friction limits it to mu g / v. The
        road's mu is at least what the car has lately used, and no more once the tyres slide.
        """
        tune, speed, steady = self._tune, car.speed, car.steered_yaw_rate
        self._wanted += (steady - self._wanted) * min(CYCLE_S / tune.reference_lag_s, 1.0)
        self._mu = max(car.used_grip + _GRIP_MARGIN, self._mu - _GRIP_FORGETTING)
        if speed < tune.min_speed_mps or not car.driving:
            return None
        if not under_way:  # one wrong sensor must not begin an intervention
            gripping = abs(car.yaw_rate - car.ay / speed) < _SLIDING_RADPS
            if (gripping and car.used_grip < tune.least_grip) or car.gyro_is_outvoted():
                return None
        limit = self._mu * GRAVITY / speed
        reference = min(max(self._wanted, -limit), limit)
        side = math.copysign(1.0, car.yaw_rate)
        oversteer = side * (car.yaw_rate - reference) - tune.oversteer_deadband_radps
        if oversteer > 0:
            added = [0.0] * 4
            added[_FR if side > 0 else _FL] = tune.oversteer_bar_per_radps * oversteer
            return added, min(10 * oversteer, 1.0)
        understeer = side * (self._wanted - car.yaw_rate) - tune.understeer_deadband_radps
        if understeer > 0 and side * steady > abs(car.yaw_rate):
            # The inner rear turns the car in; the others take off the speed that it cannot carry.
            pressure = min(tune.understeer_bar_per_radps * understeer, tune.understeer_max_bar)
            added = [0.35 * pressure] * 4
            added[_RL if side > 0 else _RR] = pressure
            return added, min(20 * understeer, 1.0)
        return None
