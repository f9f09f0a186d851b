"""What the ECU knows of the car: signals in SI, and estimates from them."""

import math

from firmware_stubs.calibration import Calibration
from firmware_stubs.radar import Radar
from firmware_stubs.wire import Wire

CYCLE_S = 0.01
GRAVITY = 9.81
DRIVE = 3
_DEGREE = math.pi / 180


class Car:
    def __init__(self, wire: Wire, calibration: Calibration) -> None:
        self._car, self._yaw_error = calibration.car, calibration.monitor.yaw_error_radps
        self._imu, self._wheels, self._driver, self._switches = (
            wire.inbound[name]
            for name in ("IMU", "WHEEL_SPEEDS", "DRIVER_INPUT", "DRIVER_SWITCHES")
        )
        self.radar = Radar(wire)
        self.speed = self.curvature = 0.0
        self.mu = 1.0  # the grip that the road has been seen to give
        self._slipping = False  # ABS is at work, so the wheels do not show the speed
        self._started = False

    def update(self) -> None:
        imu, wheels, driver = self._imu.signals, self._wheels.signals, self._driver.signals
        car, self.switches = self._car, self._switches.signals
        self.yaw_rate, self.ax, self.ay = imu["YawRate"] * _DEGREE, imu["AccelX"], imu["AccelY"]
        self.pedal_bar, self.throttle = driver["MasterPressure"], driver["Throttle"] / 100
        self.braking, self.driver_torque = driver["BrakeSwitch"], driver["DriverTorque"]
        self.ignition = driver["Ignition"]
        self.driving = self.ignition and driver["Gear"] == DRIVE and not driver["Reversing"]
        turn = 0.5 * car.track_m * self.yaw_rate  # referred to the centre line
        self.wheels = (
            wheels["SpeedFL"] + turn,
            wheels["SpeedFR"] - turn,
            wheels["SpeedRL"] + turn,
            wheels["SpeedRR"] - turn,
        )
        speed = self.speed = self._estimate_speed()
        steer = driver["SteerWheelAngle"] * _DEGREE / car.steering_ratio
        # The bicycle model: r = v delta / (L + K v^2).
        self.steered_yaw_rate = speed * steer / (car.wheelbase_m + car.understeer * speed * speed)
        self.curvature += 0.05 * (self.yaw_rate / max(speed, 3.0) - self.curvature)
        self.used_grip = math.hypot(self.ax, self.ay) / GRAVITY

    def forget(self) -> None:
        """The sensors are silent, so the estimate of the speed goes stale."""
        self._started = False

    def gyro_is_outvoted(self) -> bool:
        """Whether both axles and the accelerometer agree on a yaw rate that is not the gyro's."""
        left_front, right_front, left_rear, right_rear = self.wheels
        front = (right_front - left_front) / self._car.track_m  # each less the gyro's
        rear = (right_rear - left_rear) / self._car.track_m
        felt, error = self.ay / self.speed - self.yaw_rate, self._yaw_error
        return abs(rear) > error and abs(rear - front) < error / 2 and abs(rear - felt) < error

    def note_grip(self, slipping: bool) -> None:
        """With every wheel near its peak, the grip in use is the road's. Forget it slowly."""
        self._slipping = slipping
        if slipping:
            self.mu += 0.05 * (max(self.used_grip, 0.1) - self.mu)
        elif self.mu < 1.0:
            self.mu = min(max(self.mu + 0.0005, self.used_grip), 1.0)

    def _estimate_speed(self) -> float:
        """Integrate the IMU, and lean on the wheels that slip least."""
        _, second, third, fastest = sorted(self.wheels)
        speed = self.speed + self.ax * CYCLE_S
        if not self._started:
            speed, self._started = third, True
        elif self.ax > -1.0 and not (self._slipping or self.braking):
            speed += 0.2 * (second - speed)
        elif fastest > speed:
            speed += 0.5 * (fastest - speed)
        else:
            speed += (0.002 if self._slipping else 0.02) * (fastest - speed)
        return 0.0 if fastest < 0.1 and speed < 0.5 else max(speed, 0.0)
