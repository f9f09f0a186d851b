"""The `hilbench` command. Each subcommand is the function `command` of the module of its name.

Those modules import the rest of the bench inside their function, which keeps `--help` quick.
"""

import atexit
import gc
import sys
from importlib import import_module

import typer

from hilbench.errors import HilbenchError

COMMANDS = (
    "run",
    "test",
    "check",
    "init",
    "dbc",
    "doctor",
    "simulate",
    "analyse",
    "serve",
    "ctl",
    "monitor",
    "dashboard",
    "replay",
    "export",
    "sweep",
    "boundary",
    "fit",
)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def _hilbench() -> None:
    """A hardware-in-the-loop bench for ESC, ACC and AEB ECUs.

    Exit codes: 0 done or passed, 1 a failed verdict, 2 bad input, 3 an invalid run.
    """


for _name in COMMANDS:
    app.command(_name)(import_module(f"hilbench.cli.{_name}").command)


def main() -> None:
    atexit.register(gc.freeze)  # or the exit would spend long on collecting numba's objects
    try:
        app(prog_name="hilbench")
    except HilbenchError as error:
        print(f"hilbench: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
