"""The compiled codec, as the loop calls it. `mapping.build_mapping` makes its tables."""

from hilbench.signals.decoder import decode, expire, find, is_intact, is_own
from hilbench.signals.encoder import changed, encode, mark_sent
from hilbench.signals.tables import (
    ACCEPTED,
    BAD_CHECKSUM,
    BAD_COUNTER,
    BAD_CRC,
    BAD_LENGTH,
    BAD_VALUE,
    FROZEN_COUNTER,
    Codec,
)

__all__ = [
    "ACCEPTED",
    "BAD_CHECKSUM",
    "BAD_COUNTER",
    "BAD_CRC",
    "BAD_LENGTH",
    "BAD_VALUE",
    "FROZEN_COUNTER",
    "Codec",
    "changed",
    "decode",
    "encode",
    "expire",
    "find",
    "is_intact",
    "is_own",
    "mark_sent",
]
