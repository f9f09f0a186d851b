"""The figures of docs/validation.md. The tests hold the plant to the same limits."""

from benchmarks.table import Row

DYNAMIC = ("two-track", "single-track")
NO_RESISTANCE = {"drag_area_m2": 0.0, "rolling_resistance": 0.0}
NO_LAG = {"steer_lag_s": 0.0, "drive_lag_s": 0.0, "brake_lag_s": 0.0}


def at_most(what: str, value: float, limit: float, unit: str = "") -> Row:
    return Row(what, float(value), unit, f"≤ {limit:g}", bool(value <= limit))


def agrees(what: str, value: float, expected: float, percent: float = 2.0) -> Row:
    return at_most(what, 100 * abs(value / expected - 1), percent, "%")
