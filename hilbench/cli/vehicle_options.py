"""The options that choose a vehicle, for commands that run the plant alone."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from hilbench.plant.vehicle import Vehicle

VEHICLE_HELP = "sedan, bmw320i, humvee, roboracer, or a vehicle's TOML file."
Model = Annotated[str | None, typer.Option(help="two-track (default), single-track or kinematic.")]
VehicleOverrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="vehicle.KEY=VALUE", help="Override a parameter; repeatable."),
]


def chosen_vehicle(preset: str, model: str | None, overrides: list[str] | None) -> "Vehicle":
    from hilbench.errors import InputError
    from hilbench.plant.vehicle import load_vehicle
    from hilbench.settings import parse_overrides

    tables = parse_overrides(overrides or ())
    for key, table in tables.items():
        if key != "vehicle" or not isinstance(table, dict):
            raise InputError(f"--set {key}: this command takes only --set vehicle.KEY=VALUE")
    chosen = {"preset": preset} | ({} if model is None else {"model": model})
    return load_vehicle(chosen | tables.get("vehicle", {}))
