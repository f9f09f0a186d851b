"""A sweep's rows in brief, and its page of pass/fail maps. The rows are never all in memory."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from html import escape
from itertools import combinations, islice
from pathlib import Path
from typing import Any

from hilbench.views.page import Page, Table

Row = dict[str, Any]

_LISTED, _MAPS = 30, 6
_MOST_VALUES, _BINS, _MOST_NAMES = 24, 12, 200
_MARKS = {"pass": "✓", "fail": "✗", "invalid": "?"}
_STYLE = """<style>
.maps { display: flex; flex-wrap: wrap; gap: 0 3rem; } .map { overflow-x: auto; }
.map table { width: auto; border-collapse: separate; border-spacing: 2px; font-size: 13px; }
.map th, .map td { border: 0; padding: .2rem .4rem; text-align: center; white-space: nowrap; }
.map th { font-weight: 400; } .map th[scope=row] { text-align: right; }
.map th.key { font-weight: 600; color: inherit; } .map td { min-width: 1.6rem; }
.pass { background: #cfe6f5; } .invalid { background: #f7dd8a; } .some { background: #f5c3a0; }
.fail { background: #b84a00; color: #fff; } .legend span { padding: .1rem .5rem; }
details { border-bottom: 1px solid #dde2e8; padding: .25rem 0; overflow-wrap: anywhere; }
pre { white-space: pre-wrap; background: #f3f5f7; padding: .5rem; user-select: all; }
</style>"""
_LEGEND = (
    '<p class="legend"><span class="pass">✓</span> all passed <span class="fail">✗</span> all '
    'failed <span class="some">2/5</span> so many failed <span class="invalid">?</span> some '
    "invalid, none failed. A cell holds every run at its values; an empty one has none.</p>"
)


class _Scale:
    """A column's values along one side of a map. Many numbers fall into even bins."""

    def __init__(self, key: str) -> None:
        self.key, self._values = key, dict[Any, None]()
        self._low, self._high = float("inf"), float("-inf")

    def see(self, value: Any) -> None:
        if not isinstance(value, str):
            self._low, self._high = min(self._low, value), max(self._high, value)
        if len(self._values) <= _MOST_NAMES:
            self._values[value] = None

    @property
    def is_drawn(self) -> bool:
        return 1 < len(self._values) <= _MOST_NAMES or self._is_binned

    @property
    def _is_binned(self) -> bool:
        return self._low < self._high and len(self._values) > _MOST_VALUES

    def place(self, value: Any) -> Any:
        if not self._is_binned:
            return value
        return min(int((value - self._low) / (self._high - self._low) * _BINS), _BINS - 1)

    def labels(self) -> dict[Any, str]:
        if not self._is_binned:
            return {value: _shown(value) for value in sorted(self._values)}
        width = (self._high - self._low) / _BINS
        digits = next(
            (n for n in range(2, 15) if abs(float(f"{self._high:.{n}g}")) < width * 10 ** (n - 1)),
            15,
        )
        edges = (float(f"{self._low + n * width:.{digits}g}") for n in range(_BINS))
        return {n: f"≥{_shown(edge)}" for n, edge in enumerate(edges)}


class Overview:
    def __init__(self, rows: Callable[[], Iterable[Row]], keys: Sequence[str]) -> None:
        self._rows, self.keys, self.counts = rows, list(keys), Counter[str]()
        self._scales, self.sim_s = [_Scale(key) for key in (*keys, "case")], 0.0
        self.not_passed: list[Row] = []
        self.closest: list[Row] = []
        self._last_point = 0
        for row in rows():
            self.counts[row["verdict"]] += 1
            self.sim_s += row["sim_s"]
            self._last_point = max(self._last_point, row["point"])
            for scale in self._scales:
                scale.see(row[scale.key])
            if row["verdict"] != "pass":
                self.not_passed = _keep(self.not_passed, row, _order)
            elif row["margin"] is not None:
                self.closest = _keep(self.closest, row, _closeness)

    @property
    def verdict(self) -> str:
        return next((each for each in ("fail", "invalid", "pass") if self.counts[each]), "invalid")

    @property
    def tally(self) -> str:
        return "{:,} passed, {:,} failed, {:,} invalid".format(
            *map(self.counts.__getitem__, _MARKS)
        )

    def document(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "rows": self.counts.total(),
            "counts": {each: self.counts[each] for each in _MARKS},
            "sim_s": round(self.sim_s, 3),
            "not_passed": self.not_passed,
        }

    def listing(self, rows: list[Row], title: str) -> Table:
        cells = [
            [*(_shown(row[key]) for key in self.keys), row["case"], row["verdict"], row["reason"]]
            for row in rows
        ]
        return Table(title, [*self.keys, "Case", "Verdict", "Why"], cells)

    def maps(self) -> list[str]:
        """One for each pair of keys. The case counts as a key if a point has several."""
        has_cases = self.counts.total() > self._last_point + 1
        scales = [s for s in self._scales if s.is_drawn and (has_cases or s.key != "case")]
        pairs: list[tuple[_Scale, _Scale | None]] = list(islice(combinations(scales, 2), _MAPS))
        pairs = pairs or [((scales or self._scales)[0], None)]
        cells: list[dict[tuple, Counter[str]]] = [defaultdict(Counter) for _ in pairs]
        for row in self._rows():
            for (x, y), counts in zip(pairs, cells, strict=True):
                counts[x.place(row[x.key]), y and y.place(row[y.key])][row["verdict"]] += 1
        return [_map(x, y, counts) for (x, y), counts in zip(pairs, cells, strict=True)]


def write_report(overview: Overview, subject: str, path: Path) -> None:
    page = Page(f"Sweep of {subject}")
    page.markup(_STYLE)
    page.text(
        f"{overview.verdict.upper()}: {overview.tally}; {overview.sim_s:,.0f} s simulated in "
        "lockstep."
    )
    page.markup(f'{_LEGEND}<div class="maps">{"".join(overview.maps())}</div>')
    others = overview.counts.total() - overview.counts["pass"]
    which = f"The first {_LISTED} of the" if others > _LISTED else "The"
    for title, rows in (
        (f"{which} {others:,} that did not pass", overview.not_passed),
        ("Passed with the least margin", overview.closest[:10]),
    ):
        if rows:
            page.heading(title)
            page.markup("".join(_details(row, overview.keys) for row in rows))
    page.write(path)


def _keep(rows: list[Row], row: Row, rank: Callable[[Row], Any]) -> list[Row]:
    if len(rows) == _LISTED and rank(row) >= rank(rows[-1]):
        return rows
    return heapq.nsmallest(_LISTED, [*rows, row], rank)


def _order(row: Row) -> tuple:
    return row["point"], row["task"]


def _closeness(row: Row) -> tuple:
    return row["margin"] / (abs(row["limit"]) or 1.0), *_order(row)


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"


def _map(x: _Scale, y: _Scale | None, cells: dict[tuple, Counter[str]]) -> str:
    across, down = x.labels(), y.labels() if y else {None: ""}
    lines = [
        f'<tr><th></th><th class="key" colspan="{len(across)}">{escape(x.key)}</th></tr>',
        f'<tr><th class="key" scope="row">{escape(y.key if y else "")}</th>'
        + "".join(f'<th scope="col">{escape(label)}</th>' for label in across.values())
        + "</tr>",
    ]
    for place, label in down.items():
        row = "".join(_cell(cells.get((each, place))) for each in across)
        lines.append(f'<tr><th scope="row">{escape(label)}</th>{row}</tr>')
    title = escape(f"{y.key} against {x.key}" if y else x.key)
    return f'<section class="map"><h2>{title}</h2><table>{"".join(lines)}</table></section>'


def _cell(counts: Counter[str] | None) -> str:
    if not counts:
        return "<td></td>"
    kind = next(each for each in ("fail", "invalid", "pass") if counts[each])
    mark = _MARKS[kind]
    if 0 < counts["fail"] < counts.total():
        kind, mark = "some", f"{counts['fail']}/{counts.total()}"
    hover = ", ".join(f"{counts[each]} {each}" for each in _MARKS if counts[each])
    return f'<td class="{kind}" title="{hover}">{mark}</td>'


def _details(row: Row, keys: list[str]) -> str:
    values = ", ".join(f"{key} = {_shown(row[key])}" for key in keys)
    why = row["reason"] or f"{row['criterion']} has a margin of {row['margin']:.3g}"
    summary = escape(f"{row['verdict']}: {values}; {row['case']}. {why}")
    return (
        f"<details><summary>{summary}</summary>In lockstep:<pre>{escape(row['command'])}</pre>"
        f"On the rig:<pre>{escape(row['rig_command'])}</pre></details>"
    )
