"""Answers requests. What acts on the bench waits its turn on a second thread, so that a long
request never keeps `status` or `stop` waiting."""

import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec
import zmq

from hilbench.bench.config import Config
from hilbench.errors import HilbenchError, InputError, RunError, suggest
from hilbench.results import Event
from hilbench.service.doors import Doors, Remote
from hilbench.service.lease import Control
from hilbench.service.operator import Operator
from hilbench.service.recordings import Recordings
from hilbench.settings import convert
from hilbench.telemetry import requests as rq
from hilbench.telemetry.control import DEFAULT_SERVICE

MAX_WAITING = 256
_TEND_S = 0.05
_LOOKS = ("summary", "events", "read", "collect")
_ANNOUNCED = ("start", "stop", "reset", "procedure")


class Cancelled(Exception):
    """Not a HilbenchError, so that no procedure takes it for a case's outcome."""


@dataclass(eq=False)
class Caller:
    socket: zmq.Socket
    envelope: list[bytes]
    id: int | None = None


@dataclass(eq=False)
class Job:
    op: str
    request: rq.Request
    caller: Caller | None = None
    cancelled: str = ""

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise Cancelled(self.cancelled)


class Service:
    """Use it in a `with` block, and call `serve`."""

    def __init__(
        self,
        config: Config,
        name: str = DEFAULT_SERVICE,
        remote: Remote | None = None,
        lockstep: bool = False,
        record: Recordings | None = None,
        progress: Callable[[str], None] = lambda stage: None,
        log: Callable[[Event], None] = lambda event: None,
    ) -> None:
        self.name, self._remote, self._progress = name, remote or Remote(), progress
        self.operator = Operator(config, lockstep, record, log)
        self._control = Control()
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._waiting: list[Job] = []
        self._chores: queue.SimpleQueue[Callable[[], Any]] = queue.SimpleQueue()
        self._ending = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.doors = Doors(stack, self.name, self._remote)
            self._bell = os.eventfd(0)
            stack.callback(os.close, self._bell)
            self.operator.open(self._progress)
            stack.callback(self.operator.close)
            self._worker = threading.Thread(target=self._work, name="hilbench service", daemon=True)
            self._worker.start()
            stack.callback(self._end_work)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def start(self) -> None:
        self._submit(Job("start", rq.Request(who="--start")))

    def end(self) -> None:
        """Have `serve` return. Any thread may call this."""
        self._ending = True

    def serve(self) -> None:
        poller, update_at = zmq.Poller(), 0.0
        for source in (*self.doors.sockets, self._bell):
            poller.register(source, zmq.POLLIN)
        while not self._ending:
            ready = dict(poller.poll(100))
            if self._bell in ready:
                os.eventfd_read(self._bell)
            self._do_chores()
            for socket in (socket for socket in self.doors.sockets if socket in ready):
                *envelope, body = socket.recv_multipart()
                self._answer(Caller(socket, envelope), body)
            now = time.monotonic()
            if self._control.has_lapsed(now):
                self._end_control(f"the controller was silent for {rq.LEASE_S:g} s")
            if now > update_at:
                update_at = now + rq.UPDATE_S
                for job in self._waiting:
                    self._update(job, None)
            if not self._worker.is_alive():
                raise RunError("the service's worker has ended")

    def _answer(self, caller: Caller, body: bytes) -> None:
        try:
            op, request = _parse(body, caller)
            self._control.admit(op, request, time.monotonic())
            if op in _LOOKS:
                _send(caller, result=getattr(self.operator, op)(request))
            elif op == "status":
                status, lease = self.operator.status(request), self._control.lease
                status.controller = lease.who if lease else None
                _send(caller, result=status)
            else:
                self._command(Job(op, request, caller))
        except Exception as error:
            _send(caller, **_problem(error))

    def _command(self, job: Job) -> None:
        request, control = job.request, self._control
        if job.op == "release":
            self._end_control("it was released", job.caller)
            return
        if job.op == "stop":
            self._cancel(f"stopped by {request.who}")
            if not control.is_held_by(request) and control.end(f"stopped by {request.who}"):
                self._submit(Job("release", request))
        elif len(self._waiting) >= MAX_WAITING:
            raise RunError(f"more than the limit of {MAX_WAITING} requests are waiting")
        elif isinstance(request, rq.Take):
            lease = control.take(request.who, request.stop_after, time.monotonic())
            job.request = msgspec.structs.replace(request, lease=lease)
        elif isinstance(request, rq.Procedure):
            assert job.caller
            runs_code = "arming" in request.overrides or any(
                Path(name).suffix == ".py" for name in request.procedures
            )
            if runs_code and job.caller.socket is not self.doors.local:
                raise InputError("from another machine, no request can name a file or set arming")
        self._submit(job)

    def _end_control(self, why: str, caller: Caller | None = None) -> None:
        if not (lease := self._control.end(why)):
            return
        request = rq.Request(who=f"{lease.who}: {why}", updates=caller is not None)
        self._cancel(f"control was lost: {why}", lease.token)
        if lease.stop_after:
            self._submit(Job("stop", request))
        self._submit(Job("release", request, caller))

    def _cancel(self, why: str, lease: str | None = None) -> None:
        for job in self._waiting:
            if job.op not in ("stop", "release") and lease in (None, job.request.lease):
                job.cancelled = why

    def _submit(self, job: Job) -> None:
        self._waiting.append(job)
        self._jobs.put(job)

    def _update(self, job: Job, update: Any) -> None:
        if job.op == "take" and self._control.is_held_by(job.request):
            self._control.admit("take", job.request, time.monotonic())  # it cannot renew yet
        if job.caller and job.request.updates:
            _send(job.caller, update=update)

    def _finish(self, job: Job, reply: dict[str, Any]) -> None:
        self._waiting.remove(job)
        if job.op == "take" and "error" in reply and self._control.is_held_by(job.request):
            self._control.end(reply["error"])
        if job.caller:
            _send(job.caller, **reply)

    def _do_chores(self) -> None:
        while not self._chores.empty():
            self._chores.get()()

    def _end_work(self) -> None:
        for job in self._waiting:
            job.cancelled = "the service is ending"
        self._ending = True
        self._jobs.put(None)
        self._worker.join()
        self._do_chores()

    # The worker's side. Sockets and the lease belong to the other thread, which does its chores.

    def _ask(self, chore: Callable[[], Any]) -> None:
        self._chores.put(chore)
        os.eventfd_write(self._bell, 1)

    def _work(self) -> None:
        while True:
            was_open = self.operator.state != "failed"
            try:
                if not (job := self._jobs.get(timeout=_TEND_S)):
                    return
                self._do(job)
            except queue.Empty:
                self.operator.watchdog = self._raise_if_ending
                with suppress(Cancelled):
                    self.operator.tend()
            if was_open and self.operator.state == "failed":
                self._ask(lambda: self._end_control(f"the bench failed: {self.operator.failure}"))

    def _raise_if_ending(self) -> None:
        if self._ending:
            raise Cancelled("the service is ending")

    def _do(self, job: Job) -> None:
        operator, request = self.operator, job.request
        operator.watchdog = job.raise_if_cancelled
        operator.report = lambda result: self._ask(lambda: self._update(job, result))
        reply: dict[str, Any]
        try:
            job.raise_if_cancelled()
            if job.op in _ANNOUNCED:
                operator.note(f"{job.op}, by {request.who}")
            if job.op == "release":
                operator.traces.drop(operator.bench)
                reply = {"result": None}
            else:
                result = operator.act(job.op, request)
                reply = {"result": request.lease if job.op == "take" else result}
        except Exception as error:
            if isinstance(error, HilbenchError) and (
                operator.state != "failed" or job.op == "reset"
            ):
                operator.handle(error)
            reply = _problem(error)
        self._ask(lambda: self._finish(job, reply))


