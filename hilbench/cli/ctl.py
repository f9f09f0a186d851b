"""`hilbench ctl`."""

from pathlib import Path
from typing import Annotated

import typer

from hilbench.cli.common import Json, Overrides
from hilbench.cli.service_options import Key, ServerKey, Service


def command(
    request: Annotated[str, typer.Argument(help="One of those above.")] = "status",
    arguments: Annotated[list[str] | None, typer.Argument(show_default=False)] = None,
    cases: Annotated[
        list[str] | None,
        typer.Option("--case", metavar="PATTERN", help="With `test`: only these cases."),
    ] = None,
    overrides: Overrides = None,
    service: Service = "default",
    key: Key = None,
    server_key: ServerKey = None,
    json: Json = False,
) -> None:
    """Send a request to `hilbench serve`.

    \b
    status                     what the bench is doing, and who has control
    start                      play the config's scenario from its start
    stop                       brake and park, whoever has control; the bus stays alive
    reset                      park at time 0, with the counters cleared
    get NAME...                read quantities: get speed_kph lead.gap
    set NAME=VALUE...          change settings: set mu=0.3 lead.speed_kph=20
    inject KIND KEY=VALUE...   add a fault: inject silence message=IMU for_s=2
    clear [NAME]               end a fault, or all of them
    test [PROCEDURE...]        run procedures, and exit as `hilbench test` does
    keygen NAME                write the CURVE keys NAME.key and NAME.key_secret
    """
    from hilbench.cli import ctl_requests
    from hilbench.cli.interrupts import interruptible

    words = ctl_requests.checked(request, arguments or [], bool(cases or overrides))
    with interruptible():
        if request == "keygen":
            ctl_requests.keygen(Path(words[0]), json)
        elif request == "test":
            where = (service, key, server_key)
            raise typer.Exit(ctl_requests.test(where, words, cases or [], overrides or [], json))
        else:
            ctl_requests.send((service, key, server_key), request, words, json)
