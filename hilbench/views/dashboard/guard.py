"""Keeps other web pages out: of the socket, of frames, and from borrowing this origin."""

import ipaddress
from urllib.parse import urlsplit

from tornado.web import HTTPError, RequestHandler

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


class Guarded(RequestHandler):
    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        """A site that points its own name at this address (DNS rebinding) still sends that name."""
        host = self.request.headers.get("Host", "")
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name not in self.settings["host_names"]:
                ipaddress.ip_address(name)
        except ValueError:
            raise HTTPError(403, reason="Unknown host name") from None
        if self.request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise HTTPError(403, reason="Another origin")
