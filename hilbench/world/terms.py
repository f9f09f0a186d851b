"""The terms of an action's condition and formulas, and their values."""

import math

import numpy as np

from hilbench.native import Record, inner

LESS, AT_MOST, MORE, AT_LEAST, EQUAL, UNEQUAL, STARTED, FINISHED, HOLDS = range(9)
# These carry a sum on to the next term. SQUARE ends an argument of hypot, and ROOT the last one.
ADD, SQUARE, ROOT = -1, -2, -3

TERM = np.dtype(
    [
        ("source", "i4"),  # a cell, or from STARTED on an action
        ("test", "i2"),
        ("ends_group", "i2"),  # terms of a group must all hold; any group fires the action
        ("threshold", "f8"),  # from STARTED on, 1 negates the test
        ("weight", "f8"),
        ("constant", "f8"),
    ],
    align=True,
)


@inner
def evaluate(action: Record, index: int, cells: np.ndarray) -> tuple[float, int]:
    """The value of the formula that begins at this term, and the index of its last term."""
    total = squares = 0.0
    while True:
        term = action.terms[index]
        total += term.weight * cells[term.source] + term.constant
        if term.test > ADD:
            return total, index
        if term.test != ADD:
            squares += total * total
            total = math.sqrt(squares) if term.test == ROOT else 0.0
        index += 1
