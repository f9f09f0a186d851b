"""The system calls that the loop makes on descriptors, for 64-bit Linux."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

NO_WAIT = 0x40 | 0x4000  # MSG_DONTWAIT | MSG_NOSIGNAL
TRUNCATED = 0x20  # MSG_TRUNC
READABLE, WRITABLE = 1, 4  # POLLIN, POLLOUT

_WORD, _INT = types.int64, types.int32
read = types.ExternalFunction("read", _WORD(_INT, _WORD, _WORD))
write = types.ExternalFunction("write", _WORD(_INT, _WORD, _WORD))
send = types.ExternalFunction("send", _WORD(_INT, _WORD, _WORD, _INT))
recvmmsg = types.ExternalFunction("recvmmsg", _INT(_INT, _WORD, _INT, _INT, _WORD))
sendmmsg = types.ExternalFunction("sendmmsg", _INT(_INT, _WORD, _INT, _INT))
poll = types.ExternalFunction("poll", _INT(_WORD, _WORD, _INT))


@intrinsic
def last_error(_typing: Any) -> Any:
    """last_error(): errno."""

    def generate(_context: Any, builder: Any, _signature: Any, _args: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32).as_pointer(), [])
        locate = cgutils.get_or_insert_function(builder.module, kind, "__errno_location")
        return builder.sext(builder.load(builder.call(locate, [])), ir.IntType(64))

    return _WORD(), generate


@intrinsic
def start_of(_typing: Any, array: Any) -> Any:
    """start_of(array): where an array's first item is."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.ptrtoint(data, ir.IntType(64))

    return _WORD(array), generate
