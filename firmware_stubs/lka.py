"""LKA: when a tyre is about to reach a line, steers the car back by a torque at the hand wheel."""

import math

from firmware_stubs.calibration import Calibration
from firmware_stubs.car import Car
from firmware_stubs.wire import Signals

_LAMP_S = 1.2  # the least time for which an intervention is shown
_PAUSE_S = 1.0  # after the driver has overruled it
_TORQUE_RATE = 6.0  # Nm/s


class Lka:
    def __init__(self, calibration: Calibration, period_s: float) -> None:
        self._tune, self._period_s = calibration.lka, period_s
        self._half_width = calibration.car.width_m / 2
        self._side = self._torque = 0.0  # the side is that of the line: 1 is left, 0 none
        self._lamp_s = self._pause_s = 0.0
        self.warning = self.active = False

    def step(self, car: Car, lane: Signals) -> float:
        """The torque in Nm.

        In lane errors, offset e and heading psi, the car obeys e' = v psi and e'' = ay - v^2 kappa.
        The law asks for the ay that makes e a damped oscillator about a line inside the lane.
        """
        tune, offset, drift = self._tune, lane["Offset"], car.speed * lane["Heading"]
        room = lane["Width"] / 2 - self._half_width
        on = car.switches["LkaOn"] and car.driving and car.speed > tune.min_speed_mps
        side = math.copysign(1.0, offset)
        leaving = on and side * drift > 0.03
        self.warning = leaving and side * (offset + tune.warning_s * drift) > room
        overruled = abs(car.driver_torque) > tune.override_nm
        self._pause_s = _PAUSE_S if overruled else self._pause_s - self._period_s
        aim = self._side * max(room - tune.return_m, 0.0)
        back = self._side * (offset - aim) < 0.05 and abs(drift) < 0.03
        if not on or self._pause_s > 0 or back or self._side * offset < -0.5 * room:
            self._side = 0.0
        elif not self._side and leaving and side * (offset + tune.look_ahead_s * drift) > room:
            self._side, self._lamp_s = side, _LAMP_S
            aim = side * max(room - tune.return_m, 0.0)
        wanted = 0.0
        if self._side:
            correction = -tune.offset_gain_per_s2 * (offset - aim) - tune.drift_gain_per_s * drift
            wanted = tune.nm_per_mps2 * (car.speed**2 * lane["Curvature"] + correction)
            wanted = min(max(wanted, -tune.max_torque_nm), tune.max_torque_nm)
        step = _TORQUE_RATE * self._period_s
        self._torque += min(max(wanted - self._torque, -step), step)
        self._lamp_s -= self._period_s
        self.active = bool(self._side or self._torque or self._lamp_s > 0)
        return self._torque
