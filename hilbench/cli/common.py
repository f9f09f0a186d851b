"""Options and output that several commands share."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

EXIT_CODES = {"pass": 0, "fail": 1, "invalid": 3}  # by verdict

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]
Lockstep = Annotated[
    bool, typer.Option("--lockstep", help="Wait for the ECU instead of the wall clock.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a config key; repeatable."),
]


def print_json(document: Any) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def console(stderr: bool = False) -> Console:
    """A console that prints users' text as it is: no markup, no emoji codes."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 200  # a pipe or log should get whole lines
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def table(*headers: str, title: str | None = None) -> Table:
    """A plain table. A header that starts with ">" makes its column right-aligned."""
    from rich import box
    from rich.table import Table

    made = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False)
    for header in headers:
        made.add_column(
            header.lstrip(">"), justify="right" if header[:1] == ">" else "left", overflow="fold"
        )
    return made
