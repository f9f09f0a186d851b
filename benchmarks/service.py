"""What watching costs the loop, and how long a value takes to reach the screen."""

import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from playwright.sync_api import Page

from benchmarks.table import Row, main
from benchmarks.watched import NAME, served, watched
from hilbench import RemoteBench

SECONDS, CHANGES = 12, 40

# Notes the wall time of the first task after the frame that paints each new friction.
_STOPWATCH = """() => {
    const readout = document.getElementById("mu");
    window.painted = {};
    new MutationObserver(() => {
        const text = readout.textContent;
        requestAnimationFrame(() => setTimeout(() => { painted[text] ??= Date.now(); }));
    }).observe(readout, { characterData: true, childList: true, subtree: true });
}"""


def lateness_p99_us(bench: RemoteBench) -> float:
    bench.start()
    trace = bench.trace("lateness")
    bench.run(SECONDS)
    return float(np.percentile(trace["lateness"], 99) * 1e6)


def delays_ms(bench: RemoteBench, page: Page) -> np.ndarray:
    """From before the request that sets a value, so the request's own time is included."""
    bench.swap({"driver": {"speed_hold_kph": 50}})
    page.evaluate(_STOPWATCH)
    asked, pause = {}, random.Random(0)
    for step in range(CHANGES):
        asked[text := f"{1.1 + step / 100:.2f}"] = time.time() * 1e3
        bench.set(mu=float(text))
        time.sleep(pause.uniform(0.2, 0.25))
    painted = page.evaluate("painted")
    return np.array([painted.get(text, np.inf) - at for text, at in asked.items()])


def cpu_s(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def measure() -> list[Row]:
    with served(), RemoteBench(NAME) as bench:
        bare = lateness_p99_us(bench)
    with TemporaryDirectory() as folder, watched(Path(folder)) as rig, RemoteBench(NAME) as bench:
        groups = {"the dashboard's server": [rig.dashboard], "Chromium, no GPU": rig.browser()}
        before = {what: cpu_s(group) for what, group in groups.items()}
        loaded = lateness_p99_us(bench)
        shares = {what: (cpu_s(group) - before[what]) / SECONDS for what, group in groups.items()}
        delays = delays_ms(bench, rig.page)
    return [
        Row("Wake lateness p99: no telemetry, no recording", bare, "us"),
        Row(
            "... with a recording, a dashboard and ten subscribers, one stalled",
            loaded,
            "us",
            "at most 2x, or under 20 us",
            loaded <= 2 * bare or loaded < 20,
        ),
        Row("From a request to its value on the screen: median", float(np.median(delays)), "ms"),
        Row(f"... longest of {CHANGES}", delays.max(), "ms", "150 ms", bool(delays.max() <= 150)),
        *(Row(f"Share of a core: {what}", 100 * share, "%") for what, share in shares.items()),
    ]


if __name__ == "__main__":
    main(measure)
