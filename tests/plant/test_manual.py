import re
from pathlib import Path

import pytest

from hilbench.plant.simulate import INPUT_COLUMNS
from hilbench.plant.vehicle import Vehicle

MANUAL = (Path(__file__).parents[2] / "docs" / "plant.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", MANUAL, re.S), ids=len)
def test_the_manuals_examples_run(code):
    names = {}
    exec(code, names)
    assert names["plant"].time > 0


def test_the_manual_explains_every_parameter_and_input_column():
    assert [
        key for key in (*Vehicle.__struct_fields__, *INPUT_COLUMNS) if f"`{key}`" not in MANUAL
    ] == []
