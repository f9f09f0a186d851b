"""`hilbench fit`."""

from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli.common import Json, console, print_json, table
from hilbench.cli.vehicle_options import (
    VEHICLE_HELP,
    Model,
    VehicleOverrides,
    chosen_vehicle,
    set_parameters,
)
from hilbench.errors import InputError


def command(
    logs: Annotated[list[Path], typer.Argument(help="Drive logs: CSV, or CAN with --config.")],
    vehicle: Annotated[
        str | None,
        typer.Option(help=f"The start: {VEHICLE_HELP} Default: the config's, or else sedan."),
    ] = None,
    model: Model = None,
    parameter: Annotated[
        list[str] | None, typer.Option(help="Fit only this parameter; repeatable.")
    ] = None,
    check: Annotated[
        list[Path] | None, typer.Option(help="Score on this log instead of the last quarter.")
    ] = None,
    config: Annotated[Path | None, typer.Option(help="Its mapping decodes a CAN log.")] = None,
    mu: Annotated[str | None, typer.Option(help="The road's friction in the logs.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the vehicle to this new file.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write overlay plots as HTML.")] = None,
    overrides: VehicleOverrides = None,
    json: Json = False,
) -> None:
    """Fit a vehicle's parameters to drive logs, and say which the logs cannot determine."""
    from hilbench.campaign.fit import output
    from hilbench.campaign.fit.estimate import fit_vehicle
    from hilbench.campaign.fit.logs import read_log
    from hilbench.plant.vehicle import surface
    from hilbench.views.page import check_target

    if out and (out.exists() or not out.parent.is_dir()):
        raise InputError(
            f"{out}: {'exists; choose another name' if out.exists() else 'no such folder'}"
        )
    if report:
        check_target(report)
    bench = None
    if config:
        from hilbench.bench.config import load_config

        bench = load_config(config)
    mapping, usual = (bench.mapping, bench.vehicle) if bench else (None, "sedan")
    start = chosen_vehicle(vehicle or usual, model, overrides)
    friction = None if mu is None else surface(mu, "--mu")
    seen, unseen = (
        [s for path in paths for s in read_log(path, mapping, start.steering_ratio, friction)]
        for paths in (logs, check or [])
    )
    notes = console(stderr=True)
    for source, ignored in {s.source: s.drive.ignored for s in seen + unseen}.items():
        if ignored:
            notes.print(f"{source}: ignored columns: {', '.join(ignored)}")
    findings, overlays = fit_vehicle(
        start, seen, unseen, parameter or (), set_parameters(overrides)
    )
    for warning in findings.warnings:
        notes.print(f"warning: {warning}", style="yellow")
    if json:
        print_json(findings)
    for title, headers, rows in [] if json else output.tables(findings):
        shown = table(*headers, title=title)
        for row in rows:
            shown.add_row(*row)
        console().print(shown, "")
    notes.print(output.scope(findings))
    if out:
        try:
            out.write_text(output.vehicle_toml(findings, out.stem), encoding="utf-8")
        except OSError as error:
            raise InputError(f"{out}: {error.strerror}") from None
    if report:
        output.write_report(report, findings, overlays)
