"""Frames on a Unix socket, as the local bus and the pump trade them with the loop.

A packet is 1 to BATCH records laid out as `frames.FRAME`. ECUs import this, so it needs no numpy;
the bench does too, so it needs no python-can, which is slow to import.
"""

import os
import socket
import struct
from contextlib import suppress

# As in linux/can.h. The socket module has only some of these, and only on Linux.
CAN_EFF_FLAG, CAN_RTR_FLAG, CAN_ERR_FLAG = 0x8000_0000, 0x4000_0000, 0x2000_0000
CAN_EFF_MASK, CAN_SFF_MASK = 0x1FFF_FFFF, 0x7FF
CANFD_BRS, CANFD_FDF = 0x01, 0x04

RECORD = struct.Struct("=IBBxx64sq")  # can_id, length, flags, data, stamp_ns
BATCH = 64
MAX_BYTES = BATCH * RECORD.size
SEND_BUFFER_BYTES = 1 << 20
MAX_CHANNEL_BYTES = 80

# The hub's first packet to a peer.
WELCOME, FULL = b"+", b"-"

# Classes of error frame, as in linux/can/error.h.
CONTROLLER, PROTOCOL, NO_ACK, BUS_OFF, RESTARTED = 0x04, 0x08, 0x20, 0x40, 0x100
# The pump's reports: it sent, could not send, or had no room for `stamp_ns` frames.
SENT, LOST_OUT, LOST_IN = 0x0400_0000, 0x1000_0000, 0x0800_0000

_CREDENTIALS = struct.Struct("=iII")  # pid, uid, gid


def bus_address(channel: object) -> bytes:
    """A local bus's abstract socket name: no file, so nothing is left behind."""
    # python-can turns "007" into 7 and "true" into True before the plugin sees them.
    text = str(channel).lower()
    with suppress(ValueError):
        text = str(float(text))
    name = text.encode(errors="backslashreplace")
    if len(name) > MAX_CHANNEL_BYTES:
        raise ValueError(f"a channel's name has at most {MAX_CHANNEL_BYTES} bytes")
    return b"\0hilbench/%d/%s" % (os.geteuid(), name)


def is_own(connection: socket.socket) -> bool:
    """Whether this user runs the other end. Abstract sockets have no permissions to say so."""
    raw = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return bool(_CREDENTIALS.unpack(raw)[1] == os.geteuid())
