"""The size of a recording, and how fast it replays and exports."""

import tempfile
import time
import tracemalloc
from pathlib import Path

import hilbench
from benchmarks.table import Row, main
from hilbench.telemetry.export import export

_SECONDS = 20  # the demo, in real time


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "demo.mcap")
        with hilbench.Bench(hilbench.load_config().private()) as bench:
            bench.record(path)
            bench.run(_SECONDS)
        megabytes = path.stat().st_size / 1e6 * 3600 / _SECONDS
        recording = hilbench.Recording(path)
        with hilbench.Replay(recording) as replay:
            summary = replay.check()
        speed = summary.sim_s / summary.wall_s
        rows = [
            Row(
                "An hour at 1 kHz, scaled from the demo", megabytes, "MB", "< 500", megabytes < 500
            ),
            Row("Replay, with every tick checked", speed, "x real time", ">= 100", speed >= 100),
        ]
        for suffix in (".csv", ".parquet", ".mf4", ".blf"):
            target = path.with_suffix(suffix)
            export(recording, target)  # which also imports its library
            began = time.perf_counter()
            export(recording, target, overwrite=True)
            rate = _SECONDS / (time.perf_counter() - began)
            rows.append(Row(f"Export to {suffix}", rate, "x real time"))
        tracemalloc.start()
        export(recording, path.with_suffix(".mf4"), overwrite=True)
        rows.append(
            Row("Export to .mf4, peak heap", tracemalloc.get_traced_memory()[1] / 1e6, "MB")
        )
        tracemalloc.stop()
    return rows


if __name__ == "__main__":
    main(measure)
