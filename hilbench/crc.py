"""CRCs by their catalogue parameters, as the 256-entry tables that compiled code steps through."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple


class Crc(NamedTuple):
    width: int  # in bits, 1 to 32
    polynomial: int
    init: int = 0
    xor_out: int = 0
    reflected: bool = False  # input and output alike

    @property
    def padding(self) -> int:
        """An unreflected register is kept at the top of 32 bits, so one step fits every width."""
        return 0 if self.reflected else 32 - self.width

    @property
    def table(self) -> tuple[int, ...]:
        return _table(self._replace(init=0, xor_out=0))

    def register(self, data: Iterable[int] = ()) -> int:
        """The register after `data`."""
        register, table = self._aligned(self.init), self.table
        for byte in data:
            if self.reflected:
                register = table[(register ^ byte) & 0xFF] ^ (register >> 8)
            else:
                register = table[(register >> 24) ^ byte] ^ ((register & 0xFF_FFFF) << 8)
        return register

    def compute(self, data: Iterable[int]) -> int:
        return (self.register(data) >> self.padding) ^ self.xor_out

    def _aligned(self, value: int) -> int:
        return int(f"{value:0{self.width}b}"[::-1], 2) if self.reflected else value << self.padding


@cache
def _table(crc: Crc) -> tuple[int, ...]:
    polynomial = crc._aligned(crc.polynomial)

    def entry(byte: int) -> int:
        register = byte if crc.reflected else byte << 24
        for _ in range(8):
            if crc.reflected:
                register = (register >> 1) ^ (polynomial if register & 1 else 0)
            else:
                register = (register << 1 & 0xFFFF_FFFF) ^ (polynomial if register >> 31 else 0)
        return register

    return tuple(map(entry, range(256)))
