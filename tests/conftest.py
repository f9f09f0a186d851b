import os
import subprocess
import sys
import tomllib
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from hilbench import shipped

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).resolve().parent.parent


def need(present, what):
    """Skip for lack of an outside file or program, except in CI, where nothing may be skipped."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session", name="need")
def need_fixture():
    return need


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party files beside the checkout."""
    folder = ROOT.parent / "shared"
    need(folder.is_dir(), "the third-party files in ../shared")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run `hilbench` as a user does, check its exit code, and return the finished process."""

    def run(*arguments, code=0, **options):
        command = [sys.executable, "-m", "hilbench", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


def pytest_runtest_setup(item):
    if item.get_closest_marker("vcan") and "WITH_VCAN_MODE" not in os.environ:
        pytest.skip("needs a real vcan0: run `make test-vcan`")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Under `with-vcan` nothing is missing, so a skip there is a failure."""
    report = yield
    if report.skipped and "WITH_VCAN_MODE" in os.environ:
        report.outcome, report.longrepr = "failed", f"skipped under with-vcan: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def private():
    """A config from TOML text or tables, on a bus of its own and without telemetry."""
    import hilbench

    def load(source, *overrides):
        tables = tomllib.loads(source) if isinstance(source, str) else source
        config = hilbench.load_config(tables, overrides).private()
        if config.ecu.stub is None and "channel" not in config.tables.get("link", {}):
            config = config.replace({"link": {"channel": f"test-{uuid.uuid4().hex[:12]}"}})
        return config

    return load


@pytest.fixture(scope="session")
def _open_loop_bench(private):
    import hilbench

    silent = dict.fromkeys(tomllib.loads(shipped.MAPPING.read_text())["receive"], False)
    with hilbench.Bench(private({"receive": silent}), lockstep=True) as bench:
        yield bench


@pytest.fixture
def drive(_open_loop_bench):
    """Play a scenario with no ECU. Returns the trace; `drive.bench` is left where it ended."""

    def play(scenario, seconds):
        play.bench.restart(tomllib.loads(scenario))
        trace = play.bench.trace()
        play.bench.run(seconds)
        return trace

    play.bench = _open_loop_bench
    return play
