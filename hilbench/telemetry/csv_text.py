"""Columns of numbers as CSV, several times faster than the `csv` module writes floats."""

from collections.abc import Collection
from typing import TextIO

import msgspec
import numpy as np

_ROWS_AT_ONCE = 1024


def write_rows(file: TextIO, columns: Collection[np.ndarray]) -> None:
    """What is not finite becomes an empty cell."""
    for start in range(0, len(next(iter(columns))), _ROWS_AT_ONCE):
        part = (_decimal(each[start : start + _ROWS_AT_ONCE]) for each in columns)
        text = msgspec.json.encode(list(zip(*part, strict=True))).decode()
        file.write(text[2:-2].replace("],[", "\n").replace("null", "") + "\n")


def _decimal(values: np.ndarray) -> list[float]:
    """A float32 is rounded to the nine digits that tell it from its neighbours."""
    if values.dtype != np.float32:
        return values.tolist()
    wide = values.astype(float)
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(8 - np.floor(np.log10(np.abs(wide))), 0, 60)
        return (np.rint(wide * scale) / scale).tolist()
