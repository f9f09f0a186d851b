"""What every kind of link does outside the loop: open, watch, reopen and explain itself."""

import os
import threading
from abc import ABC, abstractmethod
from collections import deque
from typing import ClassVar

from hilbench.errors import HilbenchError
from hilbench.links import records
from hilbench.links.config import LinkConfig
from hilbench.links.packets import BATCH, MAX_BYTES
from hilbench.links.wires import hand_over
from hilbench.native import Record

MAX_NOTES = 1000  # kept for a reader that does not come
WATCH_S = 0.02
_REOPEN_S = 0.2


class Link(ABC):
    """One `[link]`. A subclass opens its descriptor; the loop reads and writes it."""

    kind: ClassVar[int]

    def __init__(self, name: str, config: LinkConfig, index: int, counts: Record) -> None:
        self.name, self.config, self.counts = name, config, counts
        self.channel = str(config.channel)
        self.line, self._line_address = records.allocate(records.LINE)
        self._entries, self.line["queue"] = records.allocate(records.ENTRIES)
        self._buffers, self.line["buffers"] = records.allocate(records.BUFFERS)
        self.line["kind"], self.line["index"] = self.kind, index
        counts["line"] = self._line_address
        self._point_buffers()
        self.stopping = threading.Event()
        self._notes: deque[tuple[str, str]] = deque(maxlen=MAX_NOTES)
        self._keeper = threading.Thread(target=self.keep, name=f"link {name}", daemon=True)
        self._downs_told, self._told_down = 0, False

    @abstractmethod
    def connect(self) -> None:
        """Open the wire and `attach` its descriptor, or raise an error with the way out."""

    @abstractmethod
    def disconnect(self) -> None:
        """Close whatever `connect` opened, even if it failed half way."""

    def open(self) -> None:
        self.connect()
        self.counts["up"] = 1
        self._keeper.start()

    def close(self) -> None:
        self.stopping.set()
        if self._keeper.is_alive():
            self.interrupt()
            self._keeper.join()
        self.line["port_count"] = self.line["open"] = 0  # a late call finds no stale descriptor
        self.disconnect()

    def interrupt(self) -> None:  # noqa: B027 - most keepers need only `stopping`
        """Wake the keeper, which is to stop."""

    def is_back(self) -> bool:
        """Whether reopening is worth a try."""
        return True

    def attach(self, fd: int, number: int = 0) -> None:
        hand_over(self._line_address, number, fd)

    def keep(self) -> None:
        """In a thread of its own: reopen the wire whenever the loop has given it up."""
        while not self.stopping.wait(WATCH_S):
            if self.line["ports"][0]["state"] != records.ENDED:
                continue
            self.disconnect()
            if self.stopping.wait(_REOPEN_S):
                return
            try:
                if self.is_back():
                    self.connect()
            except HilbenchError, OSError:
                self.disconnect()

    def note(self, kind: str, text: str) -> None:
        self._notes.append((kind, text))

    def notes(self) -> list[tuple[str, str]]:
        """What has happened since the last call, as kind and text."""
        up, downs = bool(self.counts["up"]), int(self.counts["downs"])
        if downs > self._downs_told:
            times = downs - self._downs_told
            again = f" ({times} times)" if times > 1 else ""
            kind = "bus_off" if self.line["cause"] < 0 else "link_down"
            self.note(kind, f"{self.channel} {self._why_down()}{again}")
            self._downs_told, self._told_down = downs, True
        elif up and self._told_down:
            self.note("link_up", f"{self.channel} is up again")
            self._told_down = False
        return [self._notes.popleft() for _ in range(len(self._notes))]

    def cause(self) -> str:
        """Why the descriptor ended."""
        error = int(self.line["cause"])
        return os.strerror(error).lower() if error else "closed at the other end"

    def _why_down(self) -> str:
        return "went bus-off" if self.line["cause"] < 0 else f"went down: {self.cause()}"

    def diagnose(self) -> str | None:
        """What is wrong with the wiring, judged by the counts so far."""
        line, counts = self.line, self.counts
        rate = f"{self.config.bitrate} bit/s"
        if not counts["up"] and line["cause"] >= 0:
            return f"{self.channel} {self._why_down()}"
        if line["bus_offs"] or line["bit_errors"] > line["no_acks"]:
            seen = "went bus-off" if line["bus_offs"] else "sees damaged frames"
            return (
                f"{self.channel} {seen}, which points to a wrong bit rate: check that every node "
                f"runs at {rate}, then that CAN-H and CAN-L are not swapped and that each end of "
                "the bus has 120 ohm"
            )
        if line["no_acks"] or (counts["dropped"] and not counts["received"]):
            return (
                f"no node acknowledges the frames on {self.channel}: check that the ECU is "
                f"powered, wired and not listen-only, and that it runs at {rate}"
            )
        if counts["error_frames"]:
            return (
                f"{self.channel} reported {counts['error_frames']} error frames: check that every "
                f"node runs at {rate}, and the wiring and termination"
            )
        if counts["dropped"]:
            return f"{self.channel} cannot carry the schedule: send fewer messages, or less often"
        return None

    def _point_buffers(self) -> None:
        """Aim the message headers of recvmmsg and sendmmsg at their buffers."""
        buffers = self._buffers
        for way, stride in (("in", BATCH), ("out", 1)):
            headers, vectors = buffers[f"headers_{way}"], buffers[f"vectors_{way}"]
            frames = buffers[f"frames_{way}"][::stride]
            for i in range(len(headers)):
                headers[i]["iov"], headers[i]["iov_count"] = vectors[i:].ctypes.data, 1
                vectors[i] = (frames[i:].ctypes.data, MAX_BYTES)
        if self.kind == records.CAN:
            for i, header in enumerate(buffers["headers_in"]):
                header["control"] = buffers["controls"][i:].ctypes.data
                header["control_bytes"] = records.CONTROL.itemsize
