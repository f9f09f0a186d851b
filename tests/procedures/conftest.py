import sys
from pathlib import Path

import pytest

from hilbench import Bench
from hilbench.procedures.plan import Plan, load_test_config, parked
from hilbench.procedures.suite import run_plan
from hilbench.settings import parse_overrides


@pytest.fixture(scope="session")
def flawed(tmp_path_factory):
    """flawed("wrong wheel", "abs/type-0", *overrides) gives the results, all on one bench."""
    choice = tmp_path_factory.mktemp("ecu") / "flaw"
    choice.write_text("none")
    command = [sys.executable, str(Path(__file__).with_name("faulty_ecu.py")), str(choice)]
    config = load_test_config(None, {"ecu": {"command": command}})

    def run(flaw, title, *overrides):
        choice.write_text(flaw)
        plan = Plan(config.replace(parse_overrides(overrides)), [title.partition("/")[0]], [title])
        return list(run_plan(bench, plan))

    with Bench(parked(config).private(), lockstep=True) as bench:
        yield run
