"""The options that choose a vehicle, for commands that run the plant alone."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from hilbench.plant.vehicle import Vehicle

VEHICLE_HELP = "sedan, bmw320i, humvee, roboracer, or a vehicle's TOML file."
Model = Annotated[str | None, typer.Option(help="two-track (default), single-track or kinematic.")]
VehicleOverrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="vehicle.KEY=VALUE", help="Override a parameter; repeatable."),
]


def set_parameters(overrides: list[str] | None) -> dict[str, Any]:
    from hilbench.errors import InputError
    from hilbench.settings import parse_overrides

    tables = parse_overrides(overrides or ())
    for key, table in tables.items():
        if key != "vehicle" or not isinstance(table, dict):
            raise InputError(f"--set {key}: this command takes only --set vehicle.KEY=VALUE")
    return tables.get("vehicle", {})


def chosen_vehicle(base: str | Vehicle, model: str | None, overrides: list[str] | None) -> Vehicle:
    from msgspec import to_builtins

    from hilbench.plant.vehicle import Vehicle, load_vehicle

    given = set_parameters(overrides)
    base = given.get("preset", base)
    table = to_builtins(base) if isinstance(base, Vehicle) else {"preset": base}
    return load_vehicle(table | ({"model": model} if model else {}) | given)
