"""`hilbench export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hilbench.cli.common import Force, Json, console, print_json


def command(
    file: Annotated[Path, Argument(help="A recording.")],
    out: Annotated[
        Path, Argument(help="Ticks: .mf4, .csv or .parquet. Frames: .blf, .asc or .log (candump).")
    ],
    only: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this quantity, such as speed_kph; repeatable."),
    ] = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Write a recording's ticks or frames in the format that the extension names."""
    from hilbench.cli.interrupts import interruptible

    with interruptible():
        from hilbench.telemetry.export import export
        from hilbench.telemetry.reader import Recording

        recording, errors = Recording(file), console(stderr=True)
        for warning in recording.warnings:
            errors.print(f"note: {warning}", style="yellow")
        with errors.status("exporting") as status:
            counts = export(recording, out, only or (), force, lambda n: status.update(f"{n:,}"))
        if json:
            print_json({"file": str(out), **counts, "warnings": recording.warnings})
        else:
            console().print(*(f"{out}: {count:,} {what}" for what, count in counts.items()))
