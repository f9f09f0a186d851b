"""The codec's tables while they are being filled."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hilbench.signals import tables
from hilbench.signals.database import Signal

Row = dict[str, Any]  # fields left out are zero
Span = tuple[int, int]
Clause = Sequence[tuple[int, float, float]]  # any of: field, lowest and highest raw value


def bits_of(signal: Signal) -> tuple[int, int, int, int]:
    return (*signal.lowest_bit, 1 if signal.little_endian else -1, signal.width)


def as_int64(pattern: int) -> int:
    return pattern - (1 << 64) if pattern >> 63 == 1 else pattern


def to_array(rows: list[Row], dtype: np.dtype[Any]) -> np.ndarray:
    array = np.zeros(len(rows), dtype)
    for name in dtype.names or ():
        given = [at for at, row in enumerate(rows) if name in row]
        column = [rows[at][name] for at in given]
        if column and isinstance(column[0], dict):
            array[name][given] = to_array(column, dtype[name])
        elif column:
            array[name][given] = np.array(column, dtype[name].base)
    return array


class Rows:
    def __init__(self) -> None:
        self.sent: list[Row] = []
        self.received: list[Row] = []
        self.pages: list[Row] = []
        self.outputs: list[Row] = []
        self.fields: list[Row] = []
        self.rules: list[Row] = []
        self.ranges: list[Row] = []
        self.echoed = 0
        self._byte_tables: dict[tuple[int, ...], int] = {}

    @staticmethod
    def extend(table: list[Row], rows: Iterable[Row]) -> Span:
        first = len(table)
        table.extend(rows)
        return first, len(table)

    def condition(self, clauses: Iterable[Clause]) -> Span:
        return self.extend(
            self.ranges,
            (
                {"field": field, "low": low, "high": high, "ends_clause": at == len(clause)}
                for clause in clauses
                for at, (field, low, high) in enumerate(clause, 1)
            ),
        )

    def byte_table(self, table: tuple[int, ...]) -> int:
        return self._byte_tables.setdefault(table, len(self._byte_tables))

    def codec(self) -> tables.Codec:
        return tables.Codec(
            sent=to_array(self.sent, tables.SENT),
            received=to_array(self.received, tables.RECEIVED),
            latest=np.full(len(self.fields), np.nan),
            pages=to_array(self.pages, tables.PAGE),
            outputs=to_array(self.outputs, tables.OUTPUT),
            fields=to_array(self.fields, tables.FIELD),
            rules=to_array(self.rules, tables.RULE),
            ranges=to_array(self.ranges, tables.RANGE),
            byte_tables=np.array(list(self._byte_tables), np.int64).reshape(-1, 256).copy(),
            stamps=np.full((self.echoed, tables.ECHO_SLOTS), -1, np.int64),
        )
