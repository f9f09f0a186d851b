"""Kills and freezes at random moments: python -m benchmarks.chaos [TRIALS [SEED]]

The ECU under test brakes for a car in the next lane, and the procedure forbids that. So a pass is
always false, and it is just what a dead ECU would get from a careless bench. Each trial hits one
process once: with SIGKILL, with a pause of up to a second, or with SIGSTOP for good.
"""

import ctypes
import json
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import hilbench
from benchmarks.table import Row, main

HILBENCH = [sys.executable, "-m", "hilbench"]
HANG_S, ORPHAN_S = 120.0, 5.0
_PR_SET_CHILD_SUBREAPER = 36

PROCEDURE = """
from hilbench.procedures.findings import Findings
from hilbench.procedures.procedure import Case, Procedure
from hilbench.settings import Table

class Parameters(Table, frozen=True):
    cases: int = 1
    gap_m: float = 8.0

def judge(run):
    found = Findings()
    found.require("speed lost", 15 - run["speed_kph"].min(), "<=", 3, "km/h")
    return found

def cases(setup):
    for n in range(setup.parameters.cases):
        scenario = {
            "start": {"speed_kph": 15},
            "traffic": {"parked": {"gap_m": setup.parameters.gap_m, "lateral_m": 2.5}},
            "event": [{"at_s": 3, "stop": True}],
        }
        yield Case(str(n), scenario, ["speed"], judge)

PROCEDURE = Procedure("beside", "A car in the next lane", cases, Parameters)
"""
CONFIG = """
[ecu]
stub = ["aeb", "abs"]
calibration = "wide.toml"
start_timeout_s = 8
step_timeout_s = 2
"""
_TEST = "test beside.py --config bench.toml"
JOBS = {  # the command, and whom a trial may hit
    "lockstep": (f"{_TEST} --lockstep --set procedure.beside.cases=40", ("ECU", "bench")),
    "real time": (_TEST, ("ECU", "bench")),
    "run": (
        "run bench.toml --record run.mcap --set bench.duration_s=3 --set link.channel={name} "
        "--set telemetry.endpoint=ipc://telemetry",
        ("ECU", "bench", "subscriber"),
    ),
    "sweep": (
        "sweep beside.py --config bench.toml --vary gap_m=7:9:0.05 --workers 2 --timeout-s 8",
        ("ECU", "worker", "worker", "bench"),
    ),
}
SUBSCRIBER = """
import zmq
socket = zmq.Context().socket(zmq.SUB)
socket.connect("ipc://telemetry")
socket.subscribe("")
while True:
    socket.recv_multipart()
"""
_MARKS = {"ECU": "firmware_stubs", "worker": "hilbench.campaign.sweep.child"}
FAULTS = ("Hangs", "Orphans", "False passes", "Recordings that do not open", "Tracebacks")


def named(bench: psutil.Popen, who: str) -> list[psutil.Process]:
    found = []
    for child in bench.children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * (_MARKS[who] in child.cmdline())
    return found


def hit(victim: psutil.Process, how: str, dice: random.Random) -> None:
    victim.kill() if how == "kill" else victim.suspend()
    if how == "pause":
        time.sleep(dice.uniform(0.02, 1))
        victim.resume()


def orphans() -> int:
    """Whatever a trial leaves behind has become a child of this process."""
    _, alive = psutil.wait_procs(psutil.Process().children(recursive=True), ORPHAN_S)
    for process in alive:
        print("orphan:", process, process.cmdline(), file=sys.stderr)
        process.kill()
    return len(alive)


def passes(folder: Path) -> int:
    count = 0
    if document := (folder / "stdout").read_text():
        count += sum(r["verdict"] == "pass" for r in json.loads(document).get("results", ()))
    for part in folder.glob("hilbench-sweep/*.parquet"):
        import pyarrow.parquet

        count += pyarrow.parquet.read_table(part)["verdict"].to_pylist().count("pass")
    return count


def trial(job: str, who: str, how: str, within_s: float, dice: random.Random) -> Counter[str]:
    """The moment is counted from the ECU's start, so that it seldom falls among the imports."""
    with tempfile.TemporaryDirectory() as name:
        folder, counts = Path(name), Counter[str]()
        (folder / "beside.py").write_text(PROCEDURE)
        (folder / "bench.toml").write_text(CONFIG)
        (folder / "wide.toml").write_text("car.width_m = 7")
        with (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as err:
            command = [*HILBENCH, *JOBS[job][0].format(name=folder.name).split(), "--json"]
            bench = psutil.Popen(command, cwd=folder, stdout=out, stderr=err)
        subscriber = psutil.Popen([sys.executable, "-c", SUBSCRIBER], cwd=folder)
        while bench.poll() is None and not named(bench, "ECU"):
            time.sleep(0.05)
        began = time.monotonic()
        with suppress(psutil.NoSuchProcess, IndexError):  # it has ended already
            time.sleep(dice.uniform(0, within_s))
            others = {"bench": [bench], "subscriber": [subscriber]}
            if who and bench.poll() is None:
                hit(dice.choice(others.get(who) or named(bench, who)), how, dice)
                counts["hits"] += 1
        try:
            code = bench.wait(HANG_S)
        except psutil.TimeoutExpired:
            code, counts["Hangs"] = None, 1
            bench.kill()
        counts["ms"] = round(1e3 * (time.monotonic() - began))
        subscriber.kill()
        counts["Orphans"] = orphans()
        errors = (folder / "stderr").read_text()
        counts["Tracebacks"] = int("Traceback" in errors)
        if job != "run":
            counts["False passes"] = passes(folder) or code == 0
        for path in folder.rglob("*.mcap"):
            try:
                hilbench.Recording(path).read("speed")
                counts["recordings"] += 1
            except hilbench.InputError as error:
                empty = "before its first tick" in str(error)
                print(error, file=sys.stderr)
                counts["empty" if empty else "Recordings that do not open"] += 1
        if not who and code != (job != "run"):
            sys.exit(f"the undisturbed {job} job exits with {code}:\n{errors}")
        if faults := [fault for fault in FAULTS if counts[fault]]:
            print(f"{job}, {how} {who}: {faults}, exit {code}\n{errors[-2000:]}", file=sys.stderr)
        return counts


def measure(trials: int = 200, seed: int = 0) -> list[Row]:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    dice, total = random.Random(seed), Counter[str]()
    takes_s = {job: trial(job, "", "", 0, dice)["ms"] / 1e3 for job in JOBS}
    print("undisturbed, in s:", takes_s, file=sys.stderr)
    while total["hits"] < trials:
        who = dice.choice(JOBS[job := dice.choice(list(JOBS))][1])
        how = dice.choice(["kill", "pause"] if who == "bench" else ["kill", "pause", "stop"])
        total += trial(job, who, how, takes_s[job], dice)
        print(f"{total['hits']} of {trials}: {job}, {how} {who}", file=sys.stderr)
    return [
        Row("Kills and freezes", total["hits"], ""),
        *(Row(fault, total[fault], "", "none", not total[fault]) for fault in FAULTS),
        Row("Recordings that open", total["recordings"], ""),
        Row("Files cut before their first tick, and named as such", total["empty"], ""),
    ]


if __name__ == "__main__":
    main(lambda: measure(*map(int, sys.argv[1:3])))
