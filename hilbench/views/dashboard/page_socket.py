"""The WebSocket of one page, which asks for each frame: a slow or hidden page costs nothing."""

import asyncio
import hmac
import time
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from hilbench.errors import HilbenchError
from hilbench.views.dashboard.guard import Guarded
from hilbench.views.dashboard.steering import Steering
from hilbench.views.watch import Watch

MAX_PAGES = 64
_MOST_PENDING = 16
_QUIET_S, _POLL_S = 0.25, 0.005  # a frame goes out with a new sample, or after so long


class Hello(Struct, tag="hello"):
    key: str


class Pull(Struct, tag="pull"):
    names: Annotated[list[str], Meta(max_length=64)]


class Ask(Struct, tag="ask"):
    op: str
    settings: dict[str, Any] | None = None
    event: dict[str, Any] | None = None
    fault: dict[str, Any] | None = None
    name: str | None = None


class Shared(Struct):
    watch: Watch
    steering: Steering
    key: str | None  # None if no page may control
    pages: set = field(default_factory=set)


class PageSocket(Guarded, WebSocketHandler):
    def initialize(self, shared: Shared) -> None:
        self._shared, self._may_control = shared, False
        self._tasks: set[asyncio.Task] = set()
        self._sent: dict[str, Any] = {}
        self._names: list[str] = []
        self._epoch, self._samples, self._events = -1, 0, 0

    def open(self, *_: str, **__: str) -> None:
        self.set_nodelay(True)
        if len(self._shared.pages) >= MAX_PAGES:
            self.close(1013, f"more than the limit of {MAX_PAGES} pages")
        else:
            self._shared.pages.add(self)

    async def on_message(self, text: str | bytes) -> None:
        try:
            message = msgspec.json.decode(text, type=Hello | Pull | Ask)
        except (ValueError, RecursionError) as error:
            await self._send({"error": f"not a request: {error}"})
            return
        if isinstance(message, Hello):
            key = self._shared.key
            self._may_control = bool(
                key and hmac.compare_digest(message.key.encode(), key.encode())
            )
        elif isinstance(message, Pull):
            await self._send({"frame": await self._frame(message.names)})
        elif not self._may_control:
            await self._send({"error": "this page was not given control"})
        elif len(self._tasks) >= _MOST_PENDING and message.op != "stop":
            await self._send({"error": "the service is still at work on earlier requests"})
        else:
            self._spawn(self._ask(message))

    def on_close(self) -> None:
        self._shared.pages.discard(self)
        self._spawn(self._shared.steering.release(self))

    def _spawn(self, work: Any) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _ask(self, ask: Ask) -> None:
        fields = {k: v for k, v in msgspec.structs.asdict(ask).items() if v is not None}
        try:
            await self._shared.steering.request(self, fields.pop("op"), fields)
        except HilbenchError as error:
            await self._send({"error": str(error)})

    async def _frame(self, names: list[str]) -> dict[str, Any]:
        watch, give_up = self._shared.watch, time.monotonic() + _QUIET_S
        live = watch.live
        watch.pump()
        while live.sample_count == self._samples and time.monotonic() < give_up:
            await asyncio.sleep(_POLL_S)
            watch.pump()
        afresh = names != self._names or live.epoch != self._epoch
        unsent = min(live.event_count - self._events, len(live.events))
        frame = {
            "afresh": afresh,
            "series": live.samples(names, 0 if afresh else self._samples),
            "now": live.now,
            "events": list(live.events)[-unsent:] if unsent else [],
        }
        self._names, self._epoch = names, live.epoch
        self._samples, self._events = live.sample_count, live.event_count
        slow = {
            "about": live.about,
            "latency": live.latency and msgspec.structs.replace(live.latency, sent=[], received=[]),
            "messages": live.messages,
            "status": watch.status,
            "trouble": watch.trouble(),
            "control": self._control(),
        }
        changed = {k: v for k, v in slow.items() if k not in self._sent or self._sent[k] != v}
        self._sent = slow
        return frame | changed

    def _control(self) -> str:
        if not self._may_control:
            return "locked" if self._shared.key else "none"
        return "held" if self._shared.steering.is_held_by(self) else "given"

    async def _send(self, message: dict[str, Any]) -> None:
        with suppress(WebSocketClosedError):
            await self.write_message(msgspec.json.encode(message))
