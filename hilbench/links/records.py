"""The memory that the loop's side of the links shares with Python's.

The loop is handed WIRES alone. The rest hangs on addresses, because numba takes longer over every
function whose arguments have long types.
"""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from hilbench.frames import FRAME
from hilbench.links.packets import BATCH

MAX_LINKS = 16
MAX_PORTS = 62  # of one link: each is a bit of an int64
INBOX = 1024
QUEUE = 4096
SLOTS = 16  # packets read by one system call
CHUNK_BYTES = 256
WIRE_FRAME_BYTES = 76  # the longest frame on a serial line
TEXT_BYTES = 1 << 14

# A cast for compiled code. On a literal, it keeps numba from compiling the callee twice.
i64: Any = np.int64

HUB, PUMP, CAN, SERIAL = range(4)  # kinds of link

# A port's life. Python makes it NEW, and FREE once it has closed it; the loop does the rest.
FREE, NEW, OPEN, ENDED = range(4)


def _record(*fields: tuple[Any, ...], numbers: str = "") -> np.dtype[Any]:
    return np.dtype([*((name, "i8") for name in numbers.split()), *fields], align=True)


COUNTS = "up downs sent received dropped overflow error_frames garbled"
LINK = _record(numbers=f"{COUNTS} line")
WIRES = _record(
    ("links", LINK, (MAX_LINKS,)), ("inbox", FRAME, (INBOX,)), numbers="link_count turn polls"
)

PORT = _record(numbers="state fd")
POLL = _record(("fd", "i4"), ("events", "i2"), ("revents", "i2"))
POLLS = _record(("items", POLL, (MAX_LINKS * MAX_PORTS,)))

LINE = _record(
    ("ports", PORT, (MAX_PORTS,)),
    numbers=" ".join(
        (
            "kind index port_count",
            "open talkers stuck",  # sets of ports: in use; that have sent; that refused a frame
            "queued tried",  # entries in the queue, and how many an earlier flush has seen
            "cause",  # of the last time down: an errno, 0 for end of file, -1 for bus-off
            "no_acks bit_errors bus_offs",
            "with_pump",  # frames that it has yet to report as sent or lost
            "kernel_drops",  # SO_RXQ_OVFL as last seen
            "queue buffers serial",  # addresses
        )
    ),
)

# `pending` is the set of ports that have yet to take the frame. `origin` is the port that a
# forwarded frame came from, as a set, and empty for the bench's own.
ENTRY = _record(("frame", FRAME), numbers="expires_ns pending origin")
ENTRIES = _record(("items", ENTRY, (QUEUE,)))

# struct mmsghdr, then the iovec and the control messages of a CAN socket that it points to.
HEADER = _record(numbers="name name_bytes iov iov_count control control_bytes flags length")
VECTOR = _record(numbers="base length")
CONTROL = _record(numbers="stamp_bytes stamp_kind seconds nanoseconds drops_bytes drops_kind drops")
BUFFERS = _record(  # what a usual tick touches comes first, so that it shares a page
    ("picked", "i8", (BATCH,)),  # the entry that each of frames_out came from
    ("headers_in", HEADER, (SLOTS,)),
    ("vectors_in", VECTOR, (SLOTS,)),
    ("frames_out", FRAME, (BATCH,)),
    ("controls", CONTROL, (SLOTS,)),
    ("frames_in", FRAME, (SLOTS * BATCH,)),
    ("headers_out", HEADER, (BATCH,)),
    ("vectors_out", VECTOR, (BATCH,)),
)

STREAM = _record(
    ("bytes_in", "u1", (2048,)),
    ("chunk", "u1", (CHUNK_BYTES,)),  # what has come since the last delimiter
    ("bytes_out", "u1", (BATCH * WIRE_FRAME_BYTES,)),
    ("ends", "i8", (BATCH,)),  # of each frame in bytes_out
    ("text", "u1", (TEXT_BYTES,)),  # a ring of the ECU's prints
    numbers="filled binary synced text_count rest_start rest_end",
)


def _viewer(dtype: np.dtype[Any]) -> Any:
    """An intrinsic that takes an address to the record of `dtype` there."""
    kind = numba.from_dtype(dtype)

    def view(_typing: Any, _address: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(kind))

        return kind(types.int64), generate

    return intrinsic(view)


line_at, entries_at, buffers_at = _viewer(LINE), _viewer(ENTRIES), _viewer(BUFFERS)
stream_at, polls_at = _viewer(STREAM), _viewer(POLLS)


def allocate(dtype: np.dtype[Any]) -> tuple[Any, int]:
    """A zeroed record and its address, which is good for as long as the record is kept."""
    array = np.zeros(1, dtype)
    return array[0], array.ctypes.data
