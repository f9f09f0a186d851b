"""The same cases on the wall clock. On a busy machine a late bench is a right answer."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest

from hilbench import Bench
from hilbench.procedures.plan import Plan, load_test_config, parked
from hilbench.procedures.suite import run_plan
from hilbench.quantities import BY_NAME

QUICK = [
    "procedure.sine-with-dwell.a_deg=27.4",
    "procedure.lka.speeds_kph=60",
    "procedure.acc.speed_kph=60",
    "procedure.robustness.speed_kph=60",
    "procedure.robustness.fault_s=1",
    "procedure.step-steer.speed_kph=60",
    "procedure.steady-circle.radius_m=40",
]
FAMILIES = [
    ["sine-with-dwell/left-last", "lka/keep-60-0.5-left"],
    ["aeb-ncap/CPNA-20-25", "abs/adhesion-0.8", "lane-change/left-40"],
    ["acc/next-lane-left", "aeb-r152/stopped-20"],
    ["robustness/IMU-silence"],
    ["step-steer/left"],
    ["steady-circle/left"],
]
BUSY = ("the bench was", "the ECU was", "the ECU never answered", "not run")


def passed_or_starved(result):
    """A busy machine can also hold up the software ECU alone, which is then rightly judged late."""
    if result["verdict"] == "invalid" and result["reason"].startswith(BUSY):
        return True
    return result["verdict"] == "pass" or result["response_us"]["max"] > 30_000


def run(titles, lockstep, sink=None, overrides=()):
    config = load_test_config(None, [*QUICK, *overrides])
    plan = Plan(config, [title.partition("/")[0] for title in titles], titles)
    with Bench(parked(config).private(), lockstep) as bench:
        if sink:
            bench.add_sink(sink)
        return list(run_plan(bench, plan))


def test_one_case_of_each_family_gets_the_same_verdict_on_both_clocks():
    def both(titles):
        chosen = [*(t.partition("/")[0] for t in titles), *(f"--case={t}" for t in titles)]
        command = [sys.executable, "-m", "hilbench", "test", "--json", "--no-recordings", *chosen]
        command += [f"--set={override}" for override in QUICK]
        done = (subprocess.run([*command, clock], capture_output=True) for clock in clocks)
        return [json.loads(each.stdout)["results"] for each in done]

    clocks, compared = ("--lockstep", "--realtime"), 0
    with ThreadPoolExecutor(len(FAMILIES)) as pool:  # they mostly wait
        pairs = list(pool.map(both, FAMILIES))
    for stepped, timed in pairs:
        assert {result["verdict"] for result in stepped} == {"pass"}
        for result in timed:
            assert passed_or_starved(result), result
            compared += result["verdict"] == "pass"
            assert result["digest"] is None
    print(f"{compared} cases were valid in real time")


def test_between_cases_the_bus_goes_on_and_no_signal_of_the_car_jumps():
    batches = []
    titles = ["sine-with-dwell/left-last", "sine-with-dwell/right-1.5A"]
    overrides = ["procedure.sine-with-dwell.speed_kph=40"]
    results = run(titles, False, batches.append, overrides)
    assert all(map(passed_or_starved, msgspec.to_builtins(results)))
    if any(batch.lost for batch in batches) or "ready" in results[-1].reason:
        pytest.skip("the machine was too busy to drive and record both cases")
    rows = np.concatenate([batch.rows for batch in batches])
    column = {name: rows[:, quantity.cell] for name, quantity in BY_NAME.items()}
    assert (column["speed"][0], column["gear"][0], column["standstill"][-1]) == (0, 0, 1)
    assert (np.diff(column["tick"]) == 1).all()
    # In a millisecond, even the robot and the tyres at their limit change no more than this.
    most = {"speed": 0.02, "wheel_speed_fl": 0.3, "yaw_rate": 0.02, "steer_wheel_angle": 0.03}
    for name, step in most.items():
        assert np.abs(np.diff(column[name])).max() < step, name


# Each attempt goes on until it has been stalled, however slow the machine.
STALLING = """
import subprocess, sys, threading, time
import hilbench, msgspec
from hilbench.procedures import plan, suite

def stall(bench, left):
    while True:
        time.sleep(0.01)
        if bench["user_0"] and not bench["user_1"]:
            if (left := left - 1) >= 0:
                subprocess.run(["sh", "-c", "kill -STOP $PPID; sleep 0.05; kill -CONT $PPID"])
            bench.set(user_1=1)

with hilbench.Bench(plan.load_test_config().private()) as bench:
    threading.Thread(target=stall, args=(bench, int(sys.argv[1])), daemon=True).start()
    (result,) = suite.run_procedures(bench, ["idle.py"])
print(msgspec.json.encode(result).decode())
"""


@pytest.mark.parametrize("stalls", [3, 1])
def test_a_stalled_bench_makes_that_attempt_invalid(tmp_path, stalls):
    """The judge would pass anything, so only the bench's own books can say invalid."""
    (tmp_path / "idle.py").write_text(
        "from hilbench.procedures.findings import Findings\n"
        "from hilbench.procedures.procedure import Case, Procedure\n"
        "def judge(run):\n"
        "    found = Findings()\n"
        "    found.require('speed', run['speed'].max(), '<', 1)\n"
        "    return found\n"
        "begin, end = {'at_s': 0.3, 'set': {'user_0': 1}}, {'when': 'user_1', 'stop': True}\n"
        "scenario = {'event': [begin, end | {'delay_s': 0.1}]}\n"
        "PROCEDURE = Procedure('idle', '', lambda s: [Case('only', scenario, ['speed'], judge)])\n"
    )
    command = [sys.executable, "-c", STALLING, str(stalls)]
    result = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE).stdout)
    assert result["retried"][0].startswith(BUSY)
    if stalls == 3 or result["verdict"] != "pass":
        assert (result["verdict"], result["criteria"]) == ("invalid", [])
        assert result["reason"].startswith(BUSY) and len(result["retried"]) == 2
