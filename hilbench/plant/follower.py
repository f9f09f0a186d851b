"""A pure-pursuit driver for a `Plant`: each vehicle follows a path, or drives to a goal."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hilbench.errors import InputError
from hilbench.plant.plant import Plant, Readings
from hilbench.plant.pursuit import pursuit_steer

COMFORT = 0.35  # the share of a vehicle's limits that it brakes and corners with
PREVIEW_S = 0.6


class PurePursuit:
    """Steers each rear axle along its route, slows for bends and stops at the end.

    `routes` has one entry per vehicle: a goal (x, y), or a path of such points. A vehicle has
    arrived when its rear axle comes within `tolerance_m` of the end.
    """

    def __init__(
        self, plant: Plant, routes: Sequence[ArrayLike], speed: float, tolerance_m: float = 0.5
    ) -> None:
        if len(routes) != len(plant):
            raise InputError(f"{len(routes)} routes for {len(plant)} vehicles; give one each")
        if not (0 < speed < math.inf and 0 < tolerance_m < math.inf):
            raise InputError("speed and tolerance_m must be above 0")
        self.plant = plant
        self._drivers = [
            _Driver(_points(route, index), plant, index, speed, tolerance_m)
            for index, route in enumerate(routes)
        ]

    @property
    def arrived(self) -> list[bool]:
        return [driver.arrived for driver in self._drivers]

    def command(self) -> None:
        """Set every vehicle's steering and speed. Call it before each `plant.step`."""
        wishes = [driver.wish(self.plant.state(n)) for n, driver in enumerate(self._drivers)]
        steer, speed = zip(*wishes, strict=True)
        self.plant.command(steer=steer, speed=speed)

    def drive(self, timeout_s: float, dt: float = 0.02) -> bool:
        """Command and step until all have arrived. False if the time ran out first."""
        for _ in range(math.ceil(timeout_s / dt)):
            self.command()
            if all(self.arrived):
                return True
            self.plant.step(dt)
        return False


def _points(route: ArrayLike, index: int) -> np.ndarray:
    """Points as complex numbers, without repeats."""
    points = np.atleast_2d(np.asarray(route, float))
    if points.shape[1:] != (2,) or not len(points) or not np.isfinite(points).all():
        raise InputError(f"route {index}: must be a point (x, y) or a list of them, all finite")
    joined = points @ [1, 1j]
    return joined[np.diff(joined, prepend=np.nan) != 0]


class _Driver:
    def __init__(
        self, points: np.ndarray, plant: Plant, index: int, speed: float, tolerance: float
    ) -> None:
        self.points, self.speed, self.tolerance = points, speed, tolerance
        self.limits, self.understeer = plant.limits(index), plant.vehicles[index].understeer
        self.stations = np.concatenate([[0.0], np.cumsum(abs(np.diff(points)))])
        self.progress, self.arrived = 0.0, False

    def wish(self, state: Readings) -> tuple[float, float]:
        """The road-wheel angle and the speed to hold."""
        limits, here = self.limits, complex(state.rear_x, state.rear_y)
        lookahead = 1.5 * limits.wheelbase + (PREVIEW_S + limits.steer_lag) * abs(state.vx)
        near = np.linspace(self.progress, min(self.progress + lookahead, self.stations[-1]), 32)
        self.progress = near[np.argmin(abs(self._at(near) - here))]  # only ever onward
        aim = min(self.progress + lookahead, self.stations[-1])
        goal = complex(self._at(aim) - here) * complex(math.cos(state.yaw), -math.sin(state.yaw))
        to_go = abs(goal) + self.stations[-1] - aim
        self.arrived |= bool(to_go < self.tolerance)
        if self.arrived:
            return state.steer, 0.0

        grip = COMFORT * min(1.0, *state.mu)
        sideways, braking = grip * limits.max_lateral_accel, grip * limits.max_decel
        steer = self._steer(goal, lookahead, is_last=aim == self.stations[-1])
        curvature = abs(math.tan(steer)) / limits.wheelbase
        most = 1.5 * sideways / max(state.vx**2, 1e-6)
        if curvature > most:
            steer = math.copysign(math.atan(most * limits.wheelbase), steer)
        steer *= 1 + max(self.understeer, 0.0) * state.vx**2 / limits.wheelbase
        speed = min(
            self.speed,
            math.sqrt(braking * to_go),
            math.sqrt(sideways / max(curvature, 1e-9)),
            self._speed_for_bends(lookahead, sideways, braking),
        )
        return min(max(steer, -limits.max_steer), limits.max_steer), speed

    def _steer(self, goal: complex, lookahead: float, is_last: bool) -> float:
        limits = self.limits
        centre = complex(0, math.copysign(limits.turn_radius, goal.imag))
        if is_last and abs(goal - centre) < limits.turn_radius - self.tolerance / 2:
            return 0.0  # inside the turning circle: make room first, or circle it for ever
        if goal.real < 0:
            goal = complex(0, math.copysign(abs(goal), goal.imag))
        goal *= min(1.0, lookahead / abs(goal))
        steer = pursuit_steer(limits.wheelbase, goal.real, goal.imag)
        return min(max(steer, -limits.max_steer), limits.max_steer)

    def _speed_for_bends(self, spacing: float, sideways: float, braking: float) -> float:
        """The speed from which it can still slow down for every bend ahead."""
        reach = min(self.speed**2 / braking + 2 * spacing, self.stations[-1] - self.progress)
        ahead = np.arange(0.0, reach, spacing / 2)
        chords = np.diff(self._at(self.progress + ahead))
        curvature = abs(np.angle(chords[1:] * chords[:-1].conj())) / (spacing / 2)
        squares = sideways / np.maximum(curvature, 1e-9) + braking * ahead[:-2]
        return math.sqrt(squares.min(initial=math.inf))

    def _at(self, station: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(station, float), self.stations, self.points)
