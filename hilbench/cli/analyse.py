"""`hilbench analyse`."""

from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli.common import Json, console, print_json, table
from hilbench.cli.vehicle_options import VEHICLE_HELP, Model, VehicleOverrides, chosen_vehicle


def command(
    vehicle: Annotated[str, typer.Argument(help=VEHICLE_HELP)] = "sedan",
    model: Model = None,
    speed_kph: Annotated[
        float | None,
        typer.Option(help="Speed of the state space. Default: 80, or half a slow car's top speed."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write the tables and plots here.")
    ] = None,
    overrides: VehicleOverrides = None,
    json: Json = False,
) -> None:
    """Show how a vehicle handles: poles, understeer, yaw gain, tyres, resistances and limits."""
    from hilbench.plant.analysis import analyse
    from hilbench.units import UNITS
    from hilbench.views import handling

    speed = None if speed_kph is None else speed_kph * UNITS["km/h"].factor
    analysis = analyse(chosen_vehicle(vehicle, model, overrides), speed)
    if report:
        from hilbench.views.handling_report import write_report

        write_report(analysis, report)
    if json:
        return print_json(analysis)
    out = console()
    out.print(handling.title(analysis))
    for section in handling.tables(analysis):
        shown = table(*section.headers, title=f"\n{section.title}")
        for row in section.rows:
            shown.add_row(*row)
        out.print(shown)
    if report:
        out.print(f"\nReport: {report}")
