"""Bits into and out of a payload. A bit pattern travels as an int64, whatever it stands for."""

from typing import Any

import numpy as np

from hilbench.native import Record, inner

Pattern = Any  # int64


@inner
def put(data: np.ndarray, bits: Record, pattern: Pattern) -> None:
    at, place, left = np.int64(bits.byte), np.int64(bits.place), np.int64(bits.width)
    while left > 0:
        count = 8 - place if left > 8 - place else left
        mask = ((1 << count) - 1) << place
        data[at] = (data[at] & ~mask) | ((pattern << place) & mask)
        pattern >>= count
        left -= count
        at += bits.step
        place = np.int64(0)


@inner
def get(data: np.ndarray, bits: Record) -> Pattern:
    at, place = np.int64(bits.byte), np.int64(bits.place)
    done, pattern = np.int64(0), np.int64(0)
    while done < bits.width:
        pattern |= (np.int64(data[at]) >> place) << done
        done += 8 - place
        at += bits.step
        place = np.int64(0)
    return pattern if bits.width == 64 else pattern & ((1 << bits.width) - 1)


@inner
def put_split(data: np.ndarray, split: Record, pattern: Pattern) -> None:
    put(data, split.low, pattern)
    put(data, split.high, pattern >> split.low.width)


@inner
def get_split(data: np.ndarray, split: Record) -> Pattern:
    return get(data, split.low) | get(data, split.high) << split.low.width
