"""Reads columns of numbers against time from a CSV file, as spreadsheets and loggers save it."""

import csv
import itertools
import math
import re
from array import array
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from hilbench.errors import InputError, located

TIME = "t_s"
MAX_ROWS = 5_000_000
MAX_LINE = 1 << 20  # characters
MAX_TITLE_LINES = 200

_SEPARATORS = ",;\t| "
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")  # 1,250: a thousand and more, or one and a bit
_THOUSANDS = re.compile(
    r"[-+]?\d{1,3}([,.\s'])\d{3}(?:\1\d{3})*(?!\1)[,.]\d+"
)  # 1,250.5 or 1.250,5


@dataclass(frozen=True)
class Columns:
    values: dict[str, np.ndarray]  # by lower-case name; always has TIME
    rows: np.ndarray  # each value's row in the file, from 1
    ignored: list[str]  # the other columns, as the file names them

    @property
    def times(self) -> np.ndarray:
        return self.values[TIME]


def read_columns(path: Path, wanted: Collection[str], first_only: Collection[str] = ()) -> Columns:
    """Time and whichever `wanted` columns exist. Of `first_only`, the first value alone is read.

    Every value is finite, and time never runs backwards.
    """
    with located(path):
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                return _read(_lines(file), {TIME, *wanted}, first_only)
        except OSError as error:
            raise InputError(error.strerror) from None
        except UnicodeDecodeError:
            raise InputError("not UTF-8 text; save it as CSV UTF-8") from None


def _lines(file: TextIO) -> Iterator[str]:
    for number in itertools.count(1):
        line = file.readline(MAX_LINE + 1)
        if len(line) > MAX_LINE or number > MAX_ROWS:
            raise InputError(f"row {number}: past the limits of {MAX_ROWS:,} rows of 1 MB each")
        if not line:
            return
        yield line


def _read(lines: Iterator[str], wanted: set[str], first_only: Collection[str]) -> Columns:
    header_row, separator, header = _header(lines)
    names = [_name(cell) for cell in header]
    reading = {name: at for at, name in enumerate(names) if name in wanted or name in first_only}
    if twice := [name for name in reading if names.count(name) > 1]:
        raise InputError(f"row {header_row}: the column {twice[0]} stands twice; keep one")
    ignored = [cell.strip() for cell in header if cell.strip() and _name(cell) not in reading]

    values, rows, numbers = {name: array("d") for name in reading}, array("q"), _Numbers()
    for row, cells in _rows(lines, separator, header_row):
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"row {row}: {len(cells)} cells under a header of {len(header)}; "
                "with decimal commas, separate the columns with semicolons"
            )
        if not rows and [_name(cell) for cell in cells[reading[TIME] :][:1]] == ["s"]:
            continue  # a row of units
        for name, at in reading.items():
            values[name].append(numbers.parse(cells[at] if at < len(cells) else "", row, name))
        if not rows:
            reading = {name: at for name, at in reading.items() if name in wanted}
        rows.append(row)
    if not rows:
        raise InputError(f"no rows of values under the header in row {header_row}")
    numbers.check_marks()

    columns = Columns({name: np.array(v) for name, v in values.items()}, np.array(rows), ignored)
    for before in np.flatnonzero(np.diff(columns.times) < 0)[:1]:
        raise InputError(
            f"row {rows[before + 1]}: {TIME} = {columns.times[before + 1]:.15g}: time runs "
            f"backwards from {columns.times[before]:.15g}; sort the rows by time"
        )
    return columns


def _name(cell: str) -> str:
    """Delta [rad] and delta-rad are both delta_rad."""
    return re.sub(r"[\s#()\[\]_-]+", "_", cell).strip("_").casefold()


def _header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """The first row with a cell named t_s, and the separator that shows it. Above it are titles."""
    for row, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES), 1):
        if TIME not in _name(line):
            continue
        for separator in _SEPARATORS:
            if separator == " " and (line.startswith("#") or re.search(r"[,;\t|]", line)):
                continue
            try:
                cells = next(_split(iter([line]), separator))
            except csv.Error:
                continue  # its quotes do not fit this separator
            named = [_name(cell) for cell in cells]
            is_prose = separator == " " and named[:1] != [TIME]
            if TIME in named and not is_prose:
                return row, separator, cells
    raise InputError(f"no header with the column {TIME}, the time in seconds")


def _split(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    """Rows of cells. An open quote would swallow the rows after it, so it is an error."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _rows(lines: Iterator[str], separator: str, row: int) -> Iterator[tuple[int, list[str]]]:
    """Rows that hold something, numbered as a spreadsheet does."""
    try:
        for cells in _split(lines, separator):
            row += 1
            is_comment = len(cells) == 1 and cells[0].startswith("# ")
            if any(cell.strip() for cell in cells) and not is_comment:
                yield row, cells
    except csv.Error as error:
        raise InputError(f"row {row + 1}: {error}; check its quotes") from None


class _Numbers:
    """Parses cells with either decimal mark, and refuses a file in which a mark could mean both."""

    def __init__(self) -> None:
        self.point = self.comma = ""  # the first cell with each
        self.comma_is_decimal = False

    def parse(self, cell: str, row: int, name: str) -> float:
        text = cell.strip()
        if not text:
            raise InputError(f"row {row}: {name} is empty; fill it in or delete the row")
        plain = text.replace("\N{MINUS SIGN}", "-")
        if grouped := _THOUSANDS.fullmatch(plain):
            plain = plain.replace(grouped[1], "")
        if "," in plain:
            self.comma = self.comma or f"row {row}: {name} = {text!r}"
            self.comma_is_decimal |= not _GROUPED.fullmatch(plain)
        if "." in plain:
            self.point = self.point or f"row {row} has {text!r}"
        plain = plain.replace(",", ".")
        try:
            value = float(plain[:-1] + "e-2" if plain.endswith("%") else plain)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"row {row}: {name} = {text[:40]!r}: must be a finite number")
        return value

    def check_marks(self) -> None:
        if self.comma and (self.point or not self.comma_is_decimal):
            cause = f", as {self.point}" if self.point else ""
            raise InputError(
                f"{self.comma}: the comma could mark decimals or thousands{cause}; "
                "write decimal points and no thousands separators"
            )
