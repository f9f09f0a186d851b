"""Reads a quantity back out of the signals that a `[send]` table puts it in."""

from typing import NamedTuple

from hilbench.signals.readout import Value


class Carrier(NamedTuple):
    signal: str
    gain: float  # quantity * gain + bias is in the signal's unit
    bias: float
    reserved: set[int]
    plus: str | None
    sign: str | None
    negative: int

    def read(self, values: dict[str, Value]) -> float | None:
        """In SI; None if this frame does not hold it."""
        needed = filter(None, (self.signal, self.plus, self.sign))
        if any(name not in values for name in needed) or values[self.signal].raw in self.reserved:
            return None
        physical = values[self.signal].physical + (values[self.plus].physical if self.plus else 0)
        if self.sign and values[self.sign].raw == self.negative:
            physical = -physical
        return (physical - self.bias) / self.gain
