"""`--vary KEY=VALUES`, and the points of a grid or sample. A point is made from its number."""

import math
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from hilbench.errors import InputError

MAX_POINTS = 1_000_000

Point = dict[str, Any]  # a value for each varied key

_NUMBER = r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*"
_RANGE = re.compile(f"{_NUMBER}:{_NUMBER}(?::{_NUMBER})?")
_WORD = re.compile(r"(?!true$|false$)(?:[^\W\d]|\.*/)[\w./-]*")
_FORMS = "write KEY=LOW:HIGH:STEP, KEY=LOW:HIGH or KEY=A,B,C"


def tidy(value: float) -> float:
    """A whole number as an int, which every numeric key takes."""
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


@dataclass(frozen=True)
class Axis:
    """Listed values, a range in steps, or with a `count` of 0 a whole interval."""

    key: str
    count: int
    listed: tuple[Any, ...] = ()
    low: Decimal = Decimal(0)
    high: Decimal = Decimal(0)
    step: Decimal = Decimal(0)

    def at(self, index: int) -> Any:
        return self.listed[index] if self.listed else tidy(float(self.low + index * self.step))

    def drawn(self, share: float) -> Any:
        if self.count:
            return self.at(int(share * self.count))
        span = self.high - self.low
        value = round(float(self.low) + share * float(span), 5 - span.adjusted())
        return tidy(min(max(value, float(self.low)), float(self.high)))

    @property
    def extremes(self) -> Sequence[Any]:
        """The values to prove before anything runs."""
        ends = (self.at(0), self.at(self.count - 1) if self.count else tidy(float(self.high)))
        return self.listed or ends


def parse_axis(text: str) -> Axis:
    key, _, values = (part.strip() for part in text.partition("="))
    if not values or not re.fullmatch(r"[\w-]+(\.[\w-]+){0,15}", key):
        raise InputError(f"--vary {text}: {_FORMS}")
    if not (found := _RANGE.fullmatch(values)):
        listed = _listed(values, text)
        return Axis(key, len(listed), listed)
    low, high, step = (Decimal(number or 0) for number in found.groups())
    if high <= low or (found[3] and step <= 0):
        raise InputError(f"--vary {text}: HIGH must be above LOW, and STEP above 0")
    return Axis(key, int((high - low) / step) + 1 if step else 0, (), low, high, step)


def _listed(values: str, text: str) -> tuple[Any, ...]:
    """TOML values. A bare word counts as a string."""
    if not set(values) & set("\"'[{"):
        words = (word.strip() for word in values.split(","))
        values = ",".join(f'"{word}"' if _WORD.fullmatch(word) else word for word in words)
    try:
        listed = tomllib.loads(f"values = [{values}]")["values"]
    except tomllib.TOMLDecodeError, RecursionError:
        raise InputError(f"--vary {text}: {_FORMS}, with numbers like 0.5") from None
    if not listed or len(set(map(repr, listed))) < len(listed):
        raise InputError(f"--vary {text}: give each value once, with numbers like 0.5")
    return tuple(listed)


@dataclass(frozen=True)
class Points:
    """A grid, in which the last axis changes fastest, or with `samples` a uniform sample."""

    axes: tuple[Axis, ...]
    samples: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        for axis in self.axes:
            if not (axis.count or self.samples):
                raise InputError(f"--vary {axis.key}: a grid needs a STEP; or give --samples")
        if (count := self.count) > MAX_POINTS:
            shown = f"{count:,}" if count < 10**15 else "over 10^15"
            raise InputError(f"{shown} points, over the limit of {MAX_POINTS:,}; try --samples")

    @property
    def count(self) -> int:
        return self.samples or math.prod(axis.count for axis in self.axes)

    def at(self, number: int) -> Point:
        if self.samples:
            shares = np.random.default_rng([self.seed, number]).random(len(self.axes)).tolist()
            return {axis.key: axis.drawn(s) for axis, s in zip(self.axes, shares, strict=True)}
        indexes = np.unravel_index(number, [axis.count for axis in self.axes])
        return {axis.key: axis.at(int(i)) for axis, i in zip(self.axes, indexes, strict=True)}
