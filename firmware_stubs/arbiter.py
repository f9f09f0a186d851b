"""Runs the functions each cycle, and settles what goes on the wire."""

from collections.abc import Collection

import can

from firmware_stubs.abs import Abs
from firmware_stubs.acc import Acc
from firmware_stubs.aeb import Aeb
from firmware_stubs.calibration import Calibration
from firmware_stubs.car import CYCLE_S, Car
from firmware_stubs.esc import Esc
from firmware_stubs.wire import Signals, Wire

FUNCTIONS = ("esc", "abs", "acc", "aeb")
_PRESSURES = ("PressureFL", "PressureFR", "PressureRL", "PressureRR")
_LAMP_S = 0.5  # an "active" flag stays on this long after the last intervention


class Arbiter:
    """AEB overrules ACC, ESC adds to whatever brakes, and ABS has the last word on each wheel."""

    def __init__(self, wire: Wire, calibration: Calibration, functions: Collection[str]) -> None:
        self._inbound, self._outbound, self._tune = wire.inbound, wire.outbound, calibration.car
        self._car = Car(wire, calibration)
        slow_s = wire.outbound["ACCEL_COMMAND"].period_ms / 1e3
        self._esc = Esc(calibration) if "esc" in functions else None
        self._abs = Abs(calibration) if "abs" in functions else None
        self._acc = Acc(calibration, slow_s) if "acc" in functions else None
        self._aeb = Aeb(calibration, slow_s) if "aeb" in functions else None
        self._cycles, self._decel, self._ready = 0, 0.0, False
        self._acted_s = {"EscActive": -1e9, "AbsActive": -1e9}
        self._schedule = [
            (message, round(message.period_ms / 1e3 / CYCLE_S), compute)
            for name, compute in (
                ("ACCEL_COMMAND", self._accel_command),
                ("BRAKE_COMMAND", self._brake_command),
                ("STEER_COMMAND", dict),
                ("ECU_STATUS", self._status),
            )
            for message in [wire.outbound[name]]
        ]

    def cycle(self, now_s: float) -> list[can.Message]:
        self._now_s = now_s
        if self._cycles % 4 == 0 or not self._ready:
            self._ready = all(now_s - m.heard_s < m.timeout_s for m in self._inbound.values())
        if self._ready:
            self._car.update()
        cycles, self._cycles = self._cycles, self._cycles + 1
        return [
            message.frame(compute())
            for message, every, compute in self._schedule
            if cycles % every == 0
        ]

    def _accel_command(self) -> Signals:
        self._decel = 0.0
        if not self._ready:
            return {}
        car, signals = self._car, dict[str, float]()
        targets = car.targets()
        if self._aeb:
            if (request := self._aeb.step(car, targets)) is not None:
                signals = {"AebRequest": request, "AebActive": 1}
                self._decel = -request
            signals["AebWarning"] = int(self._aeb.warning)
        unsettled = self._now_s - self._acted_s["EscActive"] < _LAMP_S or self._decel > 0
        if self._acc and (request := self._acc.step(car, targets, unsettled)) is not None:
            signals |= {"AccRequest": round(request, 2), "AccActive": 1}
            self._decel = max(self._decel, -request)
        return signals

    def _brake_command(self) -> Signals:
        signals: Signals = {"Echo": max(self._inbound["IMU"].counter, 0)}
        if not self._ready:
            return signals
        car, most = self._car, self._tune.max_pressure_bar
        supply = min(max(car.pedal_bar, self._decel * self._tune.bar_per_mps2), most)
        wanted = pressures = [supply] * 4
        if self._esc and (correction := self._esc.step(car)):
            pressures = [min(supply + added, most) for added in correction[0]]
            signals["TorqueReduction"] = 100 * correction[1]
            self._acted_s["EscActive"] = self._now_s
        if self._abs and (limited := self._abs.step(car, pressures)):
            pressures = limited
            if supply:
                self._acted_s["AbsActive"] = self._now_s
        car.slipping = self._now_s - self._acted_s["AbsActive"] < _LAMP_S
        # With every wheel near its peak, the grip in use is the road's. Forget it slowly.
        car.mu += (
            0.05 * (max(car.used_grip, 0.1) - car.mu) if car.slipping else 0.0003 * (1 - car.mu)
        )
        if pressures is not wanted:
            signals |= {n: p for n, p in zip(_PRESSURES, pressures, strict=True) if p != supply}
        return signals

    def _status(self) -> Signals:
        lamps = {name: int(self._now_s - at < _LAMP_S) for name, at in self._acted_s.items()}
        return lamps | {"Ready": int(self._ready)}
