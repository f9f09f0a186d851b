"""Places in a plane, whose coordinates are numbers or sums of the world's quantities."""

import math
from typing import NamedTuple


class Sum:
    """A constant plus weighted quantities. As text it is a formula of the world's."""

    def __init__(self, constant: float = 0.0, weights: dict[str, float] | None = None) -> None:
        self.constant = constant
        self.weights = {name: w for name, w in (weights or {}).items() if abs(w) > 1e-9}

    @classmethod
    def of(cls, name: str) -> Sum:
        return cls(0.0, {name: 1.0})

    def __add__(self, other: Sum | float) -> Sum:
        other = other if isinstance(other, Sum) else Sum(other)
        both = {name: self.weights.get(name, 0.0) + w for name, w in other.weights.items()}
        return Sum(self.constant + other.constant, self.weights | both)

    def __mul__(self, factor: float) -> Sum:
        return Sum(self.constant * factor, {name: w * factor for name, w in self.weights.items()})

    def __sub__(self, other: Sum | float) -> Sum:
        return self + other * -1.0

    def __str__(self) -> str:
        weighted = (f"{weight:.12g} * {name}" for name, weight in self.weights.items())
        return " + ".join([f"{self.constant:.12g}", *(list(weighted) or ["0"])])


class Point(NamedTuple):
    x: Sum
    y: Sum

    @property
    def is_fixed(self) -> bool:
        return not (self.x.weights or self.y.weights)

    def moved(self, heading: float, ahead: Sum | float, left: Sum | float = 0.0) -> Point:
        cos, sin = math.cos(heading), math.sin(heading)
        return Point(self.x + ahead * cos - left * sin, self.y + ahead * sin + left * cos)

    def seen_from(self, origin: Point, heading: float) -> Point:
        """How far ahead of `origin` it is, and how far to the left."""
        return ORIGIN.moved(-heading, self.x - origin.x, self.y - origin.y)


ORIGIN = Point(Sum(), Sum())
ASKEW = 2e-3  # rad; files write pi as 3.14


def wrapped(angle: float) -> float:
    """Between -pi and pi, and a right angle exactly if it is nearly one."""
    square = round(angle / (math.pi / 2)) * math.pi / 2
    return math.remainder(square if abs(angle - square) < ASKEW else angle, math.tau)


def is_parallel(heading: float, other: float) -> bool:
    return abs(math.sin(heading - other)) < ASKEW
