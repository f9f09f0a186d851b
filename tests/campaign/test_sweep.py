import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pyarrow.parquet as pq
import pytest

from hilbench import InputError, load_config, shipped
from hilbench.campaign.axes import Points, parse_axis
from hilbench.campaign.study import make_study
from hilbench.campaign.sweep.run import Sweep
from hilbench.views.sweep_report import Overview, write_report
from tests.campaign import xosc

SCENARIO = """
bench.duration_s = 4
ecu.stub = ["aeb"]
start.speed_kph = 40
traffic.lead.gap_m = 12
"""
GRID = "--vary", "start.speed_kph=20:60:10", "--vary", "vehicle.mass_kg=1300,1900"
# Each case waits at a gate, so that a test can act in the middle of a sweep.
PROCEDURE = """
import os, signal, sys, time
from hilbench.procedures.findings import Findings
from hilbench.procedures.procedure import Case, Procedure
from hilbench.settings import Table

class Parameters(Table, frozen=True):
    kph: float = 30
    names: tuple[str, ...] = ("plain",)
    gate: str = ""

def cases(setup):
    given = setup.parameters
    if given.kph == 13 and "hilbench.campaign.sweep.child" in sys.orig_argv:
        os.kill(os.getpid(), signal.SIGSTOP)
    def case(name):
        def judge(run):
            if name == "crashes":
                os.kill(os.getpid(), 9)
            if name == "raises":
                1 / 0
            waits = given.kph > 22 and given.gate
            while name == "hangs" or (waits and not os.path.exists(given.gate)):
                time.sleep(0.05)
            found = Findings()
            found.require("speed", run["speed_kph"][0], "<", 25.5)
            return found
        scene = {"start": {"speed_kph": given.kph}, "event": [{"at_s": 0.2, "stop": True}]}
        return Case(name, scene, ["speed"], judge)
    return [case(name) for name in given.names]

PROCEDURE = Procedure("own", "", cases, Parameters)
"""


def rows_in(folder):
    rows = pq.read_table(folder).to_pylist()
    return sorted(rows, key=lambda row: (row["point"], row["case"]))


def wait_for(condition):
    deadline = time.monotonic() + 500
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def running(*arguments, cwd, **options):
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_rows_command_repeats_its_run(cli, tmp_path):
    (tmp_path / "a b.toml").write_text(SCENARIO)
    sweep = "sweep", "--config", "a b.toml", *GRID, "--json", "--report", "map.html"
    found = json.loads(cli(*sweep, cwd=tmp_path, code=1).stdout)
    rows = rows_in(tmp_path / "hilbench-sweep")
    assert found["rows"] == len({row["digest"] for row in rows}) == 10
    assert [row["verdict"] for row in rows[:2] + rows[-2:]] == ["pass", "pass", "fail", "fail"]
    again = cli(*shlex.split(rows[-1]["command"])[1:], "--json", "--set", 'telemetry.endpoint=""',
                "--set", f'link.channel="sweep-{os.getpid()}"', cwd=tmp_path)  # fmt: skip
    assert json.loads(again.stdout)["digest"] == rows[-1]["digest"]
    assert rows[-1]["rig_command"] == rows[-1]["command"].replace(" --lockstep", "")
    assert (tmp_path / "map.html").read_text().count("<td ") == 10
    assert "finished; --force" in cli(*sweep, cwd=tmp_path, code=2).stderr
    assert "other keys" in cli(*sweep, "--set", "road.mu=0.5", cwd=tmp_path, code=2).stderr
    assert rows_in(tmp_path / "hilbench-sweep") == rows


def test_a_case_that_crashes_or_hangs_is_invalid_and_the_rest_go_on(cli, tmp_path):
    (tmp_path / "own.py").write_text(PROCEDURE)
    names = 'procedure.own.names=["a", "crashes", "raises", "hangs", "z"]'
    arguments = "own.py", "--vary", "kph=20", "--set", names, "--timeout-s", 20
    cli("sweep", *arguments, "--out", "out", cwd=tmp_path, code=3)
    rows = {row["case"]: row for row in rows_in(tmp_path / "out")}
    assert [rows[name]["verdict"] for name in ("a", "z")] == ["pass", "pass"]
    for name, cause in {"crashes": "crashed", "hangs": "hung", "raises": "ZeroDivision"}.items():
        assert rows[name]["verdict"] == "invalid" and cause in rows[name]["reason"]


