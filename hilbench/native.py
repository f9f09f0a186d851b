"""How functions are compiled and cached, and the atomics that threads share memory through."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

Record = Any  # one element of a structured array: compiled code gets it as a single pointer

# A cast. On a literal, it keeps numba from compiling the callee once more for that value.
i64: Any = np.int64

_PACKAGE = Path(__file__).resolve().parent
_SELF_CONTAINED = ("plant", "signals", "links")  # they import nothing but the top-level modules
_KEEP_UNUSED_S = 14 * 86400

# Without its runtime (_nrt) numba can neither allocate nor count references.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _symbol_part(record: Any) -> tuple[str, tuple[int]]:
    """How a record type is spelled in a compiled function's symbol: by its layout.

    Numba spells it by its serial number in the process. Code that two processes cached for two
    layouts then shares one symbol, and a third process runs the wrong one on its memory.
    """
    return "Record", (int(hashlib.sha256(record.name.encode()).hexdigest()[:15], 16),)


types.Record.mangling_args = property(_symbol_part)


@cache
def cache_folder(package: str) -> Path:
    """A folder named after every source that the package's compiled code can contain.

    Numba's own check looks at one file only, so it would keep a caller whose callee changed.
    """
    folders = [package] if package in _SELF_CONTAINED else [*_SELF_CONTAINED, "world", "loop"]
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for folder in (".", *folders):
        for source in sorted((_PACKAGE / folder).glob("*.py" if folder == "." else "**/*.py")):
            digest.update(source.read_bytes())
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    root = Path(home or Path.home() / ".cache") / "hilbench" / "compiled"
    folder_path = root / f"{package}-{digest.hexdigest()[:20]}"
    try:
        folder_path.mkdir(parents=True, exist_ok=True)
        folder_path.touch()
        for other in root.iterdir():
            if time.time() - other.stat().st_mtime > _KEEP_UNUSED_S:
                shutil.rmtree(other, ignore_errors=True)
    except OSError:
        pass  # `compiled` finds the folder unwritable and does without a cache
    return folder_path


def compiler[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]:
    """`compiled`, with further numba options."""

    def decorate(function: F) -> F:
        folder = cache_folder(function.__module__.split(".")[1])
        usable = os.access(folder, os.W_OK)
        # Numba picks a function's cache folder as it decorates it.
        before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            return numba.njit(function, **{"cache": usable, **_OPTIONS, **options})
        finally:
            numba.config.CACHE_DIR = before

    return decorate


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls too: cached, free of the GIL, unable to allocate."""
    return compiler()(function)


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only compiled code may call. It compiles faster."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def new_record(dtype: np.dtype[Any]) -> Record:
    """A zeroed record. Python reads it as `record["name"]`, compiled code as `record.name`."""
    return np.zeros(1, dtype)[0]


def _field_pointer(context: Any, builder: Any, record: Any, name: Any, pointer: Any) -> Any:
    offset = context.get_constant(types.intp, record.offset(name.literal_value))
    start = builder.bitcast(pointer, context.get_value_type(types.voidptr))
    return builder.bitcast(
        builder.gep(start, [offset]), context.get_value_type(types.CPointer(types.int64))
    )


@intrinsic(prefer_literal=True)
def load(_typing: Any, record: Any, name: Any) -> Any:
    """load(record, "field"): read an int64 that another thread writes (acquire)."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        pointer = _field_pointer(context, builder, record, name, args[0])
        return builder.load_atomic(pointer, "acquire", 8)

    return types.int64(record, name), generate


@intrinsic(prefer_literal=True)
def store(_typing: Any, record: Any, name: Any, _value: Any) -> Any:
    """store(record, "field", value): write an int64 after all earlier writes (release)."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        pointer = _field_pointer(context, builder, record, name, args[0])
        builder.store_atomic(args[2], pointer, "release", 8)
        return context.get_dummy_value()

    return types.void(record, name, types.int64), generate


@intrinsic
def address(_typing: Any, record: Any) -> Any:
    """address(record): where a record is, for libc."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ptrtoint(args[0], context.get_value_type(types.intp))

    return types.intp(record), generate


@intrinsic
def cells(_typing: Any, record: Any) -> Any:
    """cells(record): a record of nothing but float64, as a flat array over the same memory."""
    kind = types.Array(types.float64, 1, "C")

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        size, item = (context.get_constant(types.intp, n) for n in (record.size // 8, 8))
        data = builder.bitcast(args[0], array.data.type)
        context.populate_array(
            array, data=data, shape=[size], strides=[item], itemsize=item, meminfo=None
        )
        return array._getvalue()

    return kind(record), generate


def flat(record: Record) -> np.ndarray:
    """`cells`, for Python."""
    return record.getfield(np.dtype((np.float64, (record.itemsize // 8,))))
