"""The codec on a full vehicle bus, against cantools with autosar-e2e, and loading DBCs."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cantools
import e2e
import numba
import numpy as np

from benchmarks.table import Row, main
from hilbench import Bench, frames, load_config
from hilbench.quantities import BY_NAME, NEUTRAL
from hilbench.signals.codec import ACCEPTED, Codec, decode, encode, find
from hilbench.signals.mapping import Bus, Mapping, build_mapping

MESSAGES, SIGNALS, PERIOD_MS = 100, 20, 25  # a full bus: 2,000 signals, 4,000 frames/s
TICK_US = 1000
LISTENER = "import can, os, sys\nbus = can.Bus()\nos.mkdir(sys.argv[1])\nfor frame in bus: pass"
LARGEST_DBC = Path(__file__).resolve().parents[2] / "shared/can/dbc/vw_mqb.dbc"
SOURCES = ("speed", "wheel_speed_fl", "wheel_speed_fr", "wheel_speed_rl", "wheel_speed_rr")
PAYLOAD = [f"S{number}" for number in range(SIGNALS - 2)]
SPEED_KPH = 0.2
Job = Callable[[], int]  # returns the number of frames it handled


def write_bus(path: Path, messages: int) -> Path:
    """Eight-byte messages, each with a CRC, a counter and scaled signals in all its other bits."""
    lines = ['VERSION ""', "BS_:", "BU_: CAR ECU"]
    for number in range(messages):
        lines += [
            f"BO_ {number + 1} M{number}: 8 CAR",
            ' SG_ CRC : 0|8@1+ (1,0) [0|255] "" ECU',
            ' SG_ COUNTER : 8|4@1+ (1,0) [0|15] "" ECU',
        ]
        for at, name in enumerate(PAYLOAD):
            start, width = (12 + 3 * at, 3) if at < 17 else (63, 1)
            lines.append(f' SG_ {name} : {start}|{width}@1+ (0.5,-0.25) [0|0] "km/h" ECU')
    path.write_text("\n".join(lines) + "\n")
    return path


def message_tables(messages: int, side: str) -> dict[str, Any]:
    signals = {name: SOURCES[at % 5] for at, name in enumerate(PAYLOAD)} if side == "send" else {}
    return {
        f"M{number}": {
            "period_ms": PERIOD_MS,
            "checksum": {"scheme": "e2e_p11", "data_id": number},
            "signals": signals,
        }
        for number in range(messages)
    }


def map_bus(dbc: Path, messages: int, side: str) -> Mapping:
    tables = message_tables(messages, side)
    send, receive = (tables, {}) if side == "send" else ({}, tables)
    return build_mapping([Bus("can", dbc)], send, receive, dbc.parent)


@numba.njit(_nrt=False)
def encode_all(codec: Codec, values: np.ndarray, batch: np.ndarray) -> None:
    for at in range(len(batch)):
        encode(codec, at % len(codec.sent), values, batch[at], np.int64(0))


@numba.njit(_nrt=False)
def decode_all(codec: Codec, values: np.ndarray, batch: np.ndarray) -> int:
    accepted = 0
    for at in range(len(batch)):
        accepted += decode(codec, find(codec, batch[at]), batch[at], at, values) == ACCEPTED
    return accepted


def best_us(*jobs: Job) -> list[float]:
    """Microseconds a frame for each job. They take turns, so a busy spell hits them all."""
    times = np.empty((40, len(jobs)))
    for turn in times:
        for at, job in enumerate(jobs):
            start = time.perf_counter()
            frames_done = job()
            turn[at] = (time.perf_counter() - start) * 1e6 / frames_done
    return times.min(axis=0).tolist()


class FullBus:
    def __init__(self, folder: str, messages: int) -> None:
        self.dbc = write_bus(Path(folder, f"{messages}.dbc"), messages)
        start = time.perf_counter()
        self.sender = map_bus(self.dbc, messages, "send").codec
        self.mapping_s = time.perf_counter() - start
        self.values = NEUTRAL.copy()
        self.values[[BY_NAME[name].cell for name in SOURCES]] = SPEED_KPH / 3.6
        self.batch = np.zeros(15_000, frames.FRAME)  # whole counter cycles, to be replayed

    def encode(self) -> int:
        encode_all(self.sender, self.values, self.batch)
        return len(self.batch)

    def decoder(self) -> Job:
        receiver = map_bus(self.dbc, len(self.sender.sent), "receive").codec

        def job() -> int:
            assert decode_all(receiver, self.values, self.batch) == len(self.batch)
            return len(self.batch)

        return job

    def peer(self) -> Job:
        """The same frames from cantools and autosar-e2e, given values in the signals' unit."""
        messages = cantools.database.load_file(self.dbc).messages
        signals = {"CRC": 0, "COUNTER": 0} | dict.fromkeys(PAYLOAD, SPEED_KPH)

        def job() -> int:
            for number, message in enumerate(messages):
                data = bytearray(message.encode(signals, strict=False))
                e2e.p11.e2e_p11_protect(data, data_id=number, increment_counter=False)
            assert data == bytes(self.batch[number]["data"][:8])
            return len(messages)

        return job

    def tick_us(self) -> float:
        """The mean work of a whole real-time tick that sends this bus to another process."""
        messages, joined = len(self.sender.sent), self.dbc.with_suffix(".joined")
        config = {
            "link": {"dbc": str(self.dbc), "bitrate": 0},
            "ecu": {"command": [sys.executable, "-c", LISTENER, str(joined)]},
            "start": {"speed_kph": SPEED_KPH},
            "send": message_tables(messages, "send"),
        }
        with Bench(load_config(config).private()) as bench:
            while not joined.exists():
                bench.run(0.2)
            trace = bench.trace("work")
            bench.run(3)
            return float(trace["work"].mean()) * 1e6


