"""Passes a page's requests to the service. One page at a time holds the service's lease."""

import asyncio
from contextlib import suppress
from typing import Any

from hilbench.errors import HilbenchError, InputError, RunError
from hilbench.telemetry.control import Client
from hilbench.views.watch import Watch

_OFFERED = ("start", "stop", "reset", "set", "play", "inject", "clear", "release")


class Steering:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._page: object = None
        self._turn = asyncio.Lock()
        self._stopping: asyncio.Future | None = None

    def is_held_by(self, page: object) -> bool:
        return self._page is page and self._watch.lease is not None

    async def request(self, page: object, op: str, fields: dict[str, Any]) -> None:
        if op not in _OFFERED:
            raise InputError(f"the page cannot ask for {op}")
        if op == "stop":  # it waits for no other request, and a second joins the first
            if not self._stopping or self._stopping.done():
                lease = self._watch.lease if self.is_held_by(page) else None
                self._stopping = asyncio.ensure_future(self._call("stop", {"lease": lease}))
            await self._stopping
        elif op == "release":
            await self.release(page)
        else:
            async with self._turn:
                if not self.is_held_by(page):
                    if self._watch.lease:
                        raise RunError("another page of this dashboard has control")
                    # Not stop_after: whatever happens to the dashboard must not touch the run.
                    self._watch.lease = await self._call("take", {"stop_after": False})
                    self._page = page
                await self._call(op, fields | {"lease": self._watch.lease})

    async def release(self, page: object) -> None:
        async with self._turn:
            if self.is_held_by(page):
                lease, self._watch.lease, self._page = self._watch.lease, None, None
                with suppress(HilbenchError):  # then it has lapsed, or will
                    await self._call("release", {"lease": lease})

    async def _call(self, op: str, fields: dict[str, Any]) -> Any:
        def call() -> Any:
            assert self._watch.address
            with Client(self._watch.address, "hilbench dashboard") as client:
                return client.call(op, **fields)

        return await asyncio.to_thread(call)