def test_a_worker_that_freezes_between_cases_is_held_to_the_time_out(cli, tmp_path):
    (tmp_path / "own.py").write_text(PROCEDURE)
    arguments = "own.py", "--vary", "kph=12,13,14", "--workers", 1, "--timeout-s", 10
    cli("sweep", *arguments, "--out", "out", cwd=tmp_path, code=3)
    rows = rows_in(tmp_path / "out")
    assert [row["verdict"] for row in rows] == ["pass", "invalid", "pass"]
    assert "no result within 10 s" in rows[1]["reason"]


def test_a_killed_sweep_resumes_with_each_case_once(cli, tmp_path):
    (tmp_path / "own.py").write_text(PROCEDURE)
    gate, out = tmp_path / "gate", tmp_path / "hilbench-sweep"
    names = [f"n{n}" for n in range(17)]  # two tasks a point
    sets = "--set", f'procedure.own.gate="{gate}"', "--set", f"procedure.own.names={names}"
    sweep = "sweep", "own.py", "--vary", "kph=22,26", *sets, "--workers", 1, "--json"
    with running("hilbench", *sweep, cwd=tmp_path):
        wait_for(lambda: list(out.glob("part-*")) and len(rows_in(out)) == 17)
    gate.mkdir()
    assert json.loads(cli(*sweep, cwd=tmp_path, code=1).stdout)["resumed_tasks"] == 2
    rows = rows_in(out)
    assert [(row["kph"], row["case"]) for row in rows] == [
        (kph, name) for kph in (22, 26) for name in sorted(names)
    ]
    again = cli(*shlex.split(rows[-1]["command"])[1:], "--json", cwd=tmp_path, code=1)
    assert [each["digest"] for each in json.loads(again.stdout)["results"]] == [rows[-1]["digest"]]


def test_a_cluster_that_loses_a_worker_gives_the_rows_of_a_local_run(cli, tmp_path):
    """Its workers start after the project's files have gone, as if on other machines."""
    project, gate, found = tmp_path / "project", tmp_path / "gate", tmp_path / "scheduler.json"
    project.mkdir()
    (project / "own.py").write_text(PROCEDURE)
    car = (shipped.CONFIGS.parent / "hilbench/plant/presets/sedan.toml").read_text()
    (project / "car.toml").write_text(car)
    (project / "bench.toml").write_text('vehicle.preset = "car.toml"\necu.stub = ["aeb"]')
    sweep = "sweep", project / "own.py", "--config", project / "bench.toml", "--vary", "kph=20:29:1"
    sweep += "--set", f'procedure.own.gate="{gate}"'
    gate.mkdir()
    cli(*sweep, "--out", tmp_path / "local", code=1)
    gate.rmdir()
    loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    loopback += "--scheduler-file", found
    with ExitStack() as stack:
        stack.enter_context(running("dask", "scheduler", "--port", 0, *loopback, cwd=tmp_path))
        wait_for(lambda: found.exists() and found.read_text().endswith("}"))
        address, out = json.loads(found.read_text())["address"], tmp_path / "cluster"
        remote = *sweep, "--scheduler", address, "--out", out
        client = stack.enter_context(running("hilbench", *remote, cwd=tmp_path))
        wait_for(lambda: out.exists() or client.poll() is not None)
        shutil.rmtree(project)
        worker = "dask", "worker", "--nthreads", 1, "--no-nanny", *loopback
        workers = [stack.enter_context(running(*worker, cwd=tmp_path)) for _ in range(2)]
        wait_for(lambda: list(out.glob("part-*")) and all(map(has_a_child, workers)))
        workers[0].send_signal(signal.SIGKILL)
        gate.mkdir()
        assert client.wait(500) == 1
    assert rows_in(out) == rows_in(tmp_path / "local") and len(rows_in(out)) == 10
    assert all(row["digest"] for row in rows_in(out))


