"""Campaigns as a user runs them: the NCAP files, sweeps here and on Dask, and a fit."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import psutil

from benchmarks.table import Row, main
from hilbench import shipped
from hilbench.campaign.axes import parse_axis
from hilbench.campaign.study import make_study
from hilbench.campaign.sweep.run import Sweep
from hilbench.plant.simulate import Drive, simulate
from hilbench.plant.vehicle import load_vehicle

_NCAP = Path(__file__).resolve().parents[2] / "shared/procedures/osc-ncap"
_CONFIG = shipped.CONFIGS / "aeb.toml"
_AEB = "--config", str(_CONFIG), "--vary", "start.speed_kph=50:70"
# Next to nothing is simulated, so that what is left is the sweep's own cost.
_BRIEF = *_AEB[:2], "--set", "bench.duration_s=0.01", "--vary", "vehicle.mass_kg=1200:2000"
_WARM, _TASKS = 200, 1000


def _hilbench(*arguments: object) -> tuple[float, float, dict]:
    """Seconds, the most MB of the command and its children together, and its document."""
    command = [sys.executable, "-m", "hilbench", *map(str, arguments), "--json"]
    with tempfile.TemporaryFile() as output:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while True:
            try:
                code = process.wait(0.25)
                break
            except psutil.TimeoutExpired:
                peak = max(peak, _memory(process))
        seconds = time.perf_counter() - began
        if code > 1:
            raise RuntimeError(f"{' '.join(command)} exited with {code}")
        output.seek(0)
        return seconds, peak / 1e6, json.load(output)


def _memory(process: psutil.Process) -> int:
    try:
        return sum(each.memory_info().rss for each in [process, *process.children(True)])
    except psutil.NoSuchProcess:
        return 0


def _sweep(folder: Path, *arguments: object) -> tuple[float, float]:
    seconds, memory, found = _hilbench("sweep", *arguments, "--out", folder / "out", "--force")
    assert not found["counts"]["invalid"], found["not_passed"]
    return seconds, memory


def _ncap() -> list[Row]:
    if not (files := sorted(_NCAP.glob("**/Variations/*.xosc"))):
        print(f"The OpenSCENARIO row needs {_NCAP}.", file=sys.stderr)
        return []
    seconds, _, found = _hilbench("test", *files, "--no-recordings")
    what = f"Euro NCAP's OpenSCENARIO files: {len(found['results'])} runs"
    return [Row(what, seconds, "s", "under 60", seconds < 60)]


def _scaling(folder: Path) -> list[Row]:
    cases = 200
    one, two = (_sweep(folder, *_AEB, "--samples", cases, "--workers", n)[0] for n in (1, 2))
    start_s, _ = _sweep(folder, *_BRIEF, "--samples", 2)
    what, net = f"A sweep of {cases} AEB cases of 10 s", (one - start_s) / (two - start_s)
    return [
        Row(f"{what}, less start-up: one worker", 1e3 * (one - start_s) / cases, "ms a case"),
        Row("Two workers against one, less start-up", net, "x", "1.7 or more", net >= 1.7),
        Row("The same with start-up", one / two, "x", "1.7 or more", one / two >= 1.7),
    ]


def _growth(folder: Path) -> list[Row]:
    start_s, _ = _sweep(folder, *_BRIEF, "--samples", 2)
    rows = [Row("A sweep's start-up, which the next rows leave out", start_s, "s")]
    (few_s, few_mb), (many_s, many_mb) = (
        _sweep(folder, *_BRIEF, "--samples", cases) for cases in (1000, 10_000)
    )
    few_ms, many_ms = few_s - start_s, (many_s - start_s) / 10
    return [
        *rows,
        Row("1,000 cases of 10 ms", few_ms, "ms a case"),
        Row("10,000 of them", many_ms, "ms a case", "within 10%", many_ms < 1.1 * few_ms),
        Row("Memory of all processes, 1,000 cases", few_mb, "MB"),
        Row("The same, 10,000 cases", many_mb, "MB", "within 10%", many_mb < 1.1 * few_mb),
    ]


@contextmanager
def _cluster(folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    found = folder / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments: str) -> psutil.Popen:
            command = [sys.executable, "-m", "dask", *arguments, *loopback]
            process = psutil.Popen(
                [*command, "--scheduler-file", found], cwd=folder, stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        scheduler = start("scheduler", "--port", "0")
        while not (found.exists() and found.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny")
        yield json.loads(found.read_text())["address"], scheduler


def _dispatch(folder: Path) -> list[Row]:
    """Processor time for each further task, of the two processes that a cluster has just one of."""

    axis = parse_axis("vehicle.mass_kg=1200:2000")
    study = make_study((), _CONFIG, ["bench.duration_s=0.01"], (), (), [axis.key])
    with _cluster(folder) as (address, scheduler):

        def spent() -> np.ndarray:
            return np.array([sum(scheduler.cpu_times()[:2]), time.process_time()])

        sweep, readings = Sweep(study, [axis], _WARM + _TASKS + 1024, 0, folder / "dask"), []
        with sweep.pool(None, address, 120) as pool, closing(sweep.store) as store:
            finished = store.open(sweep.tasks, resume=False, force=False)
            ended = count()

            def note(_rows: list) -> None:
                if next(ended) in (_WARM, _WARM + _TASKS):  # while new tasks are still being sent
                    readings.append(spent())

            sweep.run(pool, finished, note)
        assert {row["verdict"] for row in store.rows()} == {"pass"}
    scheduler_ms, command_ms = ((readings[1] - readings[0]) * 1e3 / _TASKS).tolist()
    return [
        Row("Dask: the scheduler's processor time", scheduler_ms, "ms a case"),
        Row("Dask: the sweep command's processor time", command_ms, "ms a case"),
    ]


def _fit_s(log: Path, with_pedals: bool) -> float:
    t = np.arange(0, 60, 0.01)
    speed, push = 18 + 10 * np.sin(0.2 * t), 0.4 * np.cos(0.4 * t)
    pedals = {"accelerator": np.maximum(push, 0), "brake_pedal": np.maximum(-0.2 * push, 0)}
    weave = np.sin(1.1 * t) + 0.5 * np.sin(4.3 * t) + 0.3 * np.sin(9.1 * t)
    size = 0.025 if with_pedals else 4.5 * (2.7 / speed**2 + 0.002)
    steer = size * weave * np.clip(t - 0.5, 0, 1)
    car = load_vehicle({"cornering_front_per_rad": 15.5, "yaw_inertia_kgm2": 2950})
    inputs = {"steer": steer} | (pedals if with_pedals else {"speed": speed})
    table, random = simulate([car], Drive(t, inputs, 18)), np.random.default_rng(0)
    noise = {"vx_mps": 0.05, "yaw_rate_radps": 0.003, "ay_mps2": 0.08}
    columns = {"t_s": t, "delta_rad": steer} | (pedals if with_pedals else {})
    columns |= {name: table[name][0] + random.normal(0, by, len(t)) for name, by in noise.items()}
    rows = np.column_stack([*columns.values()])
    np.savetxt(log, rows, "%.6f", ",", header=",".join(columns), comments="")
    return _hilbench("fit", log)[0]


def _fit(folder: Path) -> list[Row]:
    _fit_s(log := folder / "log.csv", False)  # compiles, if need be
    times = {"Fitting 60 s of log": _fit_s(log, False), "... with pedals": _fit_s(log, True)}
    return [Row(what, s, "s", "under 20", s < 20) for what, s in times.items()]


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _sweep(folder, *_BRIEF, "--samples", 1)  # compiles the loop, if need be
        parts = (_scaling, _growth, _dispatch, _fit)
        return [*_ncap(), *(row for part in parts for row in part(folder))]


if __name__ == "__main__":
    main(measure)
