"""What a judge returns: criteria, tolerances, measurements and plots."""

import math
import operator
from typing import Any

import numpy as np

from hilbench.verdicts import Criterion, Curve, Plot, Relation, Source

STANDARD: Source = "standard"
SECOND_HAND: Source = "standard (second-hand)"
UNCONFIRMED: Source = "standard (unconfirmed)"
OURS: Source = "ours"

_HOLDS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_STRETCHES = 120  # a plotted curve keeps the lowest and highest sample of each


class NotMeasurable(Exception):
    """Raised by a judge when the run is not the manoeuvre. The case is then invalid."""


class Findings:
    def __init__(self) -> None:
        self.criteria: list[Criterion] = []
        self.tolerances: list[Criterion] = []
        self.measurements: dict[str, float | None] = {}
        self.plots: list[Plot] = []

    def require(
        self,
        name: str,
        value: float | None,
        relation: Relation,
        limit: float,
        unit: str = "",
        source: Source = OURS,
    ) -> None:
        """The case fails unless this holds. A value of None or NaN fails."""
        self.criteria.append(_criterion(name, value, relation, limit, unit, source))

    def tolerate(
        self, name: str, error: Any, most: float, unit: str = "", source: Source = OURS
    ) -> None:
        """The case is invalid unless the error, a number or an array, stays within +-`most`."""
        worst = np.max(np.abs(error)) if np.size(error) else None
        self.tolerances.append(_criterion(name, worst, "<=", most, unit, source))

    def measure(self, **values: float | None) -> None:
        """Figures to report. End each name in its unit."""
        self.measurements |= {name: _finite(value) for name, value in values.items()}

    def plot(
        self,
        y_label: str,
        x: Any,
        curves: dict[str, Any],
        limits: dict[str, Any] | None = None,
        x_label: str = "Time, s",
    ) -> None:
        """Curves and limits are arrays over `x`, levels, or (x, y) pairs of their own."""
        drawn = [_curve(name, x, y, False) for name, y in curves.items()]
        drawn += [_curve(name, x, y, True) for name, y in (limits or {}).items()]
        self.plots.append(Plot(x_label, y_label, drawn))


def _finite(value: float | None) -> float | None:
    return float(value) + 0.0 if value is not None and math.isfinite(value) else None


def _criterion(
    name: str, value: float | None, relation: Relation, limit: float, unit: str, source: Source
) -> Criterion:
    value, limit = _finite(value), float(limit)
    if value is None:
        return Criterion(name, None, relation, limit, unit, None, False, source)
    margin = limit - value if "<" in relation else value - limit
    passed = _HOLDS[relation](value, limit)
    return Criterion(name, value, relation, limit, unit, margin, passed, source)


def _curve(name: str, x: Any, y: Any, is_limit: bool) -> Curve:
    if isinstance(y, tuple):
        x, y = y
    elif np.ndim(y) == 0:
        x, y = [np.min(x), np.max(x)], [y, y]
    x, y = np.asarray(x, float), np.asarray(y, float)
    if len(y) > 2 * _STRETCHES:
        size = -(-len(y) // _STRETCHES)
        stretches = np.pad(y, (0, -len(y) % size), "edge").reshape(-1, size)
        starts = size * np.arange(len(stretches))
        kept = np.r_[0, starts + stretches.argmin(1), starts + stretches.argmax(1), len(y) - 1]
        kept = np.unique(np.minimum(kept, len(y) - 1))
        x, y = x[kept], y[kept]
    return Curve(name, _listed(x), _listed(y), is_limit)


def _listed(values: np.ndarray) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.round(3).tolist()]
