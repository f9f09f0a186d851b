"""`hilbench dashboard`."""

from typing import Annotated

from typer import Option

from hilbench.cli.common import Json
from hilbench.cli.service_options import Key, ServerKey, Service, Telemetry


def command(
    control: Annotated[
        bool, Option("--control", help="Let the page at the printed address drive the service.")
    ] = False,
    telemetry: Telemetry = None,
    service: Service = "default",
    key: Key = None,
    server_key: ServerKey = None,
    host: Annotated[str, Option(help="The address to serve the page on.")] = "127.0.0.1",
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help="By default 8050, or a free one if that is taken."),
    ] = None,
    with_parent: Annotated[bool, Option("--with-parent", hidden=True)] = False,
    json: Json = False,
) -> None:
    """Serve a web page that shows a running bench."""
    from hilbench.cli.interrupts import interruptible

    with interruptible():
        import msgspec

        from hilbench.telemetry.control import Address
        from hilbench.views.dashboard.process import parent_lives
        from hilbench.views.dashboard.server import serve
        from hilbench.views.watch import Watch

        def announce(url: str) -> None:
            line = msgspec.json.encode({"url": url}).decode() if json else f"dashboard on {url}"
            print(line, flush=True)

        address = Address(service, key, server_key) if control or not telemetry else None
        is_wanted = parent_lives() if with_parent else lambda: True
        serve(Watch(telemetry, address), host, port, control, announce, is_wanted)
