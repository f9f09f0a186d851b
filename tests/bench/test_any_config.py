"""Whatever is written into a config, it loads or is refused with a cause, and never crashes."""

import copy
import datetime
import re
import tomllib
from contextlib import suppress
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from hilbench import InputError, shipped
from hilbench.bench.config import Config

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return "\n".join(re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text(), re.S))


def places(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key), item
            yield from places(item, (*path, key))


SCENES = [tomllib.loads(examples("scenarios.md"))] + [
    tomllib.loads((shipped.CONFIGS / f"{name}.toml").read_text()) for name in ("demo", "split_mu")
]
MAPPINGS = [
    tomllib.loads(text)
    for text in (shipped.MAPPING.read_text(), (shipped.CONFIGS / "uart.toml").read_text())
]
WORDS = sorted(
    {
        word
        for page in ("config", "scenarios", "mapping", "links", "plant")
        for word in re.findall(r"`(\w+)(?: =[^`]*)?`", (DOCS / f"{page}.md").read_text())
    }
)
NUMBERS = [0, -1, 1, 2, 0.5, 64, 255, 1e-9, 5e-324, 1e9, 1e300, -1e300, 2**31, 2**63, -(2**70)]
scalars = (
    st.sampled_from([*NUMBERS, True, False, "", "\0", "a b", datetime.date(2020, 1, 1)])
    | st.sampled_from(WORDS)
    | st.lists(st.sampled_from(["gap", "<", "and", "not", "(", ")", "1", "-", "/", "0"])).map(
        " ".join
    )
)
values = scalars | st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3)
    ),
    max_leaves=5,
)


@st.composite
def damaged(draw, sources):
    tables = copy.deepcopy(draw(st.sampled_from(sources)))
    for _ in range(draw(st.integers(1, 3))):
        found = list(places(tables))
        (*path, key), _ = found[draw(st.integers(0, len(found) - 1))]
        holder = tables
        for part in path:
            holder = holder[part]
        how = draw(st.sampled_from(["replace", "number", "copy", "add", "remove"]))
        if how == "remove" and path:
            del holder[key]
        elif how == "add" and isinstance(holder, dict):
            holder[draw(st.sampled_from(WORDS))] = draw(values)
        elif how == "copy":
            holder[key] = copy.deepcopy(found[draw(st.integers(0, len(found) - 1))][1])
        else:
            holder[key] = draw(st.sampled_from(NUMBERS) if how == "number" else values)
    return tables


def loads_or_is_refused(tables):
    with suppress(InputError):
        assert len(Config(tables, shipped.CONFIGS, "config").digest) == 16


@given(damaged(SCENES))
def test_no_damage_to_a_scenario_crashes_the_loader(tables):
    loads_or_is_refused(tables)


@given(damaged(MAPPINGS))
def test_no_damage_to_a_mapping_crashes_the_loader(tables):
    loads_or_is_refused(tables)
