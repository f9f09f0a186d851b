"""A suite as one page: a grid of verdicts, and the figures and plots of the case that is picked.

Hundreds of Bokeh figures would take a minute to open, so a few are refilled from the case's data.
"""

from html import escape
from pathlib import Path
from typing import Any

import msgspec

from hilbench.quantities import BOOKS
from hilbench.verdicts import CaseResult, Criterion, Suite, overall, tally
from hilbench.views.page import COLOURS, Page, Table, figure, table_html

_MOST_PLOTS = 6
_MOST_PLOT_BYTES = 12_000_000  # beyond this, cases that passed lose their plots
_MARKS = {"pass": "\N{CHECK MARK}", "fail": "\N{BALLOT X}", "invalid": "?"}
_FOLDER = Path(__file__).parent


def write_report(suite: Suite, path: Path) -> None:
    page = Page(f"hilbench test: {suite.verdict}")
    page.markup(f"<style>{(_FOLDER / 'suite_report.css').read_text('utf-8')}</style>")
    unfinished = "" if suite.complete else " The suite ended before its last case."
    page.text(
        f"{tally(suite.results)}.{unfinished} {suite.config} on {suite.vehicle}, "
        f"{suite.clock}, started {suite.started}."
    )
    for line in [*(f"Left out: {n} {why}" for n, why in suite.left_out.items()), *suite.notes]:
        page.text(line)
    page.markup(f'<div class="suite"><nav>{_grid(suite)}</nav><main id="case">')
    page.markup('<div id="verdict"></div>')
    count = min(max((len(result.plots) for result in suite.results), default=0), _MOST_PLOTS)
    page.plots(_empty_plot(number) for number in range(count))
    page.markup('<div id="details" class="grid"></div></main></div>')
    page.tables(_provenance(suite))
    data = msgspec.json.encode({"colours": COLOURS, "plots": count, "cases": _cases(suite)})
    safe = data.decode().replace("<", r"\u003c")  # no </script>
    script = (_FOLDER / "suite_report.js").read_text("utf-8")
    page.markup(f'<script id="data" type="application/json">{safe}</script>')
    page.markup(f"<script>{script}</script>")
    page.write(path)


def _grid(suite: Suite) -> str:
    numbers = {id(result): number for number, result in enumerate(suite.results)}
    parts = []
    for name, results in suite.by_procedure().items():
        verdict = overall(results)
        links = "".join(
            f'<a href="#{numbers[id(r)]}" class="{r.verdict}" '
            f'title="{escape(f"{r.case}: {r.why or r.verdict}")}">'
            f"{_MARKS[r.verdict]} {escape(r.case)}</a>"
            for r in results
        )
        is_open = " open" if verdict != "pass" or len(suite.results) <= 100 else ""
        parts.append(
            f'<details{is_open}><summary><b class="{verdict}">{verdict}</b> {escape(name)} '
            f"<small>{tally(results)}</small></summary><div>{links}</div></details>"
        )
    return "".join(parts)


def _cases(suite: Suite) -> list[dict[str, Any]]:
    plots, room = {}, _MOST_PLOT_BYTES
    for result in sorted(suite.results, key=lambda result: result.verdict == "pass"):
        encoded = msgspec.json.encode(result.plots[:_MOST_PLOTS])
        room -= len(encoded)
        plots[id(result)] = msgspec.Raw(encoded if room >= 0 else b"[]")
    return [
        {"head": _head(result), "details": _details(result), "plots": plots[id(result)]}
        for result in suite.results
    ]


def _head(result: CaseResult) -> str:
    notes = [result.reason, *(f"An earlier attempt was invalid: {why}" for why in result.retried)]
    return (
        f'<h2><b class="{result.verdict}">{result.verdict}</b> {escape(result.title)}</h2>'
        + "".join(f"<p>{escape(note)}</p>" for note in notes if note)
        + (table_html(_criteria("Criteria", result.criteria)) if result.criteria else "")
    )


def _criteria(title: str, criteria: list[Criterion]) -> Table:
    headers = ("", "", ">Value", ">Limit", ">Margin", "Unit", "Limit is")
    rows = [
        (mark, c.name, _number(c.value), limit, _number(c.margin), c.unit, c.source)
        for c in criteria
        for mark, limit in [(_MARKS["pass" if c.passed else "fail"], f"{c.relation} {c.limit:.4g}")]
    ]
    return Table(title, headers, rows)


def _details(result: CaseResult) -> str:
    latencies = {
        "wake lateness": result.lateness_us,
        "tick work": result.work_us,
        "ECU response": result.response_us,
    }
    run = {"simulated, s": f"{result.sim_s:g}", "digest": result.digest or "none in real time"}
    books = [line.name for line in BOOKS if line.name in result.books]
    tables = [
        _criteria("Tolerances of a valid run", result.tolerances),
        _pairs("Measurements", {n: _number(v) for n, v in result.measurements.items()} | run),
        Table("Events", (">s", ""), [(f"{e.time_s:.3f}", e.text) for e in result.events]),
        _pairs("Energy books, kJ", {name: f"{result.books[name] / 1e3:.6g}" for name in books}),
        Table(
            "Latency, us",
            ("", ">p50", ">p99", ">p99.9", ">max"),
            [
                (name, *(f"{value:,.1f}" for value in msgspec.structs.astuple(figures)))
                for name, figures in latencies.items()
                if figures
            ],
        ),
    ]
    return "".join(table_html(table) for table in tables if table.rows)


def _provenance(suite: Suite) -> list[Table]:
    run = {
        "config": suite.config,
        "config digest": suite.config_digest,
        "simulated, s": f"{sum(result.sim_s for result in suite.results):,.0f}",
        "wall, s": f"{suite.wall_s:.1f}",
    }
    for name, table in suite.parameters.items():
        run[f"procedure.{name}"] = msgspec.json.encode(table).decode()
    return [_pairs("This run", run), _pairs("Versions", suite.versions)]


def _pairs(title: str, values: dict[str, str]) -> Table:
    return Table(title, ("", ">"), list(values.items()))


def _number(value: float | None) -> str:
    return "none" if value is None else f"{value:.3f}"


def _empty_plot(number: int) -> Any:
    """The page's script finds its parts by name."""
    made = figure("", "x", "y", height=250, name=f"figure-{number}")
    from bokeh.models import ColumnDataSource, HoverTool
    from bokeh.models.annotations.legends import Legend, LegendItem

    columns: dict[str, Any] = {name: [] for name in ("xs", "ys", "name", "colour", "dash")}
    source = ColumnDataSource(columns, name=f"curves-{number}")
    drawn = made.multi_line(
        "xs", "ys", source=source, color="colour", line_dash="dash", line_width=2
    )
    item = LegendItem(label={"field": "name"}, renderers=[drawn])
    style: dict[str, Any] = {"border_line_color": None, "padding": 0, "margin": 2, "spacing": 10}
    legend = Legend(orientation="horizontal", **style)
    legend.items = [item]
    made.add_layout(legend, "above")
    made.add_tools(HoverTool(tooltips=[("", "@name"), ("x", "$x"), ("y", "$y")], visible=False))
    return made
