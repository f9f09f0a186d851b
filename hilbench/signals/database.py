"""Messages and signals as the bench knows them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hilbench.errors import InputError, suggest
from hilbench.frames import EXTENDED, ID_MASK

FRAME_LENGTHS = (*range(9), 12, 16, 20, 24, 32, 48, 64)


@dataclass
class Signal:
    name: str
    start: int  # as the DBC has it: the lowest bit if little-endian, else the highest
    width: int
    little_endian: bool = True
    signed: bool = False
    is_float: bool = False
    factor: float = 1.0
    offset: float = 0.0
    declared: tuple[float, float] = (0.0, 0.0)  # often wrong, so never enforced
    unit: str = ""
    names: dict[int, str] = field(default_factory=dict)  # the value table
    start_value: float = 0  # raw
    selector: str = ""  # the multiplexer that it depends on
    selected_by: tuple[tuple[int, int], ...] = ()  # spans of that multiplexer's raw value
    receivers: tuple[str, ...] = ()
    comment: str = ""
    fault: str = ""  # why it cannot be used
    overlaps: str = ""  # a signal that shares bits with it

    @property
    def lowest_bit(self) -> tuple[int, int]:
        """The byte of its least significant bit, and the place in that byte."""
        if self.little_endian:
            return divmod(self.start, 8)
        byte, place = divmod((self.start ^ 7) + self.width - 1, 8)
        return byte, 7 - place

    @property
    def last_byte(self) -> int:
        return (self.start + self.width - 1) // 8 if self.little_endian else self.lowest_bit[0]

    def placed(self, bits: int) -> int:
        """Those bits in their place, in a payload read as one little-endian number."""
        byte, place = self.lowest_bit
        bits = (bits & (1 << self.width) - 1) << place
        if self.little_endian:
            return bits << 8 * byte
        return int.from_bytes(bits.to_bytes(byte + 1, "big"), "little")

    @property
    def page(self) -> dict[str, float]:
        """Its multiplexer's value, if just one selects it."""
        values = {value for span in self.selected_by for value in span}
        return {self.selector: values.pop()} if len(values) == 1 else {}

    def means_zero(self, raw: float) -> bool:
        return abs(raw + self.offset / self.factor) < 0.5

    def name_of(self, raw: float) -> str | None:
        return self.names.get(int(raw)) if float(raw).is_integer() else None

    @cached_property
    def mask(self) -> int:
        return self.placed(-1)

    @property
    def raw_limits(self) -> tuple[float, float]:
        if self.is_float:
            top = 3.4028234663852886e38 if self.width == 32 else math.nextafter(math.inf, 0)
            return -top, top
        low = -(1 << self.width - 1) if self.signed else 0
        return low, low + (1 << self.width) - 1

    @property
    def limits(self) -> tuple[float, float]:
        low, high = sorted(raw * self.factor + self.offset for raw in self.raw_limits)
        return low, high


@dataclass
class Message:
    name: str
    can_id: int  # with frames.EXTENDED
    length: int
    signals: list[Signal]  # a multiplexer comes before what it selects
    senders: tuple[str, ...] = ()
    period_ms: float = 0.0
    on_event: bool = False  # the DBC says that it is not cyclic
    fd: bool = False
    bit_rate_switch: bool = True
    comment: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    fault: str = ""

    @cached_property
    def by_name(self) -> dict[str, Signal]:
        return {signal.name: signal for signal in self.signals}

    @property
    def usable(self) -> list[Signal]:
        return [signal for signal in self.signals if not signal.fault]

    @property
    def frame_length(self) -> int:
        """CAN FD has only some lengths, so a frame may be longer than its message."""
        return next(length for length in FRAME_LENGTHS if length >= min(self.length, 64))

    def signal(self, name: str) -> Signal:
        if name not in self.by_name:
            raise InputError(f"no such signal in {self.name}; {suggest(name, self.by_name)}")
        if fault := self.by_name[name].fault:
            raise InputError(f"{name} {fault}; correct the DBC")
        return self.by_name[name]

    def selectors(self, signal: Signal) -> dict[str, tuple[tuple[int, int], ...]]:
        """Every multiplexer above a signal, with the values that let it through."""
        found = {}
        while signal.selector and signal.selector not in found:
            found[signal.selector] = signal.selected_by
            signal = self.by_name.get(signal.selector, signal)
        return found

    def beside(self, pages: dict[str, float]) -> list[Signal]:
        """The usable signals that those multiplexer values do not plainly rule out."""
        return [
            signal
            for selector, by_page in self._by_page.items()
            for page in ((pages[selector], None) if selector in pages else by_page)
            for signal in by_page.get(page, ())
        ]

    @cached_property
    def _by_page(self) -> dict[str, dict[float | None, list[Signal]]]:
        found: dict[str, dict[float | None, list[Signal]]] = {}
        for signal in self.usable:
            page = signal.page.get(signal.selector)
            found.setdefault(signal.selector, {}).setdefault(page, []).append(signal)
        return found

    def is_selector(self, signal: Signal) -> bool:
        return signal.name in self._by_page

    def collide(self, one: Signal, other: Signal) -> bool:
        """Whether two signals can claim the same bit of the same frame."""
        return bool(one.mask & other.mask) and self.meet(one, other)

    def meet(self, one: Signal, other: Signal) -> bool:
        """Whether some frame holds both signals."""
        mine, theirs = self.selectors(one), self.selectors(other)
        return all(
            any(a <= d and c <= b for a, b in mine[name] for c, d in theirs[name])
            for name in mine.keys() & theirs.keys()
        )


@dataclass
class Database:
    path: Path
    messages: list[Message]
    nodes: list[str]
    skipped: list[str]  # faulty comments, attributes and value tables

    @cached_property
    def by_name(self) -> dict[str, Message]:
        return {message.name: message for message in self.messages}

    @cached_property
    def by_id(self) -> dict[int, Message]:
        return {message.can_id: message for message in reversed(self.messages)}


def id_text(can_id: int) -> str:
    """An id as candump writes it: three digits, or eight if extended."""
    return f"{can_id & ID_MASK:08X}" if can_id & EXTENDED else f"{can_id:03X}"
