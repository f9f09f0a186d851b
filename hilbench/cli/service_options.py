"""Options of the commands that reach a service."""

from pathlib import Path
from typing import Annotated

from typer import Option

Service = Annotated[
    str,
    Option(envvar="HILBENCH_SERVICE", help="The service's name, or tcp://HOST:PORT with keys."),
]
Key = Annotated[Path | None, Option(envvar="HILBENCH_KEY", help="Your .key_secret file.")]
ServerKey = Annotated[
    Path | None, Option(envvar="HILBENCH_SERVER_KEY", help="The service's .key file.")
]
Telemetry = Annotated[
    str | None,
    Option(help="The endpoint to watch. By default the service's, or else tcp://127.0.0.1:5556."),
]
