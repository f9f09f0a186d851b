"""A fit as a vehicle file, as tables, and as a page of overlays."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import structs

from hilbench.campaign.fit.estimate import Findings, Overlay
from hilbench.views.page import COLOURS, Page, Table, figure, lines

_PLOTTED_POINTS = 4000


def scope(findings: Findings) -> str:
    return (
        f"The fitted driving reaches about {findings.reached_g:.2f} g. "
        "Beyond that, the vehicle and its friction are extrapolated."
    )


def vehicle_toml(findings: Findings, name: str) -> str:
    notes = {e.name: f"fitted; 95%: {e.low:.4g} to {e.high:.4g}" for e in findings.estimates}
    notes |= dict.fromkeys(findings.undetermined, "the log cannot determine it")
    rows = ["# From `hilbench fit`. Only values marked as fitted come from the log."]
    rows += [f"# {scope(findings)}", ""]
    for key, value in (structs.asdict(findings.vehicle) | {"name": name}).items():
        line = f"{key} = {json.dumps(value, ensure_ascii=False)}"
        rows.append(f"{line:<40}# {notes[key]}" if key in notes else line)
    return "\n".join(rows) + "\n"


def tables(findings: Findings) -> list[Table]:
    def percent(value: float | None) -> str:
        return "-" if value is None else f"{value:.1f}%"

    estimates = [
        (e.name, f"{e.start:.4g}", f"{e.value:.4g}", f"{e.low:.4g} to {e.high:.4g}")
        for e in findings.estimates
    ]
    held = [
        (key, f"{getattr(findings.vehicle, key):.4g}", "held", "not determined")
        for key in findings.undetermined
    ]
    scores = [
        (
            s.channel,
            *map(percent, (s.start_percent, s.held_out_percent, s.fitted_percent)),
            f"{s.offset:.2g}",
        )
        for s in findings.scores
    ]
    scores.append(("delta_rad", "", "", "", f"{findings.steer_offset_rad:.2g}"))
    headers = ("Channel", ">Unseen, before", ">Unseen, after", ">Fitted part", ">Sensor offset")
    return [
        Table("Parameters", ("Parameter", ">Start", ">Fitted", ">95% interval"), estimates + held),
        Table("RMS error over the log's RMS", headers, scores),
    ]


def write_report(path: Path, findings: Findings, overlays: Sequence[Overlay]) -> None:
    page = Page("Vehicle fit")
    for warning in findings.warnings:
        page.text(f"Warning: {warning}")
    page.tables(tables(findings))
    page.text(scope(findings))
    page.text("Shaded parts of the logs were kept from the fit.")
    for source in dict.fromkeys(overlay.stretch.source for overlay in overlays):
        own = [overlay for overlay in overlays if overlay.stretch.source == source]
        page.heading(source)
        page.plots(_plot(own, channel) for channel in own[0].stretch.measured)
    page.write(path)


def _plot(overlays: Sequence[Overlay], channel: str) -> object:
    every = 1 + sum(len(overlay.fitted_on) for overlay in overlays) // _PLOTTED_POINTS

    def joined(parts: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([np.r_[part[::every], np.nan] for part in parts])

    plot = figure(channel, "time, s", channel)
    times = joined([overlay.stretch.drive.times for overlay in overlays])
    measured = joined([overlay.stretch.measured[channel] for overlay in overlays])
    plot.scatter(times, measured, size=3, color="#55606e", alpha=0.5, legend_label="log")
    for overlay in overlays:
        if (
            unseen := overlay.stretch.drive.times[overlay.stretch.settled & ~overlay.fitted_on]
        ).size:
            plot.vstrip(x0=[unseen[0]], x1=[unseen[-1]], color=COLOURS[4], alpha=0.1)
    models = {
        name: joined([getattr(o, name)[channel] for o in overlays]) for name in ("start", "fit")
    }
    lines(plot, times, models)
    plot.legend.update(orientation="horizontal", margin=0, padding=2, border_line_color=None)
    plot.add_layout(plot.legend[0], "above")  # a log fills the plot to its corners
    return plot
