"""`hilbench serve`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hilbench.cli.common import Force, Json, Lockstep, Overrides, console, print_json


def command(
    config: Annotated[
        Path | None, typer.Argument(help="A config file; none serves the demo.")
    ] = None,
    name: Annotated[str, Option(help="Tells several services on one machine apart.")] = "default",
    start: Annotated[bool, Option("--start", help="Play the scenario at once.")] = False,
    dashboard: Annotated[
        bool, Option("--dashboard", help="Also serve a web page that shows and drives it.")
    ] = False,
    record: Annotated[
        Path | None, Option(help="Record to this MCAP file, or to dated files in this folder.")
    ] = None,
    force: Force = False,
    listen: Annotated[
        str | None, Option(metavar="tcp://ADDRESS:PORT", help="Also take requests here, by CURVE.")
    ] = None,
    key: Annotated[Path | None, Option(help="The service's .key_secret file.")] = None,
    allow: Annotated[list[Path] | None, Option(help="A client's .key file; repeatable.")] = None,
    lockstep: Lockstep = False,
    overrides: Overrides = None,
    json: Json = False,
) -> None:
    """Keep the bus alive with the car parked, and take requests until ended."""
    from hilbench.cli.interrupts import interruptible

    with interruptible():
        from hilbench.bench.config import load_config
        from hilbench.cli.beside import dashboard_of
        from hilbench.service.doors import Remote
        from hilbench.service.recordings import Recordings
        from hilbench.service.server import Service
        from hilbench.views.events import event_line

        loaded, log = load_config(config, overrides), console(stderr=True)
        remote = Remote(listen, key, allow or ())
        files = Recordings(record, force) if record else None
        service = Service(
            loaded, name, remote, lockstep, files, log.print, lambda e: log.print(event_line(e))
        )
        with service, dashboard_of(service.operator.bench, dashboard, name) as url:
            session = service.operator.bench.session
            about = {
                "service": name,
                "listen": service.doors.endpoint,
                "telemetry": session.publisher.endpoint if session.publisher else None,
            }
            places = ", ".join(f"{what} {where}" for what, where in about.items() if where)
            log.print(f"serving {loaded.name} with the car parked: {places}")
            if json:
                print_json(about | {"dashboard": url, "rights": session.rights})
                console().file.flush()
            if start:
                service.start()
            service.serve()
