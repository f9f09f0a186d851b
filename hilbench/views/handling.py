"""A handling analysis as tables, for the terminal and the report alike."""

import math

from hilbench.plant.analysis import Analysis, Linear
from hilbench.units import GRAVITY, UNITS
from hilbench.views.page import Table

KPH = 1 / UNITS["km/h"].factor
_FIGURES = ("Figure", ">Value", "Unit")
_SWEEP_ROWS = 8


def title(analysis: Analysis) -> str:
    return f"Handling of {analysis.vehicle}, {analysis.model} model"


def tables(analysis: Analysis) -> list[Table]:
    made = [_steady(analysis), _against_speed(analysis), _limits(analysis.limits)]
    if analysis.linear:
        made[1:1] = [_linear(analysis.linear)]
        made += [_tires(analysis), _onsets(analysis)]
    return made


def _number(value: float | None, factor: float = 1.0, otherwise: str = "none") -> str:
    if value is None:
        return otherwise
    return f"{value * factor:.0f}" if abs(value * factor) >= 1000 else f"{value * factor:.4g}"


def _poles(poles: list[tuple[float, float]]) -> str:
    (real, imaginary), (other, _) = poles
    return f"{real:.3g} ± {abs(imaginary):.3g}j" if imaginary else f"{real:.3g}, {other:.3g}"


def _steady(analysis: Analysis) -> Table:
    gradient, gain = analysis.understeer_rad_per_mps2, analysis.yaw_gain_per_s
    balance = "understeers" if gradient > 0 else "oversteers" if gradient < 0 else "neutral"
    rows = [
        ("Balance", balance, ""),
        ("Understeer gradient", _number(math.degrees(gradient * GRAVITY)), "deg/g"),
        ("Characteristic speed", _number(analysis.characteristic_speed_mps, KPH), "km/h"),
        ("Critical speed", _number(analysis.critical_speed_mps, KPH), "km/h"),
        (
            f"Yaw-rate gain at {analysis.speed_mps * KPH:.3g} km/h",
            _number(gain, 1, "unstable"),
            "1/s",
        ),
    ]
    return Table("Steady cornering", _FIGURES, rows)


def _linear(linear: Linear) -> Table:
    def vector(values: list[float]) -> str:
        return f"[{', '.join(map(_number, values))}]"

    rows = [
        ("A", f"[{', '.join(map(vector, linear.a))}]", "SI"),
        ("B", vector(linear.b), "SI"),
        ("Poles", _poles(linear.poles), "1/s"),
        ("Natural frequency", _number(linear.natural_frequency_hz, 1, "unstable"), "Hz"),
        ("Damping ratio", _number(linear.damping_ratio, 1, "unstable"), ""),
    ]
    return Table(
        f"Linear bicycle (vy, yaw rate) at {linear.speed_mps * KPH:.3g} km/h", _FIGURES, rows
    )


def _against_speed(analysis: Analysis) -> Table:
    sweep = analysis.sweep
    stride = len(sweep.speed_mps) // _SWEEP_ROWS
    rows = [
        (
            f"{sweep.speed_mps[n] * KPH:.1f}",
            _number(sweep.yaw_gain_per_s[n], 1, "unstable"),
            _poles(sweep.poles[n]) if sweep.poles else "none",
            _number(sweep.drag_n[n]),
            _number(sweep.rolling_n[n]),
        )
        for n in range(stride - 1, len(sweep.speed_mps), stride)
    ]
    headers = (">km/h", ">Yaw gain, 1/s", ">Poles, 1/s", ">Drag, N", ">Rolling, N")
    return Table("Against speed", headers, rows)


def _limits(limits: dict[str, float]) -> Table:
    rows = [
        (label, _number(limits[key], 1 / UNITS[unit].factor), unit)
        for label, key, unit in (
            ("Top speed", "top_speed", "km/h"),
            ("Acceleration without wheelspin", "max_accel", "g"),
            ("Braking without locking", "max_decel", "g"),
            ("Cornering", "max_lateral_accel", "g"),
            ("Road-wheel angle", "max_steer", "deg"),
            ("Road-wheel rate", "max_steer_rate", "deg/s"),
            ("Turning radius, rear axle", "turn_radius", "m"),
            ("Longest substep", "max_substep", "ms"),
        )
    ]
    return Table("Limits on a dry road", _FIGURES, rows)


def _tires(analysis: Analysis) -> Table:
    rows = [
        (f"{curve.axle}, {curve.direction}", _number(curve.peak_force_n), _number(curve.peak_slip))
        for curve in analysis.tires
    ]
    return Table("One tyre under its static load", ("Tyre", ">Peak force, N", ">At slip"), rows)


def _onsets(analysis: Analysis) -> Table:
    rows = [
        (
            f"{onset.speed_mps * KPH:.1f}",
            _number(onset.steer_rad, 1 / UNITS["deg"].factor, "never"),
            _number(onset.ay_mps2, 1 / GRAVITY, ""),
            "two wheels lift first" if onset.tips_first else onset.wheel or "",
        )
        for onset in analysis.tangent_indefinite
    ]
    headers = (">km/h", ">Road-wheel angle, deg", ">Lateral, g", "Most used tyre")
    return Table("Where the tangent dissipation turns indefinite", headers, rows)
