"""AEB: warns, then brakes, when the gap falls to what braking would use up."""

from firmware_stubs.calibration import Calibration
from firmware_stubs.car import GRAVITY, Car
from firmware_stubs.radar import PEDESTRIAN, Target

_HALF_WIDTH_M = {False: 0.75, True: 0.55}  # of a car; of a pedestrian, with a margin
_HORIZON_S = 5.0
_HOLD_S = 2.0  # how long it keeps the car standing
_RELEASE_S = 0.15  # outlasts a gap in the radar's list


class Aeb:
    def __init__(self, calibration: Calibration, period_s: float) -> None:
        self._tune, self._half_width = calibration.aeb, calibration.car.width_m / 2
        self._period_s, self._standing_s, self._clear_s = period_s, 0.0, 0.0
        self.warning = self.braking = False

    def step(self, car: Car, targets: list[Target]) -> float | None:
        """The acceleration to ask for, or None."""
        tune = self._tune
        if not targets and not self.braking:
            self.warning = False
            return None
        threats = [target for target in targets if self._is_in_path(target)]
        reachable = min(tune.reachable_decel_mps2, car.mu * GRAVITY)

        def is_due(delay_s: float) -> bool:
            return any(
                target.range - tune.margin_m < _used_up(car.speed, target, delay_s, reachable)
                for target in threats
            )

        if self.braking:
            self._standing_s = self._standing_s + self._period_s if car.speed < 0.1 else 0.0
            closing = any(t.range_rate < 0.3 or t.accel < -1 for t in threats)
            self._clear_s = 0.0 if closing or car.speed < 3 else self._clear_s + self._period_s
            self.braking = self._standing_s < _HOLD_S and self._clear_s < _RELEASE_S
            self.warning = self.braking
        else:
            armed = bool(threats) and car.driving and car.speed > tune.min_speed_mps
            self.warning = armed and is_due(tune.delay_s + tune.warning_lead_s)
            self.braking, self._standing_s = self.warning and is_due(tune.delay_s), 0.0
        return -tune.request_mps2 if self.braking else None

    def _is_in_path(self, target: Target) -> bool:
        """Whether it will overlap the car at the time to collision."""
        walks = target.kind == PEDESTRIAN
        reach = self._half_width + _HALF_WIDTH_M[walks]
        if target.range < -0.5:
            return False
        if self.braking and abs(target.lateral) < reach + 1.5 * walks:
            return True
        to_collision = target.range / max(-target.range_rate, 0.1)
        if not walks:
            return abs(target.lateral + min(to_collision, 1.0) * target.lateral_rate) < reach
        moved = target.lateral + to_collision * target.lateral_rate
        return to_collision < _HORIZON_S and abs(moved) < reach


def _used_up(speed: float, target: Target, delay_s: float, decel: float) -> float:
    """The most that the gap shrinks if the car brakes at `decel` after `delay_s`."""
    its_speed, its_decel = speed + target.range_rate, max(-target.accel, 0.0)
    if its_speed < 0.3:
        return speed * delay_s + speed * speed / (2 * decel)
    closing = -target.range_rate + its_decel * delay_s
    if closing <= 0:
        return 0.0
    level_s = delay_s + closing / (decel - its_decel) if decel > its_decel else float("inf")
    if its_decel and its_speed / its_decel < level_s:  # it stands before the speeds are level
        return speed * delay_s + speed * speed / (2 * decel) - its_speed**2 / (2 * its_decel)
    return (closing - 0.5 * its_decel * delay_s) * delay_s + 0.5 * closing * (level_s - delay_s)
