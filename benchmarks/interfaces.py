"""Every other way in, on a small and a large input: commands, the Python API and pytest."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import hilbench
from benchmarks.codec import MESSAGES, write_bus
from benchmarks.commands import ALONE, HILBENCH, command_s
from benchmarks.table import Row, main
from benchmarks.watched import NAME, served
from hilbench import shipped

_TESTS = """
import pytest
@pytest.mark.parametrize("n", range({count}))
def test(n{fixture}):
    {body}
"""


def _once_s(*command: object, **environment: str) -> float:
    began = time.perf_counter()
    subprocess.run(
        list(map(str, command)), env=os.environ | environment, capture_output=True, check=True
    )
    return time.perf_counter() - began


def _steering(seconds: int) -> str:
    times, name = np.arange(0, seconds, 0.01), f"{seconds}.csv"
    table = np.column_stack([times, 0.02 * np.sin(times), 20 + 0 * times])
    np.savetxt(name, table, "%.5f", ",", header="t_s,delta_rad,target_speed_mps", comments="")
    return name


def _commands() -> list[Row]:
    large, short = write_bus(Path("large.dbc"), 10 * MESSAGES), _steering(10)
    _once_s(*HILBENCH, "run", "--lockstep", "--record", "demo.mcap", *ALONE)
    aeb = "--config", shipped.CONFIGS / "aeb.toml"
    speeds = "--vary", "start.speed_kph=50:130"
    commands = {
        "`dbc`, the shipped file": ("dbc", shipped.DBC),
        "... 1,000 messages, 20,000 signals": ("dbc", large),
        "`init`, the shipped file": ("init", shipped.DBC),
        "... 20,000 signals": ("init", large),
        "`doctor`, which measures for 3 s": ("doctor", "--json"),
        "`analyse`": ("analyse",),
        "... with `--report`": ("analyse", "--report", "analysis.html"),
        "`simulate`, 10 s at 100 Hz": ("simulate", short),
        "... an hour at 100 Hz": ("simulate", _steering(3600)),
        "`run --lockstep`, the demo": ("run", "--lockstep", *ALONE),
        "`replay`, the demo": ("replay", "demo.mcap"),
        "`export`, the demo to CSV": ("export", "demo.mcap", "demo.csv", "--force"),
        "`test`, one case": ("test", "aeb-ncap", "--case", "CCRs-50-100"),
        "`boundary`, an AEB speed limit": ("boundary", *aeb, "--lockstep", *speeds),
    }
    rows = [Row(what, command_s(*words), "s") for what, words in commands.items()]
    for what, *words in (("`analyse`", "analyse"), ("`simulate`", "simulate", short)):
        with TemporaryDirectory() as empty:
            cold = _once_s(*HILBENCH, *words, NUMBA_CACHE_DIR=empty)
        rows.append(Row(f"{what} with its first compile", cold, "s", "30 s", cold <= 30))
    with served():
        return [*rows, Row("`ctl status`", command_s("ctl", "--service", NAME, "status"), "s")]


def _median_us(call: Callable[[], object]) -> float:
    times = []
    for _ in range(200):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return 1e6 * float(np.median(times))


def _calls(kind: str, bench: hilbench.Bench | hilbench.RemoteBench) -> list[Row]:
    calls = {
        'bench["speed"]': lambda: bench["speed"],
        "set(mu=1)": lambda: bench.set(mu=1),
        "run(0.01)": lambda: bench.run(0.01),
    }
    return [Row(f"{kind}: `{what}`", _median_us(call), "us") for what, call in calls.items()]


def _python() -> list[Row]:
    with hilbench.Bench(hilbench.load_config().private(), lockstep=True) as bench:
        rows = _calls("`Bench` in lockstep", bench)
        rows.append(Row("... `restart()`", _median_us(bench.restart), "us"))
    with served("--lockstep"), hilbench.RemoteBench(NAME) as remote:
        remote.start()
        return rows + _calls("`RemoteBench` in lockstep", remote)


def _pytest_s(count: int, with_bench: bool, *options: str) -> float:
    fixture, body = (", bench", "bench.run(1)") if with_bench else ("", "pass")
    Path("test_it.py").write_text(_TESTS.format(count=count, fixture=fixture, body=body))
    return min(_once_s(sys.executable, "-m", "pytest", *options) for _ in range(3))


def _pytest() -> list[Row]:
    one, many = _pytest_s(1, True), _pytest_s(201, True)
    return [
        Row("pytest: one test of 1 s with the fixture", one, "s"),
        Row("... each of 200 more", 1e3 * (many - one) / 200, "ms"),
        Row("pytest: one test without the fixture", _pytest_s(1, False), "s"),
        Row("... with the plugin off", _pytest_s(1, False, "-p", "no:hilbench"), "s"),
    ]


def measure() -> list[Row]:
    with TemporaryDirectory() as folder, chdir(folder):
        return [*_commands(), *_python(), *_pytest()]


if __name__ == "__main__":
    main(measure)
