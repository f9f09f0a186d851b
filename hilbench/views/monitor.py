"""The dashboard's essentials, for a terminal."""

import math
import time
from collections.abc import Sequence
from typing import Any

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hilbench.errors import InputError, RunError, suggest
from hilbench.quantities import WHEELS
from hilbench.views.events import event_line, printable
from hilbench.views.live import Live
from hilbench.views.watch import Watch

_DEGREES = 180 / math.pi
_CAR = (  # label, quantity, factor, digits
    ("speed, km/h", "speed", 3.6, 1),
    ("yaw rate, deg/s", "yaw_rate", _DEGREES, 1),
    ("ax, m/s^2", "ax", 1.0, 2),
    ("ay, m/s^2", "ay", 1.0, 2),
    ("gap, m", "gap", 1.0, 1),
    ("request, m/s^2", "accel_request", 1.0, 2),
    ("AEB, m/s^2", "aeb_accel_request", 1.0, 2),
)
_BOOKS = ("drive", "kinetic", "brake", "dissipated", "grade", "stored")
_FLAGS = ("_active", "_warning", "_fault", "contact")
_LEAST_EVENTS = 3


def await_data(watch: Watch, timeout_s: float) -> None:
    """Until a snapshot would be whole."""
    live, deadline = watch.live, time.monotonic() + timeout_s
    while not (live.about and live.now and any(m.rate_hz is not None for m in live.messages)):
        if time.monotonic() > deadline:
            raise RunError(watch.trouble() or f"too little telemetry in {timeout_s:g} s")
        watch.pump(0.1)


def chosen_values(live: Live, names: Sequence[str]) -> dict[str, float | None]:
    """A road user may come with a later scenario, so only other unknown names are errors."""
    if not (live.about and live.now):
        return {}
    known = [*live.now, *live.about["signals"]]
    for name in names:
        if name not in known and not (name.partition(".")[2] and name[:1].islower()):
            raise InputError(f"no quantity or signal is called {name}; {suggest(name, known)}")
    return {name: live.now[name] if name in live.now else live.signal(name) for name in names}


def snapshot(watch: Watch, names: Sequence[str]) -> dict[str, Any]:
    live = watch.live
    return {
        "run": live.about,
        "status": watch.status,
        "values": live.now | chosen_values(live, names),
        "latency": live.latency,
        "messages": live.messages,
        "events": list(live.events),
    }


def screen(watch: Watch, names: Sequence[str], height: int) -> RenderableType:
    live, trouble = watch.live, watch.trouble()
    parts: list[RenderableType] = [Text(printable(trouble), "black on yellow")] if trouble else []
    if not (live.about and live.now and live.latency):
        return Group(*parts)
    style = "dim" if trouble else ""
    tables = [_car(live, names), _books(live), _timing(live)]
    parts += [*_heading(watch), Columns(tables, padding=(0, 3)), Text()]
    used = len(parts) + max(table.row_count for table in tables) + 2
    room = max(height - used - min(len(live.events), _LEAST_EVENTS), 2)
    parts.append(messages := _messages(live, room))
    for table in (*tables, messages):
        table.row_styles = [style]
    events = list(live.events)[-max(height - used - messages.row_count, 1) :]
    lines = Text("\n", no_wrap=True, overflow="ellipsis").join(map(event_line, events))
    return Group(*parts, lines)


def _heading(watch: Watch) -> list[Text]:
    live, status = watch.live, watch.status
    assert live.about and live.latency
    flags = [name for name, value in live.now.items() if value and name.endswith(_FLAGS)]
    words = [live.about["config"], live.about["clock"], f"{live.now['time']:.1f} s"]
    words += ["replay"] if live.about.get("replay") else []
    words += [status.state, status.case, status.controller] if status else []
    lines = [
        ("  ".join(filter(None, words)), "bold"),
        ("  ".join(flags), "green"),
        ("faults: " + ", ".join(status.faults) if status and status.faults else "", "magenta"),
        ("invalid: " + "; ".join(live.latency.invalid) if live.latency.invalid else "", "red"),
    ]
    return [
        Text(printable(text), style, no_wrap=True, overflow="ellipsis")
        for index, (text, style) in enumerate(lines)
        if text or index == 1
    ]


def _table(*headers: str) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 0, 0, 1), header_style="bold")
    for index, header in enumerate(headers):
        table.add_column(header, justify="right" if index else "left", no_wrap=True)
    return table


def _number(value: float | None, digits: int = 0, factor: float = 1.0) -> str:
    return "-" if value is None or math.isnan(value) else f"{value * factor:z,.{digits}f}"


def _car(live: Live, names: Sequence[str]) -> Table:
    table = _table("Car", " " * 6)
    for label, name, factor, digits in _CAR:
        table.add_row(label, _number(live.now[name], digits, factor))
    for name, value in chosen_values(live, names).items():
        table.add_row(Text(name), "-" if value is None or math.isnan(value) else f"{value:z.5g}")
    return table


def _books(live: Live) -> Table:
    table = _table("Books", "     kJ")
    for line in _BOOKS:
        table.add_row(line, _number(live.now[f"books.{line}"], 1, 1e-3))
    table.add_row("residual", f"{(live.now['books.residual'] or 0) / 1e3:.0e}")
    return table


def _timing(live: Live) -> Table:
    table, latency = _table("us", "p50", "p99", "p99.9", "max"), live.latency
    assert latency
    for label in ("lateness", "work", "response"):
        figures = getattr(latency, f"{label}_us")
        keys = ("p50", "p99", "p999", "max")
        table.add_row(label, *(_number(getattr(figures, key, None)) for key in keys))
    style = "green" if latency.timing == "ok" else "yellow"
    table.add_row(
        Text(f"{printable(latency.timing)}; missed", style), "", "", "", f"{latency.missed:,}"
    )
    table.add_row("Wheels", *(wheel.upper() for wheel in WHEELS), style="bold")
    for label, name, factor in (("tyre use, %", "tire_use", 100), ("bar", "wheel_pressure", 1e-5)):
        table.add_row(label, *(_number(live.now[f"{name}_{w}"], 0, factor) for w in WHEELS))
    return table


def _messages(live: Live, room: int) -> Table:
    """Those in trouble first, then the received, so that a small terminal hides only the dull."""
    table = _table("Message", "", "Hz", "age, ms", "errors")
    ranked = sorted(live.messages, key=lambda m: (not (m.silent or m.errors), m.way))
    shown = ranked if len(ranked) <= room else ranked[: room - 1]
    for m in shown:
        figures = (_number(m.rate_hz), _number(m.age_ms))
        table.add_row(Text(printable(m.name)), m.way, *figures, m.errors, style="red" * m.silent)
    if len(shown) < len(ranked):
        table.add_row(f"and {len(ranked) - len(shown)} more", style="dim")
    return table
