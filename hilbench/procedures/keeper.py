"""Records a suite, and keeps what shows a case that did not pass."""

import re
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from hilbench.bench.bench import Bench
from hilbench.errors import HilbenchError
from hilbench.verdicts import CaseResult


class Keeper:
    """In lockstep each case begins with a restart, and gets a file. In real time each begins where
    the last one ended, so one file holds them all. Trouble with a file changes no verdict.
    """

    def __init__(self, bench: Bench, parent: Path, notes: list[str]) -> None:
        self._bench, self._parent, self._notes = bench, parent, notes
        self._made_parent = not parent.exists()
        self._folder: Path | None = None
        self._path: Path | None = None  # being written
        self._kept: set[Path] = set()

    def __enter__(self) -> Self:
        try:
            self._parent.mkdir(parents=True, exist_ok=True)
            stamp = time.strftime("%Y%m%d-%H%M%S-")
            self._folder = Path(tempfile.mkdtemp(prefix=stamp, dir=self._parent))
        except OSError as error:
            self._notes.append(f"No recordings are kept: {self._parent}: {error.strerror}.")
        if not self._bench.lockstep:
            self._begin("session", self._bench.record)
        return self

    def __exit__(self, *_: object) -> None:
        self._end()
        if self._folder:
            with suppress(OSError):  # unless they hold something
                self._folder.rmdir()
                if self._made_parent:
                    self._parent.rmdir()
            if self._folder.exists():
                self._notes.append(f"Recordings of what did not pass: {self._folder}")

    def around(self, title: str, attempt: Callable[[], CaseResult], is_last: bool) -> CaseResult:
        """An invalid attempt is kept only if no other follows it."""
        session = self._bench.session
        if self._bench.lockstep:
            name = re.sub(r"[^\w.+-]", "_", title, flags=re.ASCII)[:150]
            self._begin(f"{len(self._kept) + 1}-{name}", session.record)
        began_s = session.recorder.elapsed_s if session.recorder else 0.0
        result = attempt()
        is_final = result.verdict == "fail" or is_last or session.failure
        if self._path and result.verdict != "pass" and is_final:
            self._kept.add(self._path)
            result.recording, result.recording_from_s = str(self._path), began_s
        if self._bench.lockstep:
            self._end()
        if result.recording and not Path(result.recording).exists():  # no tick was run
            result.recording = None
        return result

    def _begin(self, name: str, record: Callable[[Path, bool], None]) -> None:
        if self._folder:
            try:
                record(path := self._folder / f"{name}.mcap", False)
                self._path = path
            except HilbenchError as error:
                self._notes.append(f"Not recorded: {error}.")

    def _end(self) -> None:
        path, self._path = self._path, None
        try:
            self._bench.stop_recording()
        except HilbenchError as error:
            if path in self._kept:
                self._notes.append(f"Not whole: {error}.")
        if path and path not in self._kept:
            path.unlink(missing_ok=True)