def has_a_child(process):
    listed = subprocess.run(
        ["ps", "-o", "args=", "-ww", "--ppid", str(process.pid)], capture_output=True
    )
    return b"sweep.child" in listed.stdout


def sweep_of(
    folder, *varied, procedures=("aeb-ncap",), config=None, samples=0, require=(), rig=None
):
    axes = [parse_axis(each) for each in varied]
    study = make_study(procedures, config, (), (), require, [axis.key for axis in axes])
    return Sweep(study, axes, samples, 0, folder / "out", rig=rig)


def test_scenario_files_travel_with_the_sweep(tmp_path):
    from hilbench.campaign.player import Player

    (project := tmp_path / "project").mkdir()
    path = xosc.save(project, xosc.scenario(other_speed="$v", head=xosc.parameters(v=1)))
    bundle = sweep_of(tmp_path, "v=1,5", procedures=[str(path)]).bundle
    shutil.rmtree(project)
    study, files = bundle.unpack(tmp_path / "worker")
    player = Player(study, files=files)
    (case,) = player.plan(player.config({"v": 5})).series[0].cases
    assert case.scenario["traffic"]["Other"]["speed_kph"] == 18


@pytest.mark.parametrize(
    ("varied", "message"),
    [
        (["friction"], "write KEY="),
        (["friction=1:0.5:0.1"], "HIGH must be above"),
        (["friction=0.5:1"], "needs a STEP"),
        (["friction=0,5:1"], "numbers like 0.5"),
        (["frixion=0.5,1"], "did you mean friction"),
        (["vehicle.mas_kg=1,2"], "did you mean mass_kg"),
        (["friction=0.5:9:0.5"], "at friction = 9: .*<= 1.5"),
        (["road.mu=0.5,1"], "has no effect"),
        (["procedure.abs.friction=0.5,1"], "has no effect"),
        (["latency_ms=-1,5"], "from 0 to 10000"),
        (["friction=0.5", "procedure.aeb-ncap.friction=1"], "twice"),
        (["friction=0.1:1:1e-4", "vehicle.mass_kg=1:2000:1"], "over the limit of 1,000,000"),
    ],
)
def test_a_wrong_key_or_range_is_refused_before_anything_runs(tmp_path, varied, message):
    with pytest.raises(InputError, match=message):
        sweep_of(tmp_path, *varied)
    assert not list(tmp_path.iterdir())


def test_a_scenario_that_could_not_fail_is_refused(tmp_path):
    (config := tmp_path / "empty.toml").write_text('ecu.stub = ["esc"]')
    with pytest.raises(InputError, match="nothing could fail"):
        sweep_of(tmp_path, "road.mu=0.5,1", procedures=(), config=config)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "out").mkdir()
    (mine := tmp_path / "out/part-000000.parquet").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        sweep_of(tmp_path, "friction=0.5").store.open(9, resume=False, force=True)
    assert mine.read_text() == "mine"


def test_steps_are_exact_and_a_sample_follows_its_seed():
    axes = tuple(map(parse_axis, ["a=0.1:0.3:0.1", "b=wet, ice", "c=10:20"]))
    grid = Points(axes[:2])
    assert (grid.count, grid.at(5)) == (6, {"a": 0.3, "b": "ice"})
    one, same, other = ([Points(axes, 50, s).at(n)["c"] for n in range(50)] for s in (1, 1, 2))
    assert one == same != other and 10 <= min(one) < 12 < 18 < max(one) <= 20


def test_the_report_bins_many_values_and_keeps_text_as_text(tmp_path):
    row = dict.fromkeys(("case", "reason", "command", "rig_command", "kind"), "<i>")
    row |= {"sim_s": 1, "task": 0, "margin": None}
    rows = [row | {"point": n, "x": n, "verdict": "fail" if n > 55 else "pass"} for n in range(120)]
    write_report(Overview(lambda: rows, ["x", "kind"]), "<i>", tmp_path / "map.html")
    page = (tmp_path / "map.html").read_text()
    assert "<i>" not in page and page.count("<td ") == 12 and ">4/10</td>" in page
    assert "The first 30 of the 64 that" in page
    write_report(Overview(lambda: rows[:60], ["x"]), "", tmp_path / "few.html")
    assert "The 4 that did not pass" in (tmp_path / "few.html").read_text()


