from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli.common import Json, Overrides, console, print_json, table
from hilbench.errors import InputError, RunError


def command(
    config: Annotated[
        Path | None, typer.Argument(help="Judge this config's rate and links, not all attached.")
    ] = None,
    seconds: Annotated[float, typer.Option(help="How long to measure wake lateness.")] = 3.0,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Judge this machine's timing, rights and interfaces, and print what mends each."""
    from hilbench.bench.config import load_config
    from hilbench.bench.doctor import examine

    if not 0 < seconds <= 3600:
        raise InputError(f"--seconds {seconds}: must be above 0 and at most 3600")
    report = examine(load_config(config, overrides) if config or overrides else None, seconds)
    if as_json:
        print_json(report)
    else:
        out, checks = console(), table("Check", "", "Found")
        for finding in report.checks:
            checks.add_row(finding.check, finding.status, finding.found)
        out.print(checks)
        for finding in report.checks:
            if finding.mend:
                out.print(f"\nTo mend {finding.check}:\n  {finding.mend}", soft_wrap=True)
    if any(finding.status == "fail" for finding in report.checks):
        raise typer.Exit(RunError.exit_code)
