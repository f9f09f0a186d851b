"""A user's own checksum function, compiled when the config is loaded."""

import re
import runpy
from functools import cache
from pathlib import Path
from typing import Any

from hilbench.errors import InputError, suggest
from hilbench.frames import ID_MASK


def compile_checksum(reference: str, folder: Path) -> Any:
    """ "file.py:name" as a C function of (data's address, length, id, counter); -1 if it raises."""
    file, _, name = reference.rpartition(":")
    if not file:
        raise InputError(f'function = {reference!r}: write "file.py:name"')
    path = (folder / file).resolve()
    try:
        return _compile(path, name, path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


@cache  # also keeps the code alive, which the tables know only by its address
def _compile(path: Path, name: str, _source: bytes) -> Any:
    import numba
    import numpy as np
    from numba.extending import is_jitted

    try:
        defined = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise InputError(f"{path}: {type(error).__name__}: {error}") from None
    if not callable(defined.get(name)):
        functions = [key for key, value in defined.items() if callable(value)]
        raise InputError(f"{path}: no function {name}; {suggest(name, functions)}")
    plain = defined[name].py_func if is_jitted(defined[name]) else defined[name]
    word = numba.int64
    try:
        function = numba.njit(word(numba.uint8[::1], word, word), boundscheck=True)(plain)
    except Exception as error:
        lines = re.sub(r"\x1b\[[\d;]*m", "", str(error)).strip().splitlines()
        raise InputError(
            f"{path}: numba cannot compile {name}(data, can_id, counter) -> int: "
            + " ".join(" ".join(lines[:8]).split())
        ) from None

    @numba.njit
    def guarded(data: np.ndarray, can_id: int, counter: int) -> int:
        try:
            return function(data, can_id & ID_MASK, counter) & 0xFFFF_FFFF
        except Exception:
            return -1

    @numba.cfunc(word(numba.types.CPointer(numba.uint8), word, word, word))
    def entry(data: Any, length: int, can_id: int, counter: int) -> int:
        return guarded(numba.carray(data, length), can_id, counter)

    return entry
