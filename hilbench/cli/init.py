import sys
from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli.common import Json, print_json


def command(
    dbc: Annotated[Path, typer.Argument(help="The DBC of the ECU's bus.")],
    ecu: Annotated[str | None, typer.Option(help="The DBC node under test, if known.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save to this new file.")
    ] = None,
    json: Json = False,
) -> None:
    """Draft a commented config for a DBC, with likely matches marked as guesses."""
    from hilbench.signals.draft import draft_config

    draft = draft_config(dbc, ecu, output)
    if json:
        print_json(draft._asdict())
    elif output:
        print(
            f"Wrote {output} with {len(draft.guesses)} guessed signals. Read it before you run it."
        )
    else:
        sys.stdout.buffer.write(draft.config.encode())
