"""Every `hilbench` command in the manual parses, and those that need no hardware run as written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from hilbench.cli.main import app
from tests.manual import PAGES, ROOT, blocks

TRACE = ROOT / "benchmarks/validation/commonroad/swd_80kmh_3deg.csv"


def commands(page):
    text = "".join(blocks(page, "sh")).replace("\\\n", "")
    return re.findall(r"^(?:with-vcan )?(hilbench .*)", text, re.M)


def follow(name, folder, lines=slice(None)):
    """Type a page's commands into a shell, and return what they printed."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = "\n".join(commands(name)[lines])
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("line", sorted({line for page in PAGES for line in commands(page)}))
def test_a_command_has_the_options_that_the_manual_gives_it(line):
    _, name, *arguments = shlex.split(line.partition(" > ")[0], comments=True)
    assert typer.main.get_command(app).commands[name].make_context(name, arguments).params


def test_the_commands_of_the_mapping_page(shared, tmp_path):
    shutil.copy(shared / "can/dbc/toyota_new_mc_pt_generated.dbc", tmp_path / "my_car.dbc")
    assert "SPEED" in follow("mapping.md", tmp_path)
    assert '"accel_request"' in (tmp_path / "bench.toml").read_text()


def test_the_commands_of_the_plant_page(tmp_path):
    shutil.copy(TRACE, tmp_path / "drive.csv")
    follow("plant.md", tmp_path)
    rows = [(tmp_path / name).read_text().count("\n") for name in ("drive.csv", "states.csv")]
    assert rows[0] == rows[1]
    assert (tmp_path / "sedan.html").exists()


def test_the_commands_and_code_of_the_recordings_page(cli, tmp_path, monkeypatch):
    """But for those that would take the default bus or port from a bench that is running."""
    monkeypatch.chdir(tmp_path)
    alone = ["--set", f"link.channel=manual-{os.getpid()}", "--set", 'telemetry.endpoint=""']
    cli("run", "--record", "run.mcap", "--set", "bench.duration_s=1", "--lockstep", *alone)
    follow("recordings.md", tmp_path, slice(1, None, 2))
    assert (tmp_path / "run.mf4").exists()
    names = {}
    exec("\n".join(["import hilbench", *blocks("recordings.md", "python")]), names)
    assert names["summary"].ticks == 1000
