"""What the ECU knows of the car and its surroundings: signals in SI, and estimates from them."""

import math
from typing import NamedTuple

from firmware_stubs.calibration import Calibration
from firmware_stubs.wire import Wire

CYCLE_S = 0.01
GRAVITY = 9.81
_NO_OBJECT_M = 317.0
_DEGREE = math.pi / 180
CAR, PEDESTRIAN = 0, 1
DRIVE = 3


class Target(NamedTuple):
    kind: int
    range: float
    lateral: float  # from the path that the car is on
    range_rate: float
    lateral_rate: float
    accel: float


class Car:
    def __init__(self, wire: Wire, calibration: Calibration) -> None:
        self._inbound, self._car = wire.inbound, calibration.car
        self._radar = [message for name, message in wire.inbound.items() if "RADAR" in name]
        self.speed = self.curvature = 0.0
        self.mu = 1.0  # the grip that the road has been seen to give
        self.slipping = False  # set by ABS: the wheels do not show the speed
        self._started = False

    def update(self) -> None:
        imu, wheels = self._inbound["IMU"].signals, self._inbound["WHEEL_SPEEDS"].signals
        driver = self._inbound["DRIVER_INPUT"].signals
        self.yaw_rate, self.ax, self.ay = imu["YawRate"] * _DEGREE, imu["AccelX"], imu["AccelY"]
        self.steer = driver["SteerWheelAngle"] * _DEGREE / self._car.steering_ratio
        self.pedal_bar, self.throttle = driver["MasterPressure"], driver["Throttle"] / 100
        self.braking, self.driver_torque = driver["BrakeSwitch"], driver["DriverTorque"]
        self.driving = driver["Ignition"] and driver["Gear"] == DRIVE and not driver["Reversing"]
        self.switches = self._inbound["DRIVER_SWITCHES"].signals
        turn = 0.5 * self._car.track_m * self.yaw_rate  # referred to the centre line
        self.wheels = (
            wheels["SpeedFL"] + turn,
            wheels["SpeedFR"] - turn,
            wheels["SpeedRL"] + turn,
            wheels["SpeedRR"] - turn,
        )
        self._estimate_speed()
        self.curvature += 0.05 * (self.yaw_rate / max(self.speed, 3.0) - self.curvature)
        self.used_grip = math.hypot(self.ax, self.ay) / GRAVITY

    def targets(self) -> list[Target]:
        found = []
        for message in self._radar:
            seen = message.signals
            if (distance := seen["Range"]) > _NO_OBJECT_M:
                break
            if seen["Kind"] <= PEDESTRIAN:
                lateral = seen["Lateral"] - 0.5 * self.curvature * distance * distance
                rates = seen["RangeRate"], seen["LateralRate"]
                found.append(Target(seen["Kind"], distance, lateral, *rates, seen["Accel"]))
        return found

    def _estimate_speed(self) -> None:
        """Integrate the IMU, and lean on the wheels that slip least."""
        _, second, third, fastest = sorted(self.wheels)
        predicted = self.speed + self.ax * CYCLE_S
        if not self._started:
            self.speed, self._started = third, True
        elif self.ax > -1.0 and not (self.slipping or self.braking):
            self.speed = predicted + 0.2 * (second - predicted)
        elif fastest > predicted:
            self.speed = predicted + 0.5 * (fastest - predicted)
        else:
            self.speed = predicted + (0.002 if self.slipping else 0.02) * (fastest - predicted)
        self.speed = 0.0 if fastest < 0.1 and self.speed < 0.5 else max(self.speed, 0.0)
