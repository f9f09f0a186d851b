"""`hilbench monitor`."""

from typing import Annotated

from typer import Argument, Option

from hilbench.cli.common import Json, console, print_json
from hilbench.cli.service_options import Key, ServerKey, Service, Telemetry

_REFRESH_S, _UNLIMITED_LINES = 0.1, 10_000


def command(
    names: Annotated[
        list[str] | None, Argument(help="More to show: quantities, or MESSAGE.SIGNAL.")
    ] = None,
    once: Annotated[
        bool, Option("--once", help="Print one screen and end, as --json or a pipe does.")
    ] = False,
    timeout: Annotated[float, Option(min=0, help="Seconds that --once waits for data.")] = 5.0,
    telemetry: Telemetry = None,
    service: Service = "default",
    key: Key = None,
    server_key: ServerKey = None,
    json: Json = False,
) -> None:
    """Show a running bench in the terminal, until Ctrl-C."""
    import time
    from contextlib import suppress

    from rich.live import Live

    from hilbench.telemetry.control import Address
    from hilbench.views.monitor import await_data, screen, snapshot
    from hilbench.views.watch import Watch

    out, chosen = console(), names or []
    with Watch(telemetry, None if telemetry else Address(service, key, server_key)) as watch:
        if once or json or not out.is_terminal:
            await_data(watch, timeout)
            if json:
                print_json(snapshot(watch, chosen))
            else:
                out.print(screen(watch, chosen, _UNLIMITED_LINES))
            return
        with (
            Live(console=out, screen=True, auto_refresh=False) as live,
            suppress(KeyboardInterrupt),
        ):
            while True:
                watch.pump()
                live.update(screen(watch, chosen, out.height), refresh=True)
                time.sleep(_REFRESH_S)