def _parse(body: bytes, caller: Caller) -> tuple[str, rq.Request]:
    if len(body) > rq.MAX_REQUEST_BYTES:
        raise InputError(f"the request is over the limit of {rq.MAX_REQUEST_BYTES >> 20} MB")
    try:
        fields = msgspec.json.decode(body, type=dict)
    except (ValueError, RecursionError) as error:
        raise InputError(f'write a JSON object such as {{"op": "status"}}: {error}') from None
    if isinstance(fields.get("id"), int):
        caller.id = fields["id"]
    op = fields.pop("op", "")
    if not isinstance(op, str) or op not in rq.OPS:
        shown = str(op)[:40]
        raise InputError(f"op = {shown!r}: no such request; {suggest(shown, rq.OPS)}")
    return op, convert(fields, rq.OPS[op].request)


def _problem(error: Exception) -> dict[str, Any]:
    if isinstance(error, HilbenchError):
        return {"error": str(error)[:10_000], "code": error.exit_code}
    text = str(error) if isinstance(error, Cancelled) else f"the service failed at this: {error!r}"
    return {"error": text, "code": RunError.exit_code}


def _send(caller: Caller, **reply: Any) -> None:
    """A router never waits: it drops what a peer that has gone or stalled cannot take."""
    try:
        body = msgspec.json.encode({"id": caller.id} | reply)
    except (TypeError, ValueError) as error:  # a user's procedure may measure anything
        body = msgspec.json.encode({"id": caller.id} | _problem(error))
    caller.socket.send_multipart([*caller.envelope, body])
