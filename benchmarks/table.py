"""One measured figure, and the Markdown table that docs/performance.md holds."""

from collections.abc import Callable, Iterable
from typing import NamedTuple


class Row(NamedTuple):
    what: str
    value: float
    unit: str
    target: str = ""
    met: bool | None = None


def markdown(rows: Iterable[Row]) -> str:
    lines = ["| What | Measured | Target | |", "|---|---|---|---|"]
    for row in rows:
        value = f"{row.value:,.0f}" if abs(row.value) >= 100 else f"{row.value:.3g}"
        outcome = "" if row.met is None else "met" if row.met else "**missed**"
        lines.append(f"| {row.what} | {value} {row.unit} | {row.target} | {outcome} |")
    return "\n".join(lines)


def main(measure: Callable[[], list[Row]]) -> None:
    print(markdown(measure()))
