import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hilbench import InputError, pytest_plugin
from hilbench.bench.config import DEMO
from hilbench.procedures.fixture import Options, Stand
from tests.serving import serving

EXAMPLE = re.search(
    r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/pytest.md").read_text(), re.S
)[1]
ABS_ONLY = ["--hil-set", 'ecu.stub=["abs"]']


@pytest.fixture
def session(tmp_path):
    """Run a user's tests in a project of their own. Returns each one's outcome, and the output."""

    def run(source, *options):
        (tmp_path / "test_ecu.py").write_text(textwrap.dedent(source))
        command = [sys.executable, "-m", "pytest", "--junit-xml=out.xml", *options]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
        outcomes = {}
        for case in ElementTree.parse(tmp_path / "out.xml").iter("testcase"):
            tags = {child.tag for child in case}
            outcome = next((tag for tag in ("error", "failure", "skipped") if tag in tags), "pass")
            outcomes[case.get("name")] = outcome
        assert (done.returncode == 0) == (set(outcomes.values()) == {"pass"})
        return [outcomes[name] for name in sorted(outcomes)], done.stdout

    return run


def test_the_manuals_example_passes_under_xdist(session):
    assert session(EXAMPLE, "-n", "2")[0] == ["pass"] * 3


def test_without_aeb_it_fails_and_shows_the_signals(session):
    outcomes, output = session(EXAMPLE, *ABS_ONLY)
    assert outcomes == ["pass", "failure", "failure"]
    assert re.search(
        r"before the failure.*\nscene_time .*\nspeed_kph +50 .*contact at", output, re.S
    )
    assert "aeb-ncap/CCRs-30" in output


def test_the_configs_faults_reach_a_procedure_and_a_scene_is_never_ignored(session):
    source = """
        import pytest

        def test_a(bench):
            bench.procedure("aeb-ncap", "CCRs-30-100")

        @pytest.mark.scene(start={"speed_kph": 50})
        def test_b(bench):
            pass
    """
    blind = "fault=[{kind='silence', message='RADAR_0', at_s=1}]"
    outcomes, output = session(source, "--hil-set", blind)
    assert outcomes == ["failure", "error"] and "by position" in output


def test_the_same_test_runs_in_real_time_unless_the_machine_stalls(session):
    (outcome,), output = session(EXAMPLE, "--hil-clock", "realtime", "-k", "braking_car")
    assert outcome == "pass" or (outcome == "error" and "invalid" in output)


def test_a_stalled_bench_voids_a_pass_and_a_failure_alike(session):
    source = """
        import os, subprocess, pytest

        @pytest.mark.parametrize("claim", [True, False])
        def test_stalled(bench, claim):
            bench.run(0.1)
            subprocess.run(["sh", "-c", "kill -STOP $PPID; sleep 0.2; kill -CONT $PPID"])
            bench.run(0.1)
            assert claim
    """
    outcomes, output = session(source, "--hil-clock", "realtime")
    assert outcomes == ["error", "error"] and "neither passed nor failed" in output
    assert not re.search(r"\d+ (passed|failed)", output.splitlines()[-1])


def test_a_dead_ecu_voids_its_test_and_the_next_gets_a_new_one(session):
    source = """
        import os

        def test_a(bench):
            os.kill(bench.session.ecu.pid, 9)
            bench.run(1)

        def test_b(bench):
            assert bench.run_until("ecu_ready", 1)
    """
    outcomes, output = session(source)
    assert outcomes == ["error", "pass"] and "signal 9" in output


def test_mistakes_are_named_without_a_traceback(session, tmp_path):
    source = "def test_it(bench): pass"
    (tmp_path / "rig.toml").write_text("link.channel = 'somewhere'")
    for options, cause in (
        (["--hil-config", "absent.toml"], "absent.toml: No such file"),
        (["--hil-set", "ecu.stub=[]", "--hil-set", "arming.ready=aeb_active"], "invalid, so"),
        (["--hil-config", "rig.toml", "-n", "2"], "cannot share one ECU"),
    ):
        outcomes, output = session(source, *options)
        assert outcomes == ["error"] and cause in output and "raise " not in output


def test_a_project_that_does_not_use_it_loads_nothing_of_the_bench(session):
    source = """
        import sys

        def test_modules():
            loaded = {name for name in sys.modules if name.startswith(("hilbench", "numba", "can"))}
            assert loaded == {"hilbench", "hilbench.pytest_plugin"}
    """
    assert session(source)[0] == ["pass"]


def test_the_manuals_example_passes_attached_to_a_service(session, private):
    with serving(private(DEMO.read_text()), lockstep=True) as service:
        outcomes, output = session(EXAMPLE, "--hil-attach", service.name)
        assert outcomes == ["pass"] * 3, output
        assert service.operator.state == "idle"


def test_workers_get_an_ecu_each_once_the_channel_that_the_error_names_is_gone(tmp_path):
    (tmp_path / "sil.toml").write_text('ecu.command = ["true"]')
    options = Options("sil.toml", None, "lockstep", None, None, None)
    with pytest.raises(InputError, match="delete the link's channel"):
        Stand(options._replace(set=["link.channel=bench"]), tmp_path, workers=2)
    channels = {Stand(options, tmp_path, workers=2).config.links["link"].channel for _ in range(2)}
    assert len(channels) == 2


def test_an_older_pytest_can_read_the_fixtures_signatures():
    for fixture in (pytest_plugin._hil_stand, pytest_plugin.bench):
        assert inspect.signature(fixture).parameters
