"""The `[link]` table, and how much of its wire a schedule uses."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from hilbench.errors import InputError, suggest
from hilbench.frames import BIT_RATE_SWITCH, EXTENDED, FD
from hilbench.settings import Table

LOCAL, SOCKETCAN, UART = "hilbench", "socketcan", "uart"
PTY = "pty"  # as a uart's channel: make a pseudo-terminal for an emulated ECU

Rate = Annotated[int, msgspec.Meta(ge=0, le=100_000_000)]
Scheduled = tuple[int, int, int, int]  # can_id, length, flags, period_ns (0: not cyclic)


class LinkConfig(Table, frozen=True):
    interface: str = LOCAL  # any python-can interface, or "uart"
    channel: str | int = "hilbench"
    bitrate: Rate = 500_000  # the baud rate of a uart; 0, on a virtual bus: no limit
    fd: bool = False
    data_bitrate: Rate = 2_000_000  # of CAN FD frames that switch bit rate
    dbc: str | None = None
    restbus: str | list[str] = []  # noqa: RUF012 - msgspec copies it
    reset_wait_s: Annotated[float, msgspec.Meta(ge=0, le=60)] = 2.0  # for a board to boot (uart)
    options: dict[str, Any] = {}  # noqa: RUF012 - for python-can, or for pyserial

    def bus_arguments(self) -> dict[str, Any]:
        """What `can.Bus` is given."""
        arguments: dict[str, Any] = {"interface": self.interface, "channel": self.channel}
        if self.bitrate:
            arguments["bitrate"] = self.bitrate
        if self.fd:
            arguments |= {"fd": True, "data_bitrate": self.data_bitrate}
        return arguments | self.options


def check_interface(config: LinkConfig) -> None:
    if config.interface == UART:
        _check_serial_options(config.options)
    if config.interface not in (LOCAL, SOCKETCAN, UART):
        from can import VALID_INTERFACES  # slow to import

        if config.interface not in VALID_INTERFACES:
            hint = suggest(config.interface, sorted({*VALID_INTERFACES, LOCAL, UART}))
            raise InputError(f"interface = {config.interface!r}: unknown; {hint}")


def _check_serial_options(options: dict[str, Any]) -> None:
    """pyserial would take these, and the line would then not be the one that the config proves."""
    if options.get("xonxoff"):
        raise InputError("options.xonxoff: would take 0x11 and 0x13 out of frames; use rtscts")
    if options.get("bytesize", 8) != 8:
        raise InputError(f"options.bytesize = {options['bytesize']!r}: frames need 8 bits a byte")
    if "baudrate" in options:
        raise InputError("options.baudrate: write it as the link's bitrate")


def load(config: LinkConfig, sent: Iterable[Scheduled], received: Iterable[Scheduled]) -> float:
    """The share of the wire that these messages use at worst. Above 1 they do not fit.

    CAN is one wire for both directions. A uart has one for each, and the fuller counts.
    """
    if config.bitrate == 0:
        return 0.0
    shares = [
        sum(
            frame_seconds(config, can_id, length, flags) * 1e9 / period_ns
            for can_id, length, flags, period_ns in messages
            if period_ns > 0
        )
        for messages in (sent, received)
    ]
    return max(shares) if config.interface == UART else sum(shares)


def frame_seconds(config: LinkConfig, can_id: int, length: int, flags: int) -> float:
    """How long a frame holds the wire, with the most stuff bits it can have."""
    extended = bool(can_id & EXTENDED)
    if config.interface == UART:
        # Two delimiters, the COBS code, the kind, the id and the CRC.
        return (4 + (4 if extended else 2) + length + 4) * _uart_bits(config) / config.bitrate
    tail = 13  # CRC delimiter, acknowledgement, end of frame and intermission: never stuffed
    if not flags & FD:
        stuffed = (54 if extended else 34) + 8 * length
        return (stuffed + (stuffed - 1) // 4 + tail) / config.bitrate
    head = 36 if extended else 17  # start of frame to BRS
    head_stuff = (head - 1) // 4
    body = 5 + 8 * length  # ESI, DLC and data
    body_stuff = (head + body - 1) // 4 - head_stuff
    checks = 4 + (17 + 6 if length <= 16 else 21 + 7)  # stuff count, CRC and fixed stuff bits
    fast = config.data_bitrate if flags & BIT_RATE_SWITCH else 0
    slow_seconds = (head + head_stuff + tail) / config.bitrate
    return slow_seconds + (body + body_stuff + checks) / (fast or config.bitrate)


def _uart_bits(config: LinkConfig) -> float:
    """Bits on the wire for each byte: start, eight of data, parity and stop."""
    stop = config.options.get("stopbits", 1)
    return 9 + (config.options.get("parity", "N") != "N") + (stop if stop in (1.5, 2) else 1)
