"""Names a service's recordings. Each time the bench is opened it needs a new file."""

import itertools
import time
from contextlib import suppress
from pathlib import Path

from hilbench.bench.bench import Bench


class Recordings:
    def __init__(self, path: Path, overwrite: bool = False) -> None:
        self._path, self._overwrite, self._is_first = path, overwrite, True

    def begin(self, bench: Bench) -> None:
        is_first, self._is_first = self._is_first, False
        if not self._path.suffix:
            with suppress(OSError):  # then opening the file says what is wrong
                self._path.mkdir()
        if self._path.is_dir():
            bench.record(_free(self._path / time.strftime("%Y-%m-%d_%H-%M-%S.mcap")))
        elif is_first:
            bench.record(self._path, self._overwrite)
        else:
            bench.record(_free(self._path))


def _free(path: Path) -> Path:
    """The first of run.mcap, run-2.mcap, run-3.mcap... that does not exist."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not name.exists())
