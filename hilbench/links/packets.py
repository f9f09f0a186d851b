"""Frames on a Unix socket, as the local bus and the pump trade them with the loop.

A packet is 1 to BATCH records laid out as `frames.FRAME`. ECUs import this, so it needs no numpy.
"""

import os
import socket
import struct
from time import monotonic_ns

from can import CanOperationError, Message
from can.util import cast_from_string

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
    # python-can turns a channel of "007" into 7 before the plugin sees it.
    name = str(cast_from_string(str(channel))).encode(errors="backslashreplace")
    if len(name) > MAX_CHANNEL_BYTES:
        raise ValueError(f"a channel's name has at most {MAX_CHANNEL_BYTES} bytes")
    return b"\0hilbench/%d/%s" % (os.geteuid(), name)


def is_own(connection: socket.socket) -> bool:
    """Whether this user runs the other end. Abstract sockets have no permissions to say so."""
    raw = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return bool(_CREDENTIALS.unpack(raw)[1] == os.geteuid())


def pack(message: Message) -> bytes:
    can_id, data = message.arbitration_id, message.data
    length, flags = len(data), 0
    if message.is_fd:
        flags = CANFD_FDF | CANFD_BRS if message.bitrate_switch else CANFD_FDF
    if length > (64 if flags else 8):
        raise CanOperationError(f"{length} data bytes: a frame holds 8, or 64 with is_fd=True")
    if message.is_error_frame:
        can_id = can_id & CAN_EFF_MASK | CAN_ERR_FLAG
    elif not 0 <= can_id <= (CAN_EFF_MASK if message.is_extended_id else CAN_SFF_MASK):
        raise CanOperationError(f"id {can_id:#x}: an id has 11 bits, or 29 with is_extended_id")
    elif message.is_extended_id:
        can_id |= CAN_EFF_FLAG
    if message.is_remote_frame:
        can_id, length = can_id | CAN_RTR_FLAG, min(message.dlc, 8)
    return RECORD.pack(can_id, length, flags, data, monotonic_ns())


def unpack(packet: bytes, channel: str | None = None, epoch_s: float = 0.0) -> list[Message]:
    """A packet's messages. Each timestamp is `epoch_s` plus the record's stamp."""
    return [
        Message(  # by position, which takes half the time
            epoch_s + stamp_ns * 1e-9,
            can_id & CAN_EFF_MASK,
            can_id >= CAN_EFF_FLAG,
            can_id & CAN_RTR_FLAG != 0,
            can_id & CAN_ERR_FLAG != 0,
            channel,
            length,
            data[:length],
            flags >= CANFD_FDF,
            True,
            flags & CANFD_BRS != 0,
        )
        for can_id, length, flags, data, stamp_ns in RECORD.iter_unpack(packet)
    ]
