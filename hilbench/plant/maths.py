"""Arithmetic for the step, built from the few operations that `lanes` can compile."""

import math
from collections.abc import Sequence

import numpy as np

from hilbench.plant.layout import Lanes

FLUSH = 1e-60  # smaller states become 0: a subnormal would slow a parked car's step severalfold

_PI_HEAD = 3.141592651605606  # 30 bits, so that its product with a count of half turns is exact
_PI_TAIL = 1.984187159361081e-09
_SINE = [(-1) ** n / math.factorial(2 * n + 1) for n in range(11)]
_COSINE = [(-1) ** n / math.factorial(2 * n) for n in range(11)]
_EXPM1 = [1 / math.factorial(n) for n in range(1, 12)]


def total(rows: Lanes) -> Lanes:
    """The sum over contacts. Left meets right first, so a mirrored run is exactly mirrored."""
    while len(rows) > 1:
        rows = rows[::2] + rows[1::2]
    return rows


def clip(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return np.minimum(np.maximum(value, low), high)


def flushed(value: Lanes) -> Lanes:
    return np.where(abs(value) < FLUSH, 0.0, value)


def norm(x: Lanes, y: Lanes) -> Lanes:
    return np.sqrt(x * x + y * y)


def polynomial(terms: Sequence[Lanes], x: Lanes) -> Lanes:
    """terms[0] + terms[1] x + ..., by Estrin's scheme, whose products do not wait in a chain."""
    pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
    terms = [*pairs, *terms[2 * len(pairs) :]]
    return terms[0] if len(terms) == 1 else polynomial(terms, x * x)


def cos_sin(angle: Lanes) -> tuple[Lanes, Lanes]:
    """To within 1e-15. The C library's would take one lane at a time."""
    half_turns = np.rint(angle * (1 / math.pi))
    rest = angle - half_turns * _PI_HEAD - half_turns * _PI_TAIL
    sign = 1.0 - 2.0 * abs(half_turns - 2.0 * np.rint(0.5 * half_turns))
    square = np.maximum(rest * rest, 1e-30)  # or its eighth power could be subnormal
    return sign * polynomial(_COSINE, square), sign * rest * polynomial(_SINE, square)


def decay(x: Lanes) -> Lanes:
    """exp(-x) for x >= 0, to within 1e-15: the series for x / 256, squared eight times."""
    small = np.minimum(x, 40.0) * (-1 / 256)
    less_one = small * polynomial(_EXPM1, small)
    for _ in range(8):
        less_one = less_one * (2.0 + less_one)
    return np.where(x < 36.0, 1.0 + less_one, 0.0)
