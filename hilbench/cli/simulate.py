"""`hilbench simulate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli.common import Json, print_json
from hilbench.cli.vehicle_options import VEHICLE_HELP, Model, VehicleOverrides, chosen_vehicle


def command(
    inputs: Annotated[
        Path, typer.Argument(metavar="INPUTS.csv", help="t_s, and inputs against it.")
    ],
    vehicle: Annotated[str, typer.Option(help=VEHICLE_HELP)] = "sedan",
    model: Model = None,
    speed_kph: Annotated[
        float | None, typer.Option(help="Start speed. Default: the first vx_mps, or else rest.")
    ] = None,
    mu: Annotated[
        str | None, typer.Option(help="Road friction: a number, or dry, wet, snow or ice.")
    ] = None,
    substep_s: Annotated[float | None, typer.Option(help="Longest step. Default: 0.001.")] = None,
    overrides: VehicleOverrides = None,
    json: Json = False,
) -> None:
    """Run the plant alone: a CSV of inputs in, a CSV of states and energy books out.

    It reads t_s and any of delta_rad (the road-wheel angle), accelerator and brake_pedal (0 to 1),
    target_speed_mps or target_speed_kph, mu and grade. With no pedal or target, the car coasts.
    """
    from hilbench.errors import RunError
    from hilbench.plant.simulate import read_drive, remarks, simulate, tips_at
    from hilbench.plant.vehicle import surface
    from hilbench.telemetry.csv_text import write_rows
    from hilbench.units import UNITS

    chosen = chosen_vehicle(vehicle, model, overrides)
    speed = None if speed_kph is None else speed_kph * UNITS["km/h"].factor
    drive = read_drive(inputs, speed, None if mu is None else surface(mu, "--mu"))
    for remark in remarks(chosen, drive):
        print(remark, file=sys.stderr)
    result = simulate([chosen], drive, substep_s)
    columns = {name: values[0] for name, values in result.items()}
    if json:
        listed = {name: values.tolist() for name, values in columns.items()}
        print_json({"columns": listed, "ignored": drive.ignored})
    else:
        print(",".join(columns))
        write_rows(sys.stdout, columns.values())
    if (time := tips_at(result)) is not None:
        raise RunError(
            f"two wheels left the road by t_s = {time:g}. The model cannot roll over, "
            "so the rows from there on are not valid"
        )
