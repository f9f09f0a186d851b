"""ACC: holds the set speed, or the gap d0 + h v to the car ahead, down to a stop and off again."""

from firmware_stubs.calibration import Calibration
from firmware_stubs.car import Car
from firmware_stubs.radar import CAR, Target

_LOOK_AHEAD_S = 1.0  # a car that is moving into the lane counts this much earlier
_HOLD_MPS2 = -1.0
_OVERRIDE_THROTTLE = 0.03


class Acc:
    def __init__(self, calibration: Calibration, period_s: float) -> None:
        self._tune, self._period_s = calibration.acc, period_s
        self._cancelled = False
        self._request = self._taken_speed = 0.0

    def step(self, car: Car, targets: list[Target], overruled: bool) -> float | None:
        """The acceleration to ask for, or None. The brake pedal and AEB cancel it until resumed."""
        tune, switches = self._tune, car.switches
        if switches["AccSet"]:
            self._taken_speed = car.speed
        if switches["AccSet"] or switches["AccResume"] or not switches["AccOn"]:
            self._cancelled = False
        if switches["AccOn"] and (car.braking or switches["AccCancel"]):
            self._cancelled = True
        set_speed = switches["SetSpeed"] / 3.6 or self._taken_speed
        engaged = switches["AccOn"] and set_speed and car.driving and not self._cancelled
        if not engaged or car.throttle > _OVERRIDE_THROTTLE:
            self._request = 0.0
            return None
        wanted = min(tune.speed_gain_per_s * (set_speed - car.speed), tune.max_accel_mps2)
        wanted = max(wanted, -0.5 * tune.max_decel_mps2)
        for target in targets:
            aside = min(
                abs(target.lateral), abs(target.lateral + _LOOK_AHEAD_S * target.lateral_rate)
            )
            if target.kind == CAR and target.range > 0 and aside < tune.half_lane_m:
                wanted = min(wanted, self._follow(car, target, switches["TimeGap"]))
        wanted = max(min(wanted, 0.0) if overruled else wanted, -tune.max_decel_mps2)
        step = tune.max_jerk_mps3 * self._period_s
        self._request += min(max(wanted - self._request, -step), step)
        return self._request

    def _follow(self, car: Car, lead: Target, time_gap: float) -> float:
        tune, lead_speed = self._tune, max(car.speed + lead.range_rate, 0.0)
        room = lead.range - tune.standstill_gap_m
        if lead_speed < 0.3 and car.speed < 0.5 and room < 1.5:
            return _HOLD_MPS2
        wanted = tune.gap_gain_per_s2 * (room - time_gap * car.speed)
        wanted += tune.closing_gain_per_s * lead.range_rate + 0.3 * min(lead.accel, 0.0)
        if lead.range_rate < 0:
            # The steady deceleration that reaches the lead's speed just at the wanted gap.
            spare = max(room - time_gap * lead_speed, 0.3 * room, 0.3)
            steady = -lead.range_rate * lead.range_rate / (2 * spare)
            if steady < -0.3 * tune.max_decel_mps2 or (lead_speed < 0.3 and room < 15):
                wanted = min(wanted, steady) if lead_speed >= 0.3 or car.speed < 1 else steady
        return wanted
