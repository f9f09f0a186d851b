"""What a user waits for: start-up, the first compile and lockstep. And memory over an hour."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import can
import psutil

from benchmarks.table import Row, main
from hilbench import Bench, load_config
from hilbench.bench.config import DEMO

HILBENCH = [sys.executable, "-m", "hilbench"]
ALONE = ["--set", "link.channel=benchmark", "--set", 'telemetry.endpoint="tcp://127.0.0.1:*"']
_HOUR = """
import hilbench, pathlib
laps = [[t, 90 if t % 60 else 40] for t in range(0, 3601, 20)]
driver = {"acc_on": True, "acc_set_speed_kph": 120, "steering": "lane"}
tables = {"ecu": {"stub": ["esc", "abs", "acc", "aeb"]}, "driver": driver,
          "traffic": {"lead": {"speed_kph": laps}}, "telemetry": {"endpoint": "tcp://127.0.0.1:*"}}
with hilbench.Bench(hilbench.load_config(tables).private(), lockstep=True) as bench:
    for seconds in (300, 3300):
        bench.run(seconds)
        print(pathlib.Path("/proc/self/status").read_text())
"""


def command_s(*arguments: object) -> float:
    """The best of three."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        subprocess.run([*HILBENCH, *map(str, arguments)], capture_output=True, check=True)
        times.append(time.perf_counter() - began)
    return min(times)


def first_frame_s(**environment: str) -> float:
    with can.Bus(interface="hilbench", channel="benchmark") as bus:
        began = time.perf_counter()
        command, quiet = [*HILBENCH, "run", *ALONE], subprocess.DEVNULL
        with subprocess.Popen(
            command, env=os.environ | environment, stdout=quiet, stderr=quiet
        ) as process:
            assert bus.recv(300)
            seconds = time.perf_counter() - began
            process.terminate()
    return seconds


def lockstep_ratio() -> float:
    command = [*HILBENCH, "run", "--lockstep", "--json", *ALONE]
    summary = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return summary["sim_s"] / summary["wall_s"]


def ecu_share() -> float:
    """Of the demo's wall time in lockstep, in per cent."""
    with Bench(load_config().private(), lockstep=True) as bench:
        ecu, wall_s = psutil.Process(bench.session.ecu.pid), 0.0
        before = sum(ecu.cpu_times()[:2])
        for _ in range(10):
            bench.restart()
            wall_s += bench.run().wall_s
        return 100 * (sum(ecu.cpu_times()[:2]) - before) / wall_s


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as empty:
        cold = first_frame_s(NUMBA_CACHE_DIR=empty)
    warm = min(first_frame_s() for _ in range(4))
    ratio = sorted(lockstep_ratio() for _ in range(5))[2]
    help_s, check_s = command_s("--help"), command_s("check", Path(DEMO))
    status = subprocess.check_output([sys.executable, "-c", _HOUR], text=True)
    early, late = (int(kb) / 1024 for kb in re.findall(r"VmHWM:\s+(\d+)", status))
    return [
        Row(
            "Lockstep with the software ECU, on the demo",
            ratio,
            "x real time",
            "100x",
            ratio >= 100,
        ),
        Row("... of which the ECU's own process takes", ecu_share(), "%"),
        Row("`hilbench --help`", help_s, "s", "0.3 s", help_s <= 0.3),
        Row("`hilbench check`", check_s, "s", "1 s", check_s <= 1),
        Row("`hilbench run` to its first frame", warm, "s", "1.5 s", warm <= 1.5),
        Row("... with the first compile", cold, "s", "30 s", cold <= 30),
        Row("Peak memory after a simulated hour", late, "MB", "400 MB", late < 400),
        Row(
            "... growth since its fifth minute",
            late - early,
            "MB",
            "flat: under 2%",
            late < 1.02 * early,
        ),
    ]


if __name__ == "__main__":
    main(measure)
