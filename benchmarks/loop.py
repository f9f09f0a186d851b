"""The real-time loop: work per tick, wake lateness, and 10 kHz."""

import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np

from benchmarks.codec import MESSAGES, message_tables, write_bus
from benchmarks.peers import (
    LOOP_CORE,
    OTHER_CORE,
    Timings,
    plain_bench,
    reader,
    run_peer,
    system_calls,
)
from benchmarks.table import Row, main
from hilbench import Bench, load_config, shipped
from hilbench.bench.config import Config
from hilbench.links.packets import bus_address
from hilbench.loop.priority import PRIORITY
from hilbench.settings import read_toml

ROUNDS, ROUND_S, LATENESS_S = 5, 1.0, 10
WHEELS = {f"S{i}": f"wheel_speed_{wheel}" for i, wheel in enumerate(("fl", "fr", "rl", "rr"))}


def configure(tables: dict, dbc: Path | None = None) -> Config:
    link = {"channel": "benchmark", "bitrate": 0} | ({"dbc": str(dbc)} if dbc else {})
    shared = {"link": link, "telemetry": {"endpoint": "tcp://127.0.0.1:*"}}
    return load_config(tables | shared, {"bench": {"core": LOOP_CORE}})


def four_frames(folder: str, rate_hz: int) -> Config:
    """Four messages of four signals in every tick."""
    lines = ['VERSION ""', "BU_: A B"]
    for m in range(4):
        lines.append(f"BO_ {m + 1} M{m}: 8 A")
        lines += [f' SG_ S{s} : {16 * s}|16@1- (0.01,0) [0|0] "m/s" B' for s in range(4)]
    (dbc := Path(folder, "four.dbc")).write_text("\n".join(lines) + "\n")
    send = {f"M{m}": {"period_ms": 1000 / rate_hz, "signals": WHEELS} for m in range(4)}
    return configure({"bench": {"rate_hz": rate_hz}, "send": send}, dbc)


def run_bench(config: Config, seconds: float, core: int) -> Timings:
    with Bench(config) as bench, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as far:
        far.connect(bus_address("benchmark"))
        with reader(far, core):
            bench.run(0.1)
            trace = bench.trace("lateness", "work")
            bench.run(seconds)
    return trace["lateness"], trace["work"]


def typical_us(work: np.ndarray) -> float:
    """The mean, without the slowest 1%: those are the host's stalls."""
    return float(np.sort(work)[: round(0.99 * len(work))].mean() * 1e6)


def work_rows(name: str, config: Config, core: int, least: float, most: float) -> list[Row]:
    rounds = [
        [
            typical_us(run_bench(config, ROUND_S, core)[1]),
            typical_us(run_peer(plain_bench, config, ROUND_S, core)[1]),
            typical_us(run_peer(system_calls, config, ROUND_S, core)[1]),
        ]
        for _ in range(ROUNDS)
    ]
    ours, plain, calls = np.median(rounds, axis=0)
    where = "the loop's" if core == LOOP_CORE else "the other"
    return [
        Row(f"Work per tick: {name}, reader on {where} core", ours, "us"),
        Row(
            f"... below the plain bench's {plain:.1f} us",
            plain / ours,
            "x",
            f"{least:g}x",
            plain / ours >= least,
        ),
        Row(
            f"... over its system calls' {calls:.1f} us",
            ours / calls,
            "x",
            f"at most {most:g}x",
            ours / calls <= most,
        ),
    ]


def floor_row(config: Config) -> Row:
    """With no ECU, most lockstep ticks make no system call, and nothing cools the caches."""
    with Bench(config, lockstep=True) as bench:
        trace = bench.trace("work")
        bench.run(ROUND_S)
    what = "A tick's computing alone: shipped DBC, no frame due, warm caches"
    return Row(what, float(np.median(trace["work"]) * 1e6), "us")


@contextmanager
def busy_thread() -> Iterator[None]:
    done = threading.Event()

    def spin() -> None:
        while not done.is_set():
            sum(range(1000))

    threading.Thread(target=spin, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def loaded_core() -> Iterator[None]:
    code = f"import os; os.sched_setaffinity(0, [{OTHER_CORE}])\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            yield
        finally:
            process.kill()


def cyclictest_us() -> np.ndarray:
    options = f"-q -m -v -N -t1 -a{LOOP_CORE} -p{PRIORITY} -i1000 -l{LATENESS_S * 1000}"
    output = subprocess.run(
        ["cyclictest", *options.split()], capture_output=True, text=True, check=True
    ).stdout
    samples = (line.split(":") for line in output.splitlines())
    return np.array([int(s[2]) for s in samples if len(s) == 3 and s[0].strip() == "0"]) / 1e3


def lateness_rows(config: Config) -> list[Row]:
    rows = []
    for name, load, share in (
        ("idle", nullcontext, 0.25),
        ("other core loaded", loaded_core, 0.25),
        ("busy Python thread", busy_thread, 0.5),
    ):
        with load():
            ours = run_bench(config, LATENESS_S, OTHER_CORE)[0] * 1e6
            theirs = np.percentile(cyclictest_us(), [99, 99.9, 100])
        p99, p999, worst = np.percentile(ours, [99, 99.9, 100])
        rows += [
            Row(f"Wake lateness p99, {name} (p99.9 {p999:.2f}, max {worst:,.2f})", p99, "us"),
            Row(
                "... as a share of cyclictest's {:,.0f} us (p99.9 {:,.0f}, max {:,.0f})".format(
                    *theirs
                ),
                p99 / theirs[0],
                "x",
                f"at most {share}x",
                p99 <= share * theirs[0],
            ),
        ]
    return rows


def fast_rows(config: Config) -> list[Row]:
    def on_time(timings: Timings) -> float:
        return float(100 * np.mean(sum(timings) <= config.period_ns * 1e-9))

    ours = on_time(run_bench(config, 5, OTHER_CORE))
    return [
        Row("Ticks on time at 10 kHz, 4 frames each", ours, "%", "99.5%", ours >= 99.5),
        Row("... the plain bench", on_time(run_peer(plain_bench, config, 5, OTHER_CORE)), "%"),
        Row(
            "... the system calls alone: the host's own stalls",
            on_time(run_peer(system_calls, config, 5, OTHER_CORE)),
            "%",
        ),
    ]


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        unanswered = dict.fromkeys(read_toml(shipped.MAPPING)["receive"], False)
        full_bus = write_bus(Path(folder, "full.dbc"), MESSAGES)
        four = four_frames(folder, 1000)
        rows = work_rows("4 frames", four, OTHER_CORE, 4, 1.5)
        for name, config in (
            ("shipped DBC", configure({"receive": unanswered})),
            ("full vehicle bus", configure({"send": message_tables(MESSAGES, "send")}, full_bus)),
        ):
            rows += work_rows(name, config, LOOP_CORE, 10, 1.3)
            rows += work_rows(name, config, OTHER_CORE, 5, 1.3)
        rows.append(floor_row(configure({"receive": unanswered})))
        if shutil.which("cyclictest"):
            rows += lateness_rows(four)
        else:
            print("no cyclictest (Debian: rt-tests), so no lateness figures", file=sys.stderr)
        return rows + fast_rows(four_frames(folder, 10_000))


if __name__ == "__main__":
    main(measure)
