"""The shell of every report: one HTML file that opens offline. Bokeh loads only for plots."""

import json
import os
from collections.abc import Iterable, Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from hilbench.errors import InputError

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")

_TOOLS = "pan,box_zoom,reset,save"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 1180px; margin: 0 auto; padding: 1.5rem; }
h1 { font-size: 1.6rem; margin: 0 0 .5rem; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin: 1.5rem 0 .4rem; }
.grid { display: grid; gap: .5rem 2.5rem; align-items: start;
        grid-template-columns: repeat(auto-fill, minmax(min(100%, 460px), 1fr)); }
.grid > * { min-width: 0; overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .6rem; text-align: left; border-bottom: 1px solid #dde2e8; }
th { color: #55606e; font-weight: 600; }
.right { text-align: right; }
"""


class Table(NamedTuple):
    """Text for a page or a terminal. A header that starts with ">" aligns its column right."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]


class Page:
    """Parts in the order they are added. All text is escaped, except `markup`."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._parts = [f"<h1>{escape(title)}</h1>"]
        self._figures: dict[str, Any] = {}

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def markup(self, html: str) -> None:
        self._parts.append(html)

    def tables(self, tables: Iterable[Table]) -> None:
        self._grid(map(table_html, tables))

    def plots(self, figures: Iterable[Any]) -> None:
        added = {f"plot-{n}": made for n, made in enumerate(figures, len(self._figures))}
        self._figures |= added
        self._grid(f'<div id="{name}"></div>' for name in added)

    def html(self) -> str:
        return (
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            '<link rel="icon" href="data:,">\n'
            f"<title>{escape(self.title)}</title>\n<style>{_STYLE}</style>\n<body>\n"
            + "\n".join([*self._parts, self._scripts(), "</body>\n</html>\n"])
        )

    def write(self, path: Path) -> None:
        """Replace `path` only once the whole page is on disk."""
        check_target(path)
        partial = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            partial.write_text(self.html(), encoding="utf-8")
            partial.replace(path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise InputError(f"{path}: {error.strerror}") from None

    def _grid(self, cells: Iterable[str]) -> None:
        self._parts.append(f'<div class="grid">{"".join(cells)}</div>')

    def _scripts(self) -> str:
        if not self._figures:
            return ""
        from bokeh.core.types import ID
        from bokeh.embed import json_item
        from bokeh.resources import Resources

        items = [json_item(made, ID(name)) for name, made in self._figures.items()]
        data = json.dumps(items).replace("<", r"\u003c")  # no </script>
        library = Resources("inline", components=["bokeh"]).render_js()
        return f"{library}<script>for (const item of {data}) Bokeh.embed.embed_item(item)</script>"


def check_target(path: Path) -> None:
    """Refuse, before any long work, a path that a report must not or cannot be written to."""
    if path.suffix.casefold() not in (".html", ".htm"):
        raise InputError(f"{path}: a report is a web page; give it a name that ends in .html")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")


def require_bokeh() -> None:
    if not find_spec("bokeh"):
        raise InputError("plots need Bokeh: pip install 'hilbench[plots]'")


def figure(title: str, x_label: str, y_label: str, **options: Any) -> Any:
    """An empty Bokeh figure in the reports' style."""
    require_bokeh()
    from bokeh import plotting

    options = {"height": 340, "sizing_mode": "stretch_width", "tools": _TOOLS, **options}
    made: Any = plotting.figure(title=title, x_axis_label=x_label, y_axis_label=y_label, **options)
    made.toolbar.logo, made.toolbar.autohide = None, True
    made.axis.axis_label_text_font_style = "normal"
    return made


def lines(made: Any, x: Any, series: dict[str, Any], legend_at: str = "top_left") -> Any:
    """Add a line for each named series. Hovering reads it, and a click on its legend hides it."""
    from bokeh.models import HoverTool

    for n, (name, y) in enumerate(series.items()):
        colour = COLOURS[n % len(COLOURS)]
        made.line(x, y, legend_label=name, name=name, color=colour, line_width=2)
    made.add_tools(HoverTool(tooltips=[("", "$name"), ("x", "@x"), ("y", "@y")], visible=False))
    made.legend.update(location=legend_at, click_policy="hide", background_fill_alpha=0.7)
    return made


def table_html(table: Table) -> str:
    styles = [' class="right"' if header.startswith(">") else "" for header in table.headers]

    def row(tag: str, cells: Iterable[str]) -> str:
        pairs = zip(styles, cells, strict=True)
        return (
            f"<tr>{''.join(f'<{tag}{style}>{escape(text)}</{tag}>' for style, text in pairs)}</tr>"
        )

    head = row("th", (header.lstrip(">") for header in table.headers))
    body = "".join(row("td", cells) for cells in table.rows)
    return f"<section><h2>{escape(table.title)}</h2><table>{head}{body}</table></section>"
