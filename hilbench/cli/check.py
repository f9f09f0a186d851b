"""`hilbench check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hilbench.cli.common import Json, Overrides, console, print_json, table
from hilbench.errors import RunError

if TYPE_CHECKING:
    from hilbench.bench.wiring import WiringReport


def command(
    config: Annotated[Path, typer.Argument(help="A config file.")],
    live: Annotated[
        bool, typer.Option("--live", help="Also go on the bus, steer left and brake gently.")
    ] = False,
    overrides: Overrides = None,
    json: Json = False,
) -> None:
    """Prove a config and print its bus load; with --live, prove the wiring too."""
    from hilbench.bench.config import load_config

    loaded = load_config(config, overrides)
    loaded.check_installed()
    document = loaded.overview()
    if not json:
        _print_overview(document)
    report = None
    if live:
        from hilbench.bench.wiring import check_wiring
        from hilbench.cli.interrupts import interruptible

        with interruptible():
            report = check_wiring(loaded, console(stderr=True).print)
        if not json:
            _print_wiring(report)
    if json:
        print_json(document | {"live": report})
    if report and report.problems:
        raise RunError("the wiring check found:\n  " + "\n  ".join(report.problems))


def _print_overview(overview: dict[str, Any]) -> None:
    out = console()
    links = table("Link", "Interface", "Channel", ">Bit rate", ">Sent", ">Received", ">Bus load")
    for link in overview["links"]:
        counts = (f"{link[key]:,}" for key in ("bitrate", "sent", "received"))
        load = f"{link['load']:.1%}" if link["bitrate"] else "no limit"
        links.add_row(link["name"], link["interface"], str(link["channel"]), *counts, load)
    out.print(links)
    out.print(f"Sends: {', '.join(overview['quantities']) or 'constants only'}")
    out.print(f"Obeys: {', '.join(overview['commands']) or 'nothing'}")
    for note in overview["notes"]:
        out.print(f"note: {note}", style="yellow")
    out.print(f"{overview['config']} is sound.", style="green")


def _print_wiring(report: WiringReport) -> None:
    signals = table("Signal", "", "Unit", *(f">{phase} (raw)" for phase in report.phases))
    for name, values in report.truth.items():
        signals.add_row(name, "true", "", *(f"{value:.2f}" for value in values), style="cyan")
    for row in report.signals:
        cells = (f"{r.value:.5g} ({r.raw:g})" if r else "-" for r in row.readings)
        signals.add_row(row.name, "sent" if row.sent else "received", row.unit, *cells)
    messages = table(
        "Received", ">Hz", ">Expected", ">Bad length", ">Checksum", ">Counter", ">Value"
    )
    for each in report.messages:
        faults = each.counts.faults.values()
        expected = f"{each.expected_hz:.1f}" if each.expected_hz else "-"
        messages.add_row(each.counts.name, f"{each.rate_hz:.1f}", expected, *map(str, faults))
    out = console()
    out.print("", signals, "", messages, sep="\n")
    if report.unmapped_ids:
        ids = ", ".join(f"0x{can_id & 0x1FFFFFFF:X}" for can_id in report.unmapped_ids[:40])
        out.print(f"Also on the bus, and ignored: {ids}")
    if not report.problems:
        out.print(
            "The wiring is sound. Steering left must give a positive yaw rate and ay.",
            style="green",
        )
