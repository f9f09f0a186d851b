"""One frame's signals for people to read, through the same decoder that the loop uses."""

from typing import NamedTuple

import numpy as np

from hilbench.frames import FRAME
from hilbench.signals import tables
from hilbench.signals.database import Message
from hilbench.signals.receiving import Reading
from hilbench.signals.rows import Rows, to_array


class Value(NamedTuple):
    raw: float  # an exact int, unless the signal is a float
    physical: float
    unit: str


class Readout:
    def __init__(self, message: Message) -> None:
        rows = Rows()
        self._signals = message.usable
        self._span = np.array([Reading(rows, message).fields], tables.SPAN)[0]
        self._fields = to_array(rows.fields, tables.FIELD)
        self._ranges = to_array(rows.ranges, tables.RANGE)

    def read(self, data: bytes) -> dict[str, Value]:
        """The signals that the payload holds in full, on the page that it selects."""
        from hilbench.signals.decoder import read_fields

        frame = np.zeros(1, FRAME)[0]
        frame["data"] = list(bytes(data[:64]).ljust(64, b"\0"))
        read_fields(self._fields, self._ranges, self._span, frame)
        values: dict[str, Value] = {}
        for signal, field in zip(self._signals, self._fields, strict=True):
            selected = not signal.selector or signal.selector in values
            if field["present"] and selected and signal.last_byte < len(data):
                raw: float = int(field["pattern"]) % 2**64
                if signal.is_float or signal.signed:
                    raw = field["raw" if signal.is_float else "pattern"].item()
                unscaled = (signal.factor, signal.offset) == (1, 0)
                physical = raw if unscaled else float(field["physical"])
                values[signal.name] = Value(raw, physical, signal.unit)
        return values
