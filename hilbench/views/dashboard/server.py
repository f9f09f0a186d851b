"""Serves the page and its socket."""

import asyncio
import errno
import ipaddress
import secrets
import socket
from collections.abc import Callable
from pathlib import Path

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, StaticFileHandler

from hilbench.errors import InputError
from hilbench.views.dashboard.guard import Guarded
from hilbench.views.dashboard.page_socket import PageSocket, Shared
from hilbench.views.dashboard.steering import Steering
from hilbench.views.watch import Watch

DEFAULT_PORT = 8050
_STATIC = Path(__file__).parent / "static"
_MAX_MESSAGE_BYTES = 1 << 16
_PUMP_S = 0.1


class _Files(Guarded, StaticFileHandler):
    def get_content_type(self) -> str:
        """Not from the system's table, which on Windows may call a script plain text."""
        kinds = {".html": "html", ".css": "css", ".js": "javascript"}
        return f"text/{kinds.get(Path(self.absolute_path or '').suffix, 'plain')}; charset=utf-8"


def serve(
    watch: Watch,
    host: str,
    port: int | None,
    control: bool,
    announce: Callable[[str], None],
    is_wanted: Callable[[], bool] = lambda: True,
) -> None:
    """Calls `announce` with the page's address. With `control`, that holds the secret key."""
    if control and not _is_loopback(host):
        raise InputError(
            f"--control with --host {host} would take commands unencrypted; run the dashboard on "
            "the other machine with CURVE keys, or reach it through an SSH tunnel"
        )
    sockets = _listen(host, port)
    key = secrets.token_urlsafe(24) if control else None
    names = {"localhost", host.lower()}
    if not _is_loopback(host):
        names |= {socket.gethostname().lower(), f"{socket.gethostname().lower()}.local"}
    shown = socket.gethostname() if host in ("0.0.0.0", "::") else host
    shown = f"[{shown}]" if ":" in shown else shown

    async def run() -> None:
        application = Application(
            [
                ("/socket", PageSocket, {"shared": Shared(watch, Steering(watch), key)}),
                ("/(.*)", _Files, {"path": _STATIC, "default_filename": "index.html"}),
            ],
            host_names=names,
            websocket_max_message_size=_MAX_MESSAGE_BYTES,
            websocket_ping_interval=10,
            log_function=lambda handler: None,
        )
        server = HTTPServer(application, max_body_size=_MAX_MESSAGE_BYTES)
        server.add_sockets(sockets)
        # A browser sends no fragment to any server, and no log or Referer holds one.
        announce(f"http://{shown}:{sockets[0].getsockname()[1]}/" + (f"#{key}" if key else ""))
        while is_wanted():
            watch.pump()
            await asyncio.sleep(_PUMP_S)

    with watch:
        asyncio.run(run())


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _listen(host: str, port: int | None) -> list[socket.socket]:
    if not host:
        raise InputError("--host is empty; 0.0.0.0 means every address")
    try:
        return bind_sockets(DEFAULT_PORT if port is None else port, host)
    except (OSError, UnicodeError) as error:
        if port is None and getattr(error, "errno", 0) == errno.EADDRINUSE:
            return _listen(host, 0)
        cause = getattr(error, "strerror", error)
        raise InputError(f"cannot listen on {host}:{port or DEFAULT_PORT}: {cause}") from None
