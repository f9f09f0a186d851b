"""The manual's examples run, its links lead somewhere, and its table of quantities is current."""

import os
import re
import subprocess
import sys
import tomllib

import pytest

from hilbench import Bench, load_config
from hilbench import quantities as q
from tests.manual import PAGES, ROOT, blocks


def quantities_tables():
    def row(d, prefix=""):
        name = f"`{prefix}{d.name}`" if not d.each else f"`{d.name}_{d.each[0]}` to `_{d.each[-1]}`"
        choices = f": {', '.join(d.choices)}" if d.choices else ""
        return f"| {name} | {d.unit if d.unit != '1' else ''} | {d.meaning}{choices} |\n"

    groups = [
        ("State and sensors", q.STATE, ""),
        ("Settings", q.SETTINGS, ""),
        ("Commands", q.COMMANDS, ""),
        ("Road users", q.ACTOR, "NAME."),
        ("Energy books", q.BOOKS, "books."),
        ("Timing", q.TIMING, ""),
    ]
    head = "| Name | Unit | Meaning |\n|---|---|---|\n"
    return "\n".join(
        f"## {title}\n\n{head}" + "".join(row(d, p) for d in group) for title, group, p in groups
    )


def test_the_table_of_quantities_is_current():
    """To rewrite it: UPDATE_DOCS=1 pytest tests/test_docs.py"""
    page = ROOT / "docs/quantities.md"
    current = page.read_text().split("## ")[0] + quantities_tables()
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(current)
    assert page.read_text() == current


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings_that_exist(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_scenario_examples_load_together():
    config = load_config(tomllib.loads("\n".join(blocks("scenarios.md", "toml"))))
    assert list(config.scenario.traffic) == ["lead", "walker"]


def test_the_first_scenario_has_an_acc_follow_its_lead():
    tables = tomllib.loads(blocks("first-ecu.md", "toml")[-1]) | {"ecu": {"stub": ["acc"]}}
    with Bench(load_config(tables).private(), lockstep=True) as bench:
        trace = bench.trace("acc_active", "speed")
        bench.run()
    assert trace["acc_active"][-1] == 1
    assert 3.6 * trace["speed"][-1] == pytest.approx(60, abs=3)


def test_the_python_example_runs():
    output = subprocess.check_output(
        [sys.executable, "-c", blocks("python.md", "python")[0]], text=True
    )
    assert re.fullmatch(r"stopped \d\.\d\d m short, from 50 km/h\n", output)