def test_a_point_with_fewer_cases_than_another_gets_no_invalid_row(cli, tmp_path):
    (tmp_path / "own.py").write_text(PROCEDURE)
    names = [f"n{n}" for n in range(17)]  # two tasks a point
    sweep = "sweep", "own.py", "--vary", f"names={names},['one']", "--set", "procedure.own.kph=20"
    found = json.loads(cli(*sweep, "--workers", 1, "--json", cwd=tmp_path).stdout)
    assert found["counts"] == {"pass": 18, "fail": 0, "invalid": 0}


def test_a_rig_command_runs_the_rows_case_with_the_rigs_link_and_ecu(tmp_path):
    (tmp_path / "car.toml").write_text('preset = "sedan"\nmass_kg = 1777')
    more = 'vehicle.preset = "car.toml"\nevent = [{ at_s = 1, set = { lead.speed_kph = 9 } }]'
    (config := tmp_path / "desk.toml").write_text(SCENARIO + more)
    (tmp_path / "lab").mkdir()
    (rig := tmp_path / "lab/rig.toml").write_text('link.channel = "lab"\ntraffic.lead.gap_m = 99')
    sweep = sweep_of(tmp_path, "start.speed_kph=20,30", procedures=(), config=config, rig=rig)
    _, _, path, *sets = shlex.split(sweep.rig_command({"start.speed_kph": 30}, ""))
    there, here = load_config(path, sets[1::2]), load_config(config, ["start.speed_kph=30"])
    assert (there.scenario, there.vehicle) == (here.scenario, here.vehicle)
    assert there.bench.duration_s == 4 and there.ecu.stub is None and path == str(rig)


def test_a_rig_whose_config_would_change_the_case_is_refused(tmp_path):
    (rig := tmp_path / "rig.toml").write_text("vehicle.mass_kg = 2000\nroad.mu = 0.5")
    sweep_of(tmp_path, "vehicle.mass_kg=1500,1600", rig=rig)
    with pytest.raises(InputError, match=r"sets vehicle\.mass_kg and the sweep does not"):
        sweep_of(tmp_path, "friction=0.5,1", rig=rig)


def test_a_file_that_is_edited_during_a_sweep_changes_no_row(cli, tmp_path):
    gate, out = tmp_path / "gate", tmp_path / "hilbench-sweep"
    waits = tmp_path / "waits"
    marked = f"open({str(waits)!r}, 'w').close(); time.sleep(0.05)"
    (tmp_path / "own.py").write_text(PROCEDURE.replace("time.sleep(0.05)", marked))
    (car := tmp_path / "car.toml").write_text('preset = "sedan"')
    sweep = "sweep", "own.py", "--vary", "kph=23,24", "--set", 'vehicle.preset="car.toml"'
    sweep += "--set", f'procedure.own.gate="{gate}"', "--workers", 1
    with running("hilbench", *sweep, cwd=tmp_path) as process:
        wait_for(waits.exists)
        car.write_text('preset = "sedan"\nmass_kg = 2000')
        gate.mkdir()
        assert process.wait(500) == 0
    car.write_text('preset = "sedan"')
    last = rows_in(out)[-1]
    again = cli(*shlex.split(last["command"])[1:], "--json", cwd=tmp_path)
    assert json.loads(again.stdout)["results"][0]["digest"] == last["digest"]


def test_a_sweep_does_not_resume_with_a_rebuilt_ecu_from_the_path(tmp_path, monkeypatch):
    (program := tmp_path / "my_ecu").touch(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "project").mkdir()
    (config := tmp_path / "project/bench.toml").write_text('ecu.command = ["my_ecu"]')
    store = sweep_of(tmp_path, "friction=0.5,1", config=config).store
    store.open(9, resume=False, force=False)
    store.add([{"verdict": "pass", "task": 0}])
    store.close()
    program.write_text("rebuilt")
    with pytest.raises(InputError, match="other keys, values or files"):
        sweep_of(tmp_path, "friction=0.5,1", config=config).store.open(9, False, False)
