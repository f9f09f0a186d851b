"""A sweep from its proof to its last row."""

import hashlib
import math
import os
import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue

from hilbench.bench.config import Config
from hilbench.campaign.axes import Axis, Point, Points
from hilbench.campaign.player import BENCH_TABLES, Player
from hilbench.campaign.study import Study
from hilbench.campaign.sweep.bundle import pack
from hilbench.campaign.sweep.pools import Pool, cluster_pool, local_pool
from hilbench.campaign.sweep.rig import RigCommands
from hilbench.campaign.sweep.store import Row, Store
from hilbench.campaign.sweep.worker import NO_START, Job, invalid
from hilbench.errors import InputError, RunError
from hilbench.links.config import PTY, UART
from hilbench.procedures.plan import Plan
from hilbench.verdicts import CaseResult

_TASK_CASES = 16  # a point with more is shared out
_HOPELESS = 10  # so many tasks whose bench did not start, before any that did


class Sweep:
    """Making one proves it. A task is a point, or a share of its cases."""

    def __init__(
        self,
        study: Study,
        axes: Sequence[Axis],
        samples: int,
        seed: int,
        out: Path,
        send: Sequence[Path] = (),
        rig: Path | None = None,
    ) -> None:
        # Keys that need another bench change slowest.
        order = sorted(axes, key=lambda a: study.keys[a.key].split(".")[0] not in BENCH_TABLES)
        self.study, self.points = study, Points(tuple(order), samples, seed)
        player, tables, self._shares, self._is_private = Player(study), [], 0, True
        for config, plan in player.prove(order):
            tables.append(config.tables)
            self._shares = self._shares or _shares_of(plan)
            self._is_private &= _is_private(config)
        self.tasks = self.points.count * self._shares
        self.bundle = bundle = pack(study, tables, player.files.read, send)
        self._rig = RigCommands(study, rig) if rig else None
        on_rig = self._rig and self._rig.study
        parts = study, self.points, bundle.files, bundle.installed, bundle.version, on_rig
        self.store = Store(out, axes, hashlib.sha256(repr(parts).encode()).hexdigest())

    def pool(
        self, workers: int | None, scheduler: str | None, timeout_s: float
    ) -> AbstractContextManager[Pool]:
        if scheduler and workers:
            raise InputError("--workers: is for this machine; a cluster uses all that it has")
        if not self._is_private and (scheduler or (workers or 1) > 1):
            raise InputError(
                "benches side by side each need their own ECU and local bus: give the config "
                "ecu.stub or ecu.command, one link with no channel and no telemetry.endpoint, "
                "or use --workers 1"
            )
        job = Job(uuid.uuid4().hex, pickle.dumps(self.bundle), timeout_s)
        if scheduler:
            return cluster_pool(job, scheduler)
        cores = len(os.sched_getaffinity(0)) if self._is_private else 1
        return local_pool(job, min(workers or cores, self.tasks))

    def run(self, pool: Pool, finished: bytearray, progress: Callable[[list[Row]], None]) -> None:
        """`progress` gets the rows of each task as it ends."""
        left = (task for task in range(self.tasks) if not finished[task])
        unstarted, has_started = 0, any(finished)
        for task, results in self._results(pool, left):
            self.store.add(rows := [self._row(task, result) for result in results])
            finished[task] = 1
            progress(rows)
            has_started = has_started or any(result.title != NO_START for result in results)
            unstarted += bool(results) and not has_started
            if unstarted == _HOPELESS < self.tasks and not has_started:
                raise RunError(f"none of the first {_HOPELESS} benches ran: {results[0].reason}")

    def _results(self, pool: Pool, left: Iterator[int]) -> Iterator[tuple[int, list[CaseResult]]]:
        ended, under_way = SimpleQueue[Future](), dict[Future, int]()
        while True:
            for task in islice(left, min(pool.window - len(under_way), 32)):
                number, share = divmod(task, self._shares)
                future = pool.submit(self.points.at(number), (share, self._shares))
                under_way[future] = task
                future.add_done_callback(ended.put)
            if not under_way:
                return
            self.store.flush()
            pool.check()
            with suppress(Empty):
                future = ended.get(timeout=0.1)
                if future.cancelled():
                    raise RunError("the scheduler has gone, or has cancelled the sweep")
                if error := future.exception():
                    reason = f"its worker failed: {type(error).__name__}: {error}"
                    results = [invalid(NO_START, reason)]
                yield under_way.pop(future), results if error else future.result()

    def rig_command(self, point: Point, title: str) -> str:
        if self._rig:
            return self._rig.command(point, title)
        return self.study.command(point, title, lockstep=False)

    def _row(self, task: int, result: CaseResult) -> Row:
        point, worst = self.points.at(task // self._shares), result.tightest
        is_case = result.title != NO_START and result.case != "other-cases"
        title = result.title if is_case else ""
        return point | {
            "procedure": result.procedure,
            "case": result.case,
            "verdict": result.verdict,
            "reason": result.why,
            "criterion": worst and worst.name,
            "value": worst and worst.value,
            "limit": worst and worst.limit,
            "margin": worst and worst.margin,
            "sim_s": result.sim_s,
            "measurements": list(result.measurements.items()),
            "digest": result.digest,
            "command": self.study.command(point, title),
            "rig_command": self.rig_command(point, title),
            "point": task // self._shares,
            "task": task,
        }


def _shares_of(plan: Plan | None) -> int:
    """Cases that build on preliminary ones stay with them."""
    if not plan or any(series.preliminary for series in plan.series):
        return 1
    most = max(len(plan.picked(series, series.cases or ())) for series in plan.series)
    return max(math.ceil(most / _TASK_CASES), 1)


def _is_private(config: Config) -> bool:
    """Whether several benches of this config would stay out of each other's way."""
    moved = config.private()
    links = zip(config.links.values(), moved.links.values(), strict=True)
    return not moved.telemetry.endpoint and all(
        new.channel != old.channel or (new.interface, new.channel) == (UART, PTY)
        for old, new in links
    )
