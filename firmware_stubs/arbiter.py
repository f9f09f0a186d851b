"""Runs the functions each cycle, and settles what goes on the wire."""

from collections.abc import Collection

import can

from firmware_stubs import monitor
from firmware_stubs.abs import Abs
from firmware_stubs.acc import Acc
from firmware_stubs.aeb import Aeb
from firmware_stubs.calibration import Calibration
from firmware_stubs.car import CYCLE_S, Car
from firmware_stubs.esc import Esc
from firmware_stubs.lka import Lka
from firmware_stubs.wire import Signals, Wire

FUNCTIONS = ("esc", "abs", "acc", "aeb", "lka")
_PRESSURES = ("PressureFL", "PressureFR", "PressureRL", "PressureRR")
_LAMP_S = 0.5  # an "active" flag stays on this long after the last intervention
_MONITOR_CYCLES = round(monitor.PERIOD_S / CYCLE_S)


class Arbiter:
    """AEB overrules ACC, ESC adds to whatever brakes, and ABS has the last word on each wheel.

    A function whose inputs fail is off, and starts afresh when they are back.
    """

    def __init__(self, wire: Wire, calibration: Calibration, functions: Collection[str]) -> None:
        self._wire, self._calibration, self._fitted = wire, calibration, set(functions)
        self._imu, self._lane = wire.inbound["IMU"], wire.inbound["LANE"]
        self._car, self._monitor = Car(wire, calibration), monitor.Monitor(wire, calibration)
        self._esc: Esc | None = None
        self._abs: Abs | None = None
        self._acc: Acc | None = None
        self._aeb: Aeb | None = None
        self._lka: Lka | None = None
        self._working: set[str] = set()
        self._cycles, self._decel, self._booted, self._hears = 0, 0.0, False, False
        self._esc_acted_s = self._abs_acted_s = self._braked_s = -1e9
        self._schedule = [
            (message, round(message.period_ms / 1e3 / CYCLE_S), compute)
            for name, compute in (
                ("ACCEL_COMMAND", self._accel_command),
                ("BRAKE_COMMAND", self._brake_command),
                ("STEER_COMMAND", self._steer_command),
                ("ECU_STATUS", self._status),
            )
            for message in [wire.outbound[name]]
        ]

    def cycle(self, now_s: float) -> list[can.Message]:
        self._now_s = now_s
        cycles, self._cycles = self._cycles, self._cycles + 1
        supervising = cycles % _MONITOR_CYCLES == 0 or not self._booted
        if supervising:
            self._monitor.listen(now_s)
            self._hears = self._monitor.hears_chassis
            self._booted |= not self._monitor.silent
        if self._hears:
            self._car.update()
        else:
            self._car.forget()
        if supervising:
            self._supervise()
        return [
            message.frame(compute())
            for message, every, compute in self._schedule
            if cycles % every == 0
        ]

    def _supervise(self) -> None:
        if self._hears and not self._car.ignition:  # switching off clears what it has learned
            self._monitor = monitor.Monitor(self._wire, self._calibration)
            self._monitor.listen(self._now_s)
            self._car.mu = 1.0
        self._monitor.check(self._car, self._now_s, self._now_s - self._braked_s > _LAMP_S)
        if (working := self._fitted - self._monitor.off) != self._working:
            self._working, tune = working, self._calibration
            slow_s = self._wire.outbound["ACCEL_COMMAND"].period_ms / 1e3
            self._esc = (self._esc or Esc(tune)) if "esc" in working else None
            self._abs = (self._abs or Abs(tune)) if "abs" in working else None
            self._acc = (self._acc or Acc(tune, slow_s)) if "acc" in working else None
            self._aeb = (self._aeb or Aeb(tune, slow_s)) if "aeb" in working else None
            self._lka = (self._lka or Lka(tune, slow_s)) if "lka" in working else None

    def _accel_command(self) -> Signals:
        self._decel, car, signals = 0.0, self._car, dict[str, float]()
        if not self._hears:
            return signals
        targets = car.radar.targets(car.yaw_rate, car.curvature)
        if self._aeb:
            if (request := self._aeb.step(car, targets)) is not None:
                signals = {"AebRequest": request, "AebActive": 1}
                self._decel = -request
            signals["AebWarning"] = int(self._aeb.warning)
        unsettled = self._now_s - self._esc_acted_s < _LAMP_S or self._decel > 0
        if self._acc and (request := self._acc.step(car, targets, unsettled)) is not None:
            signals |= {"AccRequest": round(request, 2), "AccActive": 1}
            self._decel = max(self._decel, -request)
        return signals

    def _brake_command(self) -> Signals:
        signals: Signals = {"Echo": max(self._imu.counter, 0)}
        if not self._hears:
            return signals
        car, now_s, tune = self._car, self._now_s, self._calibration.car
        supply = min(max(car.pedal_bar, self._decel * tune.bar_per_mps2), tune.max_pressure_bar)
        wanted = pressures = [supply] * 4
        if self._esc and (correction := self._esc.step(car, now_s - self._esc_acted_s < _LAMP_S)):
            pressures = [min(supply + added, tune.max_pressure_bar) for added in correction[0]]
            signals["TorqueReduction"] = round(100 * correction[1])
            self._esc_acted_s = self._braked_s = now_s
        if self._abs and (limited := self._abs.step(car, pressures, supply)):
            pressures = limited
            if supply:
                self._abs_acted_s = now_s
        if supply:
            self._braked_s = now_s
        car.note_grip(now_s - self._abs_acted_s < _LAMP_S)
        if pressures is not wanted:
            signals |= {n: p for n, p in zip(_PRESSURES, pressures, strict=True) if p != supply}
        return signals

    def _steer_command(self) -> Signals:
        if not (lka := self._lka) or not (lka.active or self._car.switches["LkaOn"]):
            return {}
        torque = round(lka.step(self._car, self._lane.signals), 2)
        return {"Torque": torque, "LkaActive": int(lka.active), "LkaWarning": int(lka.warning)}

    def _status(self) -> Signals:
        signals = {
            "Ready": int(self._booted and not self._monitor.silent),
            "EscActive": int(self._now_s - self._esc_acted_s < _LAMP_S),
            "AbsActive": int(self._now_s - self._abs_acted_s < _LAMP_S),
        }
        if self._booted and (failed := self._fitted - self._working):
            signals |= {"Fault": 1} | {f"{name.capitalize()}Fault": 1 for name in failed}
        return signals
