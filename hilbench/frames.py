"""A CAN frame as the compiled code holds it."""

import numpy as np

# Flags in `can_id`, and in `flags`, as in linux/can.h.
EXTENDED, REMOTE, ERROR = 0x8000_0000, 0x4000_0000, 0x2000_0000
ID_MASK = 0x1FFF_FFFF
BIT_RATE_SWITCH, FD = 0x01, 0x04

# The first 72 bytes are a `struct canfd_frame`, with `link` and `port` in its reserved bytes.
FRAME = np.dtype(
    [
        ("can_id", "u4"),
        ("length", "u1"),
        ("flags", "u1"),
        ("link", "u1"),
        ("port", "u1"),  # which descriptor a received frame came from
        ("data", "u1", (64,)),
        ("stamp_ns", "i8"),  # when it was received, on CLOCK_MONOTONIC
    ],
    align=True,
)
