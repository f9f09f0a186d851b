"""A long recording's size, replay and exports: python -m benchmarks.recording [MINUTES]

The demo is played again and again in lockstep. Real time adds jitter, which packs less well, so
one real-time demo is scaled to an hour beside it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hilbench
from benchmarks.table import Row, main

_DEMO_S = 20
_BOUNDED = 1.5  # the most that an export's memory may be, over that for a tenth of the length

# Unlike ru_maxrss, VmHWM is not inherited from the process that starts this one.
_WITH_PEAK = """
import atexit, runpy, sys
status = lambda: open("/proc/self/status").read()
atexit.register(lambda: print(status().split("VmHWM:")[1].split()[0], file=sys.stderr))
runpy.run_module("hilbench", run_name="__main__")
"""


def record(path: Path, demos: int, lockstep: bool) -> float:
    """Returns MB per hour."""
    with hilbench.Bench(hilbench.load_config().private(), lockstep) as bench:
        bench.record(path)
        for _ in range(demos):
            bench.swap(bench.config.scenario, place=True)
            bench.run(_DEMO_S)
        seconds = bench.time_s
    return path.stat().st_size / 1e6 * 3600 / seconds


def command(*words: object) -> tuple[dict, float, float]:
    """What it printed, the seconds it took from start to end, and its peak memory in MB."""
    began = time.perf_counter()
    arguments = [sys.executable, "-c", _WITH_PEAK, *map(str, words), "--json"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    return json.loads(done.stdout), time.perf_counter() - began, int(done.stderr.split()[-1]) / 1e3


def measure(minutes: float = 60.0) -> list[Row]:
    demos = max(round(minutes * 60 / _DEMO_S), 1)
    with tempfile.TemporaryDirectory() as folder:
        long, short = Path(folder, "long.mcap"), Path(folder, "short.mcap")
        stepped, timed = record(long, demos, True), record(Path(folder, "timed.mcap"), 1, False)
        record(short, max(demos // 10, 1), True)
        summary, seconds, _ = command("replay", long)
        speed = summary["sim_s"] / seconds
        rows = [
            Row(f"An hour at 1 kHz, from {minutes:g} min", stepped, "MB", "< 500", stepped < 500),
            Row(f"... from {_DEMO_S} s in real time", timed, "MB", "< 500", timed < 500),
            Row("`hilbench replay`, start to end", speed, "x real time", ">= 100", speed >= 100),
        ]
        for suffix in (".csv", ".parquet", ".mf4", ".blf"):
            out = long.with_suffix(suffix)
            most = _BOUNDED * command("export", short, out)[2]
            _, seconds, peak = command("export", long, out, "--force")
            out.unlink()
            target = f"{most:.0f} MB: {_BOUNDED:g}x that for a tenth"
            rows.append(Row(f"Export to {suffix}", summary["sim_s"] / seconds, "x real time"))
            rows.append(Row("... peak memory", peak, "MB", target, peak <= most))
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", nargs="?", type=float, default=60.0)
    main(lambda: measure(parser.parse_args().minutes))
