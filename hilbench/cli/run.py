"""`hilbench run`."""

from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli.common import Force, Json, Lockstep, Overrides


def command(
    config: Annotated[
        Path | None, typer.Argument(help="A config file; none plays the demo.")
    ] = None,
    lockstep: Lockstep = False,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Record the run to this MCAP file.")
    ] = None,
    force: Force = False,
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Also serve a web page that shows the run.")
    ] = False,
    overrides: Overrides = None,
    json: Json = False,
) -> None:
    """Run the bench against an ECU, and report its energy books and latencies."""
    from hilbench.cli.interrupts import interruptible

    with interruptible():
        from hilbench.bench.bench import Bench
        from hilbench.bench.config import load_config
        from hilbench.cli.beside import dashboard_of
        from hilbench.cli.progress import RunDisplay
        from hilbench.cli.summary import print_summary
        from hilbench.errors import RunError

        loaded, display = load_config(config, overrides), RunDisplay()
        bench = Bench(loaded, lockstep, display.stage)
        display.follow(bench)
        if record:
            bench.record(record, force)
        running = False
        try:
            with display, bench, dashboard_of(bench, dashboard):
                running = True
                display.running()
                summary = bench.run()
        finally:
            if running:
                print_summary(bench.summary(), json)
        if summary.invalid:
            raise RunError(f"the run is invalid: {'; '.join(summary.invalid)}")
