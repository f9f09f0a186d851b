"""The C library's clock and memory calls, by symbol name: that keeps their callers cacheable."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hilbench.native import inner

CLOCK_REALTIME, CLOCK_MONOTONIC = 0, 1
_TIMER_ABSTIME = 1
_I32, _I64 = ir.IntType(32), ir.IntType(64)

memcpy = types.ExternalFunction("memcpy", types.intp(types.intp, types.intp, types.intp))


def _call(builder: Any, name: str, args: list[Any]) -> Any:
    kind = ir.FunctionType(_I32, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


@intrinsic
def clock_ns(_typing: Any, _clock: Any) -> Any:
    """clock_ns(CLOCK_MONOTONIC): clock_gettime, with the timespec on the stack."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        timespec = cgutils.alloca_once(builder, _I64, size=2)
        _call(builder, "clock_gettime", [args[0], timespec])
        seconds, rest = (builder.load(builder.gep(timespec, [_I64(i)])) for i in range(2))
        return builder.add(builder.mul(seconds, _I64(10**9)), rest)

    return types.int64(types.int32), generate


@intrinsic
def sleep_until(_typing: Any, _deadline_ns: Any) -> Any:
    """sleep_until(deadline_ns) on CLOCK_MONOTONIC. A signal can end it early."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        timespec = cgutils.alloca_once(builder, _I64, size=2)
        builder.store(builder.sdiv(args[0], _I64(10**9)), timespec)
        builder.store(builder.srem(args[0], _I64(10**9)), builder.gep(timespec, [_I64(1)]))
        clock, absolute = _I32(CLOCK_MONOTONIC), _I32(_TIMER_ABSTIME)
        return _call(builder, "clock_nanosleep", [clock, absolute, timespec, timespec.type(None)])

    return types.int32(types.int64), generate


@inner
def now_ns() -> int:
    return clock_ns(CLOCK_MONOTONIC)
