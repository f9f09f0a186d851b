"""The real-time soak: python -m benchmarks.soak [MINUTES]

The demo is started again and again while it is recorded and watched. Every two seconds a random
fault hits the link, or a stranger joins the bus, sends a frame that is too short, and leaves.
Growth is the median of the last quarter less that of the second; the first is for warming up.
"""

import argparse
import random
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import can
import numpy as np
import psutil

import hilbench
from benchmarks.accounts import accounts, listening
from benchmarks.table import Row, markdown
from benchmarks.watched import NAME, Watched, watched
from hilbench.bench.config import Config
from hilbench.errors import RunError
from hilbench.telemetry.control import Address, Client

SAMPLE_S, SAMPLES_PER_START = 2.0, 10
FLAT_SHARE, FLAT_DESCRIPTORS, CLOSED = 0.05, 2, 1e-12
_KINDS = ("drop", "silence", "delay", "bad_crc", "frozen_counter", "stranger")

Footprint = tuple[float, int]


def footprint(processes: list[psutil.Process]) -> Footprint:
    """Private memory in MB. A library counts while no other process has it loaded."""
    memory = descriptors = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            memory += process.memory_full_info().uss
            descriptors += process.num_fds()
    return memory / 1e6, descriptors


def disturb(kind: str, client: Client, config: Config, dice: random.Random) -> None:
    mapping = config.mapping
    if kind == "stranger":
        can_id = dice.choice(mapping.codec.received["can_id"].tolist())
        with can.Bus(interface="hilbench", channel=NAME) as bus:
            bus.send(can.Message(arbitration_id=can_id, is_extended_id=False, data=b"\1\2"))
        return
    messages = [*mapping.sent_names, "send.*"]
    if kind not in ("bad_crc", "frozen_counter"):
        messages += [*mapping.received_names, "receive.*", "*"]
    fault = {"kind": kind, "message": dice.choice(messages), "for_s": dice.uniform(0.02, 1)}
    fault |= {"value": dice.random()} if kind == "drop" else {}
    fault |= {"delay_ms": dice.randint(1, 200)} if kind == "delay" else {}
    client.call("inject", fault=fault)


def drive(rig: Watched, config: Config, count: int) -> tuple[list[Row], int]:
    """Also returns the number of strangers."""
    samples: dict[str, list[Footprint]] = {}
    clocks, dice, kinds = set(), random.Random(0), []
    with Client(Address(NAME)) as client:
        for step in range(count):
            if step % SAMPLES_PER_START == 0:
                client.call("start")
            if step == len(kinds):
                kinds += dice.sample(_KINDS, len(_KINDS))
            disturb(kinds[step], client, config, dice)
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
        rows += flatness(what, series)
    return rows, kinds[:count].count("stranger")


def flatness(what: str, series: list[Footprint]) -> list[Row]:
    quarters = [np.median(part, axis=0) for part in np.array_split(np.array(series), 4)]
    (memory, descriptors), (grown, opened) = quarters[1], quarters[3] - quarters[1]
    most, few = FLAT_SHARE * memory, opened <= FLAT_DESCRIPTORS
    return [
        Row(f"{what}: growth from {memory:.0f} MB", grown, "MB", f"{most:.1f} MB", grown <= most),
        Row(f"... from {descriptors:.0f} descriptors", opened, "", str(FLAT_DESCRIPTORS), few),
    ]


def audit(recording: hilbench.Recording) -> list[Row]:
    books = recording.read("books.residual", "books.flow")
    worst = float(np.abs(books["books.residual"]).max() / books["books.flow"].max())
    ticks, seconds = sum(map(len, recording.logs("ticks"))), recording["elapsed"][-1]
    with hilbench.Replay(recording) as replay:
        try:
            replay.check()
        except RunError as error:
            print(error, file=sys.stderr)
    exact, size = replay.ticks_checked, recording.path.stat().st_size / 1e6 * 3600 / seconds
    return [
        Row("Largest residual over largest flow", worst, "", f"{CLOSED:g}", worst <= CLOSED),
        Row("Ticks that replay bit for bit", exact, "", f"all {ticks:,}", exact == ticks),
        Row("The recording, per hour", size, "MB", "< 500", size < 500),
    ]


def soak(minutes: float) -> list[Row]:
    config = hilbench.load_config()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "soak.mcap")
        with listening(NAME) as heard, watched(path) as rig:
            rows, strangers = drive(rig, config, max(round(minutes * 60 / SAMPLE_S), 8))
        recording = hilbench.Recording(path)
        if recording.warnings:
            sys.exit(f"the soak is invalid: {recording.warnings[0]}")
        return [*rows, *accounts(recording, config, heard, strangers), *audit(recording)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", nargs="?", type=float, default=30.0)
    table = soak(parser.parse_args().minutes)
    print(markdown(table))
    sys.exit(any(row.met is not None and not row.met for row in table))
