"""Unmodified SocketCAN firmware on its own timers, under with-vcan's steady clock and host load.

    python -m benchmarks.steady [RUNS]

Each run opens a new bench and starts a new ECU, in real time. All share one boot of the guest.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack

from benchmarks.table import Row, main
from hilbench import Bench, load_config, shipped

RUNS = 20
SECONDS = 3.0
BUSY_PER_CORE = 1


def _play(firmware: str, runs: int) -> None:
    """In the guest: print a line for each run."""
    overrides = {
        "link": {"interface": "socketcan", "channel": "vcan0", "bitrate": 500_000},
        "ecu": {"command": [firmware]},
    }
    config = load_config(shipped.CONFIGS / "uart.toml", overrides).private()
    for run in range(runs):
        with Bench(config) as bench:
            summary = bench.run(SECONDS)
            slowed = bench["acc_active"] == 1 and bench["speed_kph"] < 85
        assert summary.lateness_us
        clean = summary.timing == "ok" and not summary.invalid and not summary.frames.rejected
        good = slowed and clean and not summary.missed
        print(json.dumps([good, summary.missed, summary.lateness_us.max]), flush=True)
        print(f"{run + 1} of {runs}: {'valid' if good else 'not valid'}", file=sys.stderr)


def measure(runs: int = RUNS) -> list[Row]:
    environment = os.environ | {
        "NUMBA_CPU_NAME": "generic"
    }  # so the guest can use what is compiled
    warm_up = ["-m", "hilbench", "run", "--lockstep", "--json", "--set", "bench.duration_s=0.1"]
    warm_up += ["--set", 'telemetry.endpoint=""', "--set", f"link.channel=steady-{os.getpid()}"]
    subprocess.run([sys.executable, *warm_up], env=environment, check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as load:
        sources = shipped.ROOT / "firmware_stubs" / "c"
        subprocess.run(["make", "-s", "-C", sources, "linux", f"BUILD={folder}"], check=True)
        busy = BUSY_PER_CORE * len(os.sched_getaffinity(0))
        for _ in range(busy):
            spin = f"import os\nwhile os.getppid() == {os.getpid()}: pass"
            load.callback(load.enter_context(subprocess.Popen([sys.executable, "-c", spin])).kill)
        script = f"from benchmarks.steady import _play; _play({folder + '/acc'!r}, {runs})"
        printed = subprocess.run(
            [sys.executable, "-m", "hilbench.vcan", sys.executable, "-c", script],
            env=environment | {"WITH_VCAN_STEADY": "1", "WITH_VCAN_TIMEOUT": "7200"},
            stdout=subprocess.PIPE,
            check=True,
        ).stdout
    good, missed, latest = zip(*map(json.loads, printed.splitlines()), strict=True)
    what = f"Steady-clock runs of {SECONDS:g} s that were valid, beside {busy} busy processes"
    return [
        Row(what, sum(good), f"of {runs}", "all", sum(good) == runs),
        Row("Ticks missed in them", sum(missed), "ticks", "none", not any(missed)),
        Row("Their worst wake lateness, in the guest's time", max(latest), "us"),
    ]


if __name__ == "__main__":
    main(lambda: measure(*map(int, sys.argv[1:2])))
