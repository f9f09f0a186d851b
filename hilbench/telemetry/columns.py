"""Packs a table of numbers into few bytes, without loss. docs/recordings.md gives the layout."""

from typing import Annotated, Literal

import numpy as np
import zstandard
from msgspec import Meta, Struct

ENCODING = "hilbench-columns"
MAX_ROWS, MAX_BYTES = 16384, 64 << 20  # of one message, unpacked


class Field(Struct, frozen=True, omit_defaults=True):
    """`width` columns of one type. Each is stored as its differences, taken `order` times."""

    name: str
    type: Literal["<f8", "<f4", "<i8", "<u8", "<u4", "u1", "i1"]
    order: Annotated[int, Meta(ge=0, le=2)] = 0
    width: Annotated[int, Meta(ge=1, le=4096)] = 1
    names: tuple[str, ...] = ()
    units: tuple[str, ...] = ()


Schema = tuple[Field, ...]
Table = dict[str, np.ndarray]  # by field: one row per entry, and for a wide field several columns


def pack(schema: Schema, table: Table) -> bytes:
    planes = []
    for field in schema:
        size = np.dtype(field.type).itemsize
        columns = table[field.name].reshape(-1, field.width).T
        words = np.array(columns, field.type, order="C").view(f"<i{size}")
        for _ in range(field.order):
            words[:, 1:] = np.diff(words)
        if field.order:  # zigzag: a small negative difference gets leading zeros too
            words = (words << 1) ^ (words >> (8 * size - 1))
        planes.append(words.view("u1").reshape(field.width, -1, size).transpose(2, 0, 1).tobytes())
    return zstandard.compress(b"".join(planes), 1)


def unpack(schema: Schema, packed: bytes, picks: dict[str, list[int]] | None = None) -> Table:
    """`picks` limits a wide field to some of its columns. Raises ValueError for bad bytes."""
    row_bytes = sum(np.dtype(field.type).itemsize * field.width for field in schema)
    try:
        if not 0 < zstandard.frame_content_size(packed) <= min(MAX_ROWS * row_bytes, MAX_BYTES):
            raise ValueError("a block is empty, or over the limit of its size")
        data = np.frombuffer(zstandard.decompress(packed), "u1")
    except zstandard.ZstdError as error:
        raise ValueError(error) from None
    rows, rest = divmod(len(data), row_bytes)
    if rest:
        raise ValueError("a block does not fit its schema")
    table = {}
    for field in schema:
        size = np.dtype(field.type).itemsize
        planes, data = np.split(data, [size * field.width * rows])
        planes = planes.reshape(size, field.width, rows)
        if picks and field.name in picks:
            planes = planes[:, picks[field.name]]
        words = np.stack(list(planes), axis=-1).view(f"<u{size}")[..., 0]
        if field.order:
            words = (words >> 1) ^ -(words & 1)
        for _ in range(field.order):
            np.cumsum(words, axis=1, out=words)
        columns = words.view(field.type)
        table[field.name] = columns.T if field.width > 1 or field.names else columns[0]
    return table
