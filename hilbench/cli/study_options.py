"""The options that `test`, `sweep` and `boundary` share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Procedures = Annotated[
    list[str] | None,
    Argument(help="Names, .xosc or Python files; none plays the config's own scenario."),
]
ConfigPath = Annotated[Path | None, Option(help="A config file; none uses the software ECU.")]
Cases = Annotated[
    list[str] | None,
    Option("--case", metavar="PATTERN", help="Only the cases that match; repeatable."),
]
Clock = Annotated[
    bool | None,
    Option(
        "--lockstep/--realtime",
        help="The clock. By default real time with a config, lockstep without.",
        show_default=False,
    ),
]
Requirements = Annotated[
    list[str] | None,
    Option(
        "--require",
        metavar="CONDITION",
        help='What must hold throughout a scenario, like "abs(sideslip_deg) < 10"; repeatable.',
    ),
]
