"""One task, as a local thread or a Dask worker runs it. Nothing here loads numba."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any, NamedTuple

from hilbench.verdicts import CaseResult

_LOADING_S = 900.0  # to start, and perhaps to compile on a busy machine
_OPENING_S = 120.0  # to plan its first task, or to start an ECU
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
NO_START = "bench/start"  # the title of a result that stands for all of a task's cases


class Job(NamedTuple):
    name: str  # of this sweep among all that a cluster runs
    bundle: bytes
    timeout_s: float


class _Lost(Exception):
    """The child has crashed or hangs."""


class _Child:
    def __init__(self, job: Job) -> None:
        self.job, self._root = job, tempfile.mkdtemp(prefix="hilbench-")
        self._pipe, theirs = Pipe()
        module = "hilbench.campaign.sweep.child"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno()), self._root],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=_ONE_THREAD | dict(os.environ),
                process_group=0,  # Ctrl-C is for the command, and is no crash
            )
        with suppress(OSError):  # the first task finds it
            self._pipe.send_bytes(job.bundle)

    def send(self, task: tuple) -> None:
        with suppress(OSError):  # `receive` finds it
            self._pipe.send(task)

    def receive(self, timeout_s: float) -> tuple[str, Any]:
        try:
            if self._pipe.poll(timeout_s):
                return self._pipe.recv()
        except EOFError, OSError:
            code = self._process.wait()
            how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            raise _Lost(f"its process crashed: {how}") from None
        raise _Lost(f"it hung: no result within {timeout_s:g} s")

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._pipe.close()
        shutil.rmtree(self._root, ignore_errors=True)


_lock = threading.Lock()
_idle: list[_Child] = []
_busy: set[_Child] = set()
_ended: set[str] = set()


def run_task(job: Job, point: dict[str, Any], share: tuple[int, int]) -> list[CaseResult]:
    """Every case gets a result. After a crash or a hang, a new child goes on with the next."""
    results: list[CaseResult] = []
    while True:
        child, is_new = _take(job)
        kind = title = ""
        try:
            child.send((point, share, results))
            patience_s = _LOADING_S if is_new else job.timeout_s
            while kind not in ("end", "error"):
                kind, body = child.receive(patience_s)
                patience_s = job.timeout_s
                if kind == "stage" and (is_new or body != "planning"):
                    patience_s = max(patience_s, _LOADING_S if "loop" in body else _OPENING_S)
                title = body if kind == "begins" else title if kind == "error" else ""
                results += [body] if kind == "result" else []
        except _Lost as lost:
            _give_back(child, is_sound=False)
            if not (kind or is_new):  # it had left for want of work, or froze while idle
                continue
            body = str(lost)
        else:
            _give_back(child, is_sound=True)
            if kind == "end":
                return results
        results.append(invalid(title or NO_START, body))
        if not title:
            return results


def invalid(title: str, reason: str) -> CaseResult:
    procedure, _, case = title.partition("/")
    return CaseResult(procedure, case, "invalid", reason=reason)


def end_job(name: str) -> None:
    """End a sweep's children, and let its tasks start no others."""
    with _lock:
        _ended.add(name)
        for child in _busy:
            if child.job.name == name:
                child.kill()
        for child in [each for each in _idle if each.job.name == name]:
            _idle.remove(child)
            child.close()


def _take(job: Job) -> tuple[_Child, bool]:
    with _lock:
        if job.name in _ended:
            raise RuntimeError("the sweep has ended")
        if child := next((each for each in _idle if each.job.name == job.name), None):
            _idle.remove(child)
            _busy.add(child)
            return child, False
        if _idle:  # another sweep's: there are never more children than threads
            _idle.pop(0).close()
        _busy.add(child := _Child(job))
        return child, True


def _give_back(child: _Child, is_sound: bool) -> None:
    with _lock:
        _busy.remove(child)
        if is_sound and child.job.name not in _ended:
            _idle.append(child)
        else:
            child.close()
