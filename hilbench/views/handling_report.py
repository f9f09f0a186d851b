"""A handling analysis as a page of tables and plots."""

from pathlib import Path
from typing import Any

import numpy as np

from hilbench.plant.analysis import Analysis
from hilbench.views.handling import KPH, tables, title
from hilbench.views.page import COLOURS, Page, figure, lines

_SPEED = "Speed, km/h"


def write_report(analysis: Analysis, path: Path) -> None:
    page = Page(title(analysis))
    page.tables(tables(analysis))
    page.heading("Plots")
    plots = [_gain(analysis), _resistances(analysis)]
    if analysis.linear:
        plots += [_poles(analysis), _decay(analysis)]
        plots += [_tires(analysis, "lateral"), _tires(analysis, "longitudinal")]
    page.plots(plots)
    page.write(path)


def _gain(analysis: Analysis) -> Any:
    speed = np.array(analysis.sweep.speed_mps)
    gain = np.array(analysis.sweep.yaw_gain_per_s, float)
    neutral = speed / analysis.limits["wheelbase"]
    top = min(max(np.nanmax(gain, initial=0), neutral[-1] / 2), 3 * neutral[-1])
    made = figure(
        "Yaw-rate gain", _SPEED, "Yaw rate / road-wheel angle, 1/s", y_range=(0, 1.1 * top)
    )
    for notable in (analysis.characteristic_speed_mps, analysis.critical_speed_mps):
        if notable and notable < speed[-1]:
            kind = "critical" if analysis.critical_speed_mps else "characteristic"
            dashed = {"color": "gray", "line_dash": "dashed", "legend_label": f"{kind} speed"}
            made.line([notable * KPH] * 2, [0, 1.1 * top], name=f"{kind} speed", **dashed)
    return lines(made, speed * KPH, {"this vehicle": gain, "neutral steer": neutral})


def _resistances(analysis: Analysis) -> Any:
    sweep = analysis.sweep
    both = np.add(sweep.drag_n, sweep.rolling_n)
    made = figure(
        "Resistances", _SPEED, "Force, N", y_range=(0, 2 * both[-1] or max(sweep.drive_n))
    )
    series = {"drag": sweep.drag_n, "rolling": sweep.rolling_n, "both": both}
    return lines(made, np.multiply(sweep.speed_mps, KPH), series | {"most drive": sweep.drive_n})


def _moving(analysis: Analysis) -> tuple[np.ndarray, np.ndarray]:
    """Speeds and poles above a tenth of the range: at a crawl the poles run off any plot."""
    first = len(analysis.sweep.speed_mps) // 10
    return np.multiply(analysis.sweep.speed_mps[first:], KPH), np.array(
        analysis.sweep.poles[first:]
    )


def _poles(analysis: Analysis) -> Any:
    assert analysis.linear
    speed, poles = _moving(analysis)
    made = figure("Poles of the linear bicycle", "Real part, 1/s", "Imaginary part, 1/s")
    span = f"{speed[0]:.0f} to {speed[-1]:.0f} km/h"
    made.scatter(*poles.reshape(-1, 2).T, size=3, color=COLOURS[0], legend_label=span)
    here = f"{analysis.speed_mps * KPH:.3g} km/h"
    made.scatter(*np.transpose(analysis.linear.poles), size=10, color=COLOURS[1], legend_label=here)
    made.vspan(x=[0], color="gray")
    made.legend.location = "top_left"
    return made


def _decay(analysis: Analysis) -> Any:
    speed, poles = _moving(analysis)
    made = figure("Stability: above zero the car spins", _SPEED, "Largest real part of a pole, 1/s")
    made.hspan(y=[0], color="gray")
    return lines(made, speed, {"slowest pole": poles[:, :, 0].max(axis=1)}, "bottom_right")


def _tires(analysis: Analysis, direction: str) -> Any:
    curves = [curve for curve in analysis.tires if curve.direction == direction]
    label = "Tangent of the slip angle" if direction == "lateral" else "Slip ratio"
    made = figure(f"Tyre force, {direction}", label, "Force of one tyre, N")
    lines(made, curves[0].slip, {curve.axle: curve.force_n for curve in curves}, "bottom_right")
    for curve, colour in zip(curves, COLOURS, strict=False):
        if curve.peak_slip <= curve.slip[-1]:
            made.scatter([curve.peak_slip], [curve.peak_force_n], size=8, color=colour, name="peak")
    return made
