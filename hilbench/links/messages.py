"""python-can's messages, to and from the records of `packets.py`."""

from time import monotonic_ns

from can import CanOperationError, Message

from hilbench.links.packets import (
    CAN_EFF_FLAG,
    CAN_EFF_MASK,
    CAN_ERR_FLAG,
    CAN_RTR_FLAG,
    CAN_SFF_MASK,
    CANFD_BRS,
    CANFD_FDF,
    RECORD,
)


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
