"""Whether memory and descriptors stay flat: python -m benchmarks.soak [MINUTES]

The demo is started again and again, with a fault each time, while it is recorded and watched.
Growth is the median of the last quarter less that of the second; the first is for warming up.
"""

import argparse
import sys
import time
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.table import Row, markdown
from benchmarks.watched import NAME, watched
from hilbench.telemetry.control import Address, Client

SAMPLE_S, SAMPLES_PER_START = 2.0, 10
FLAT_SHARE, FLAT_DESCRIPTORS = 0.05, 2


def footprint(processes: list[psutil.Process]) -> tuple[float, int]:
    """Private memory in MB, which other programs' use of shared libraries cannot move."""
    memory = descriptors = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            memory += process.memory_full_info().uss
            descriptors += process.num_fds()
    return memory / 1e6, descriptors


def soak(minutes: float) -> list[Row]:
    samples: dict[str, list[tuple[float, int]]] = {}
    with watched() as rig, Client(Address(NAME)) as client:
        count, clocks = max(round(minutes * 60 / SAMPLE_S), 8), set()
        for step in range(count):
            if step % SAMPLES_PER_START == 0:
                client.call("start")
                client.call("inject", fault={"kind": "bad_crc", "message": "IMU", "for_s": 0.3})
            time.sleep(SAMPLE_S)
            groups = {"Bench": [rig.bench], "Dashboard": [rig.dashboard], "Browser": rig.browser()}
            for what, processes in groups.items():
                samples.setdefault(what, []).append(footprint(processes))
            clocks.add(rig.page.evaluate("document.getElementById('clock').textContent"))
            if step % 30 == 0:
                figures = ", ".join(f"{what} {s[-1][0]:.1f} MB" for what, s in samples.items())
                print(f"{step * SAMPLE_S / 60:3.0f} min: {figures}", file=sys.stderr)
        status = client.status()
    if status.failure or not status.recording:
        sys.exit(f"the soak is invalid: {status.failure or 'the recording ended'}")
    moved = len(clocks) == count
    rows = [Row("Looks at which the page had moved on", len(clocks), "", f"all {count}", moved)]
    for what, series in samples.items():
        quarters = [np.median(part, axis=0) for part in np.array_split(np.array(series), 4)]
        (memory, descriptors), (grown, opened) = quarters[1], quarters[3] - quarters[1]
        most = FLAT_SHARE * memory
        rows += [
            Row(
                f"{what}: growth from {memory:.0f} MB", grown, "MB", f"{most:.1f} MB", grown <= most
            ),
            Row(
                f"... from {descriptors:.0f} descriptors",
                opened,
                "",
                str(FLAT_DESCRIPTORS),
                opened <= FLAT_DESCRIPTORS,
            ),
        ]
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", nargs="?", type=float, default=30.0)
    print(markdown(soak(parser.parse_args().minutes)))