def load_s(dbc: Path) -> float:
    """In a new process, so that the imports count."""
    script = (
        "import pathlib, sys, time; start = time.perf_counter();"
        "from hilbench.signals.dbc import load_dbc; load_dbc(pathlib.Path(sys.argv[1]));"
        "print(time.perf_counter() - start)"
    )
    return min(float(subprocess.check_output([sys.executable, "-c", script, dbc])) for _ in "123")


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        full, tenfold = FullBus(folder, MESSAGES), FullBus(folder, 10 * MESSAGES)
        jobs = full.encode, full.decoder(), full.peer(), tenfold.encode
        encode_us, decode_us, peer_us, tenfold_us = best_us(*jobs)
        tick_us, tenfold_tick_us = full.tick_us(), tenfold.tick_us()
    share, growth, speed_up = (
        100 * tick_us / TICK_US,
        tenfold_tick_us / tick_us,
        peer_us / encode_us,
    )
    rows = [
        Row("Encode 20 signals with E2E profile 11", encode_us, "us"),
        Row("The same in cantools and autosar-e2e", peer_us, "us"),
        Row("Encoding against those", speed_up, "x faster", "10x", speed_up >= 10),
        Row("Check and decode that frame", decode_us, "us"),
        Row("Mean work of a 1 ms tick, sending a full bus", share, "%", "under 5%", share < 5),
        Row("Encode that frame on ten times the bus", tenfold_us, "us"),
        Row("That tick with ten times the bus", growth, "x the cost", "at most 10x", growth <= 10),
        Row("Load and map the full bus", full.mapping_s, "s"),
        Row("Load and map ten times that bus", tenfold.mapping_s, "s"),
    ]
    if LARGEST_DBC.exists():
        seconds = load_s(LARGEST_DBC)
        rows.append(Row("Load vw_mqb.dbc, with imports", seconds, "s", "under 1 s", seconds < 1))
    return rows


if __name__ == "__main__":
    main(measure)
