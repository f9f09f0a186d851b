"""Plausibility: which inputs cannot be trusted, and so which functions must be off."""

from firmware_stubs.calibration import Calibration
from firmware_stubs.car import Car
from firmware_stubs.wire import Wire

PERIOD_S = 0.04
_CHASSIS = {"IMU", "WHEEL_SPEEDS", "DRIVER_INPUT"}
_RADAR = {"RADAR_0", "RADAR_1", "RADAR_2", "RADAR_3"}
_INPUTS = {  # the messages, and the checks below, that each function relies on
    "esc": _CHASSIS | {"yaw rate", "steering", "wheels"},
    "abs": _CHASSIS | {"wheels"},
    "acc": _CHASSIS | _RADAR | {"DRIVER_SWITCHES", "radar", "yaw rate"},
    "aeb": _CHASSIS | _RADAR | {"radar", "yaw rate"},
    "lka": _CHASSIS | {"DRIVER_SWITCHES", "LANE", "lane"},
}
_CONFIRM_S = {"yaw rate": 0.2, "steering": 0.4, "wheels": 0.5, "radar": 0.6, "lane": 0.0}
_LANE_MEMORY_S = 3.0


class Monitor:
    """A silent message counts until it is back. A failed check counts for `monitor.heal_s`."""

    def __init__(self, wire: Wire, calibration: Calibration) -> None:
        used = set().union(*_INPUTS.values())
        self._messages = [(name, m) for name, m in wire.inbound.items() if name in used]
        self._lane, self._tune = wire.inbound["LANE"], calibration.monitor
        self._since_s: dict[str, float] = {}  # when each present symptom began
        self._failed_s: dict[str, float] = {}
        self._offset: float | None = None
        self._counter, self._unexplained = -1, 0.0
        self.silent = {name for name, _ in self._messages}
        self.off = set(_INPUTS)

    def listen(self, now_s: float) -> None:
        self.silent = {name for name, m in self._messages if now_s - m.heard_s > m.timeout_s}

    @property
    def hears_chassis(self) -> bool:
        return not self.silent & _CHASSIS

    def check(self, car: Car, now_s: float, undisturbed: bool) -> None:
        """`undisturbed` says that nothing brakes, so the wheels roll freely."""
        symptoms = self._symptoms(car, undisturbed) if self.hears_chassis else []
        self._since_s = {name: self._since_s.get(name, now_s) for name in symptoms}
        for name, since_s in self._since_s.items():
            if now_s - since_s >= _CONFIRM_S[name]:
                self._failed_s[name] = now_s
        bad = self.silent | {
            n for n, at in self._failed_s.items() if now_s - at < self._tune.heal_s
        }
        self.off = {name for name, inputs in _INPUTS.items() if inputs & bad} if bad else bad

    def _symptoms(self, car: Car, undisturbed: bool) -> list[str]:
        tune, found = self._tune, []
        if undisturbed and car.speed > 5:
            if car.gyro_is_outvoted():
                found.append("yaw rate")
            straight = abs(car.ay) < 0.4 and abs(car.yaw_rate) < 0.02
            if straight and abs(car.steered_yaw_rate) > tune.steering_error_radps:
                found.append("steering")
            slowest, second, third, fastest = sorted(car.wheels)
            apart = max(second - slowest, fastest - third)
            if (
                apart > max(tune.wheel_error * car.speed, 2.0)
                and car.throttle < 0.3 > car.used_grip
            ):
                found.append("wheels")
        if car.radar.contradicted:
            found.append("radar")
        if self._lane_is_adrift(car):
            found.append("lane")
        return found

    def _lane_is_adrift(self, car: Car) -> bool:
        """Whether the offset has moved by more than speed and heading explain."""
        lane, counter = self._lane.signals, self._lane.counter
        if not car.switches["LkaOn"] or "LANE" in self.silent or car.used_grip > 0.25:
            self._offset, self._unexplained = None, 0.0
            return False
        if counter != self._counter and self._offset is not None:
            elapsed_s, width = (counter - self._counter) % 15 * PERIOD_S, lane["Width"] or 1.0
            moved = (lane["Offset"] - self._offset + width / 2) % width - width / 2
            self._unexplained *= 1 - elapsed_s / _LANE_MEMORY_S
            self._unexplained += moved - car.speed * lane["Heading"] * elapsed_s
        self._offset, self._counter = lane["Offset"], counter
        return abs(self._unexplained) > self._tune.lane_error_m
