"""A serial line: pyserial opens it, and the loop then uses its descriptor directly."""

import errno
import os
import re
import select
import socket
import termios
import time
import tty
from contextlib import ExitStack, suppress

import numpy as np
import serial
from serial.tools import list_ports

from hilbench.errors import InputError, RunError
from hilbench.links import records
from hilbench.links.config import PTY, LinkConfig
from hilbench.links.link import WATCH_S, Link
from hilbench.native import Record

_LINE_CHARACTERS = 400
_FRAME_START = re.compile(rb"\x00[^\x00][\xf8-\xff]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class Uart(Link):
    kind = records.SERIAL
    _parts: ExitStack | None = None

    def __init__(self, name: str, config: LinkConfig, index: int, counts: Record) -> None:
        super().__init__(name, config, index, counts)
        self._stream, self.line["serial"] = records.allocate(records.STREAM)
        self._text_taken, self._unfinished, self._printed_at = 0, b"", 0.0

    def connect(self) -> None:
        self._parts = parts = ExitStack()
        fd = self._make_pty(parts) if self.config.channel == PTY else self._open_port(parts)
        os.set_blocking(fd, False)
        for field in ("filled", "binary", "synced", "rest_start", "rest_end"):
            self._stream[field] = 0
        self.attach(fd)

    def disconnect(self) -> None:
        if self._parts:
            self._parts.close()
            self._parts = None

    def notes(self) -> list[tuple[str, str]]:
        count = int(self._stream["text_count"])
        # Half the ring, since the loop may be writing the other half.
        first = max(self._text_taken, count - records.TEXT_BYTES // 2)
        if first > self._text_taken:
            self.note("print", f"({first - self._text_taken} bytes of prints were skipped)")
        self._text_taken = count
        self._print(self._stream["text"].take(np.arange(first, count), mode="wrap").tobytes())
        return super().notes()

    def diagnose(self) -> str | None:
        counts, baud = self.counts, f"{self.config.bitrate} baud"
        if not counts["up"]:
            return super().diagnose()
        if counts["garbled"] > counts["received"]:
            return (
                f"{self.channel} delivers bytes that are not frames, which points to a wrong baud "
                f"rate: check that the ECU runs at {baud} and frames as docs/serial.md says"
            )
        if counts["garbled"]:
            return (
                f"{counts['garbled']} frames on {self.channel} were damaged: check the ground "
                "wire, and that the ECU never prints in the middle of a frame"
            )
        if not counts["received"]:
            return (
                f"no frame has come from {self.channel}: check that the ECU is powered and runs "
                f"at {baud}, and that its TX goes to the adapter's RX"
            )
        if counts["dropped"]:
            return f"{self.channel} cannot carry the schedule at {baud}, or the ECU stopped reading"
        return None

    def _make_pty(self, parts: ExitStack) -> int:
        ours, theirs = os.openpty()
        parts.callback(os.close, ours)
        parts.callback(os.close, theirs)  # held, so that the ECU may come and go
        tty.setraw(theirs)
        self.channel = os.ttyname(theirs)
        return ours

    def _open_port(self, parts: ExitStack) -> int:
        settings = {"baudrate": self.config.bitrate or 115200, "exclusive": True}
        try:
            port = serial.serial_for_url(
                self.channel, do_not_open=True, **settings | self.config.options
            )
            if type(port).fileno is serial.SerialBase.fileno:
                raise ValueError("use a device, a socket:// URL or pty")
            port.open()
        except (ValueError, TypeError) as error:
            raise InputError(f"cannot use {self.channel}: {error}") from None
        except (OSError, termios.error) as error:
            raise RunError(f"cannot open {self.channel}: {_way_out(error)}") from None
        parts.callback(_close, port)
        fd = int(port.fileno())
        try:
            if os.isatty(fd):
                self._prepare_terminal(port)
            else:
                with socket.socket(fileno=os.dup(fd)) as connection:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    # Small, so that a peer that stops reading shows as drops, not as delay.
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 14)
        except (OSError, termios.error) as error:
            raise RunError(f"{self.channel} closed as it was opened: {error}") from None
        return fd

    def _prepare_terminal(self, port: serial.Serial) -> None:
        # With VMIN at 1, an empty port gives EAGAIN, and only an unplugged one gives 0 bytes.
        mode = termios.tcgetattr(port.fileno())
        mode[tty.CC][termios.VMIN] = 1
        termios.tcsetattr(port.fileno(), termios.TCSANOW, mode)
        with suppress(ValueError):  # not every driver has it
            port.set_low_latency_mode(True)
        if _has_modem_lines(port):
            self._wait_for_boot(port.fileno())

    def _wait_for_boot(self, fd: int) -> None:
        """Opening raised DTR, which resets many boards, and their boot loaders must hear nothing.

        The first frame shows that the firmware runs.
        """
        deadline, heard = time.monotonic() + self.config.reset_wait_s, b""
        while time.monotonic() < deadline and not self.stopping.is_set():
            if select.select([fd], [], [], WATCH_S)[0]:
                heard = heard[-records.TEXT_BYTES :] + os.read(fd, 4096)
            if start := _FRAME_START.search(heard):
                heard = heard[: start.start()]
                break
        for line in heard.replace(b"\0", b"").splitlines():
            if _COLOUR.sub("", line.decode(errors="surrogateescape")).expandtabs().isprintable():
                self._print_line(line)

    def _print(self, text: bytes) -> None:
        """Note each whole line. Part of one waits a moment for its end."""
        if text:
            self._printed_at = time.monotonic()
        *lines, rest = (self._unfinished + text).split(b"\n")
        if len(rest) > _LINE_CHARACTERS or time.monotonic() - self._printed_at > 0.5:
            lines, rest = [*lines, rest], b""
        self._unfinished = rest
        for line in lines:
            self._print_line(line)

    def _print_line(self, line: bytes) -> None:
        text = _COLOUR.sub("", line.decode(errors="replace")).strip()[:_LINE_CHARACTERS]
        if text:
            self.note("print", "".join(c if c.isprintable() else " " for c in text))


def _has_modem_lines(port: serial.Serial) -> bool:
    try:
        _ = port.dsr
    except OSError:  # a pseudo-terminal
        return False
    return True


def _close(port: serial.Serial) -> None:
    with suppress(OSError, termios.error):
        port.close()


def _way_out(error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number in (errno.EAGAIN, errno.EBUSY):
        return "another program has it; close that, such as a serial monitor"
    if number == errno.EACCES:
        return "permission denied; run `sudo usermod -aG dialout $USER` and log in again"
    if number == errno.ENOENT:
        ports = ", ".join(sorted(port.device for port in list_ports.comports())) or "none"
        return f"no such port (this machine has {ports}); plug it in, or set `channel`"
    return f"{error}; check `channel`"
