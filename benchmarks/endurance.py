"""A simulated day in lockstep: python -m benchmarks.endurance [HOURS]

ACC follows a car that changes speed every minute. The day holds 2^32 us and 2^32 ns many times
over, and every message counter wraps half a million times.
"""

import random
import sys

import psutil

from benchmarks.table import Row, main
from hilbench import Bench, load_config

TABLES = {
    "bench": {"duration_s": 0},
    "ecu": {"stub": ["esc", "abs", "acc", "aeb"]},
    "start": {"speed_kph": 80},
    "driver": {"acc_on": True, "acc_set_speed_kph": 130, "steering": "lane"},
    "traffic": {"lead": {"speed_kph": 80, "gap_m": 45}},
    "telemetry": {"endpoint": "tcp://127.0.0.1:*"},
}


def measure(hours: float = 24.0) -> list[Row]:
    dice, process, memory_mb, closing = random.Random(0), psutil.Process(), [], []
    minutes = round(60 * hours)
    with Bench(load_config(TABLES).private(), lockstep=True) as bench:
        for minute in range(minutes):
            bench.play(set={"lead.speed_kph": dice.uniform(40, 110)}, over_s=15)
            summary = bench.run(60)
            closing.append(abs(bench["speed"] - bench["lead.speed"]))
            memory_mb.append(process.memory_info().rss / 1e6)
            if minute % 60 == 0:
                print(f"{minute // 60:2} h: {memory_mb[-1]:.1f} MB", file=sys.stderr)
        periods_ns = bench.config.mapping.codec.sent["period_ns"]
    frames, books = summary.frames, summary.books
    due = int((minutes * 60 * 10**9 // periods_ns).sum())
    extra = frames.sent - due  # those of the hold before the clock starts
    faults = frames.rejected + frames.dropped + len(summary.invalid)
    residual, following = abs(books["residual"]) / books["flow"], sum(c < 0.2 for c in closing)
    early, late = memory_mb[min(5, minutes - 1)], memory_mb[-1]
    return [
        Row("Simulated", summary.sim_s / 3600, "h", f"{hours:g} h", summary.ticks == minutes * 6e4),
        Row(f"Frames sent beyond the {due:,} due", extra, "", "the hold's", 0 <= extra < 100),
        Row("Frames rejected or dropped, and doubts", faults, "", "none", not faults),
        Row(
            "Minutes at whose end ACC had the lead's speed",
            following,
            "",
            f"all {minutes:,}",
            following == minutes and summary.impact_speed_mps is None,
        ),
        Row("Residual over flow", residual, "", "1e-12", residual < 1e-12),
        Row("Memory at the end", late, "MB", "400 MB", late < 400),
        Row("... growth since minute 5", late - early, "MB", "flat: under 2%", late < 1.02 * early),
        Row("... in the second half", late - memory_mb[minutes // 2], "MB"),
    ]


if __name__ == "__main__":
    main(lambda: measure(*map(float, sys.argv[1:2])))
