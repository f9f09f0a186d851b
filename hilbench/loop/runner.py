"""The thread that makes the compiled call, and the mailbox into it."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import numba

from hilbench.loop.journal import advance_cursor, peek
from hilbench.loop.priority import Priority
from hilbench.loop.rig import Rig
from hilbench.loop.state import Mail, Outcome
from hilbench.loop.tick import run_ticks
from hilbench.native import Record

_MAIL_POLL_S = 0.0002


class Runner:
    def __init__(self, rig: Rig, wires: Record, priority: Priority) -> None:
        self._rig, self._priority = rig, priority
        self._arguments = (rig.array, wires, rig.mapping.codec)
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future] | None] = queue.SimpleQueue()
        self.call: Future = Future()
        self.call.set_result(Outcome.REACHED)
        # A daemon, unlike an executor's thread, lets Ctrl-C end a first compile.
        threading.Thread(target=self._serve, name="hilbench loop", daemon=True).start()

    def compile(self) -> Future:
        """Compile the loop or load it from the cache, then give its thread its rights."""

        def job() -> None:
            run_ticks.compile(tuple(map(numba.typeof, self._arguments)))  # type: ignore[attr-defined]
            advance_cursor(self._rig.record["mailbox"], 0, 0)
            peek(self._rig.record["mailbox"])
            self._rig.touch()
            self._priority.raise_this_thread()

        return self._submit(job)

    def start(self) -> None:
        self._rig.control["halt"] = 0
        self.call = self._submit(lambda: run_ticks(*self._arguments))

    def halt(self) -> None:
        self._rig.control["halt"] = 1
        wait([self.call])

    def post(self, mail: Mail) -> None:
        """Returns once the loop has acted on it, at the start of its next tick."""
        mailbox, control = self._rig.record["mailbox"], self._rig.control
        control["mail"] = mail
        advance_cursor(mailbox, 1, 0)
        while not self.call.done() and len(set(peek(mailbox))) > 1:
            time.sleep(_MAIL_POLL_S)
        if len(set(peek(mailbox))) > 1:
            control["halt"] = 1  # a halted loop still opens its mail
            run_ticks(*self._arguments)

    def close(self) -> None:
        self.halt()
        self._jobs.put(None)

    def _submit(self, job: Callable[[], Any]) -> Future:
        future: Future = Future()
        self._jobs.put((job, future))
        return future

    def _serve(self) -> None:
        while item := self._jobs.get():
            job, future = item
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)
