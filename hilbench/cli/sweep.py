"""`hilbench sweep`."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from hilbench.cli.common import EXIT_CODES, Json, Overrides, console, print_json, table
from hilbench.cli.study_options import Cases, ConfigPath, Procedures, Requirements
from hilbench.errors import InputError

if TYPE_CHECKING:
    from hilbench.views.sweep_report import Overview

_LOG_S = 10.0
_SHOWN = 5


def command(
    vary: Annotated[
        list[str],
        Option(
            metavar="KEY=VALUES",
            help="A config key, a procedure's parameter or latency_ms, with LOW:HIGH:STEP, A,B,C "
            "or, for a sample, LOW:HIGH; repeatable.",
        ),
    ],
    procedures: Procedures = None,
    config: ConfigPath = None,
    cases: Cases = None,
    requirements: Requirements = None,
    samples: Annotated[
        int | None, Option(min=1, help="Draw so many points instead of the whole grid.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Of the sample.")] = 0,
    out: Annotated[Path, Option(metavar="DIR", help="The folder of Parquet files.")] = Path(
        "hilbench-sweep"
    ),
    report: Annotated[Path | None, Option(help="Write the pass/fail maps as HTML.")] = None,
    rig: Annotated[Path | None, Option(help="The config to name in each rig_command.")] = None,
    workers: Annotated[
        int | None, Option(min=1, max=1024, help="On this machine; by default one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    send: Annotated[
        list[Path] | None, Option(help="Another file or folder that workers need; repeatable.")
    ] = None,
    timeout_s: Annotated[
        float, Option(min=0.1, max=1e6, help="A case that takes longer has hung, and is invalid.")
    ] = 120.0,
    resume: Annotated[
        bool, Option("--resume", help="Use the folder's rows even if it is finished.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Replace the folder's rows.")] = False,
    overrides: Overrides = None,
    json: Json = False,
) -> None:
    """Run a procedure or scenario in lockstep over a grid or sample of config values."""
    from hilbench.cli.interrupts import interruptible

    if not find_spec("pyarrow"):
        raise InputError("a sweep writes Parquet: pip install 'hilbench[parquet]'")
    if resume and force:
        raise InputError("--resume keeps the rows and --force deletes them; choose one")
    with interruptible():
        from hilbench.campaign.axes import parse_axis
        from hilbench.campaign.study import make_study
        from hilbench.campaign.sweep.run import Sweep
        from hilbench.views.page import check_target
        from hilbench.views.sweep_report import Overview, write_report

        if report:
            check_target(report)
        axes = [parse_axis(each) for each in vary]
        keys = [axis.key for axis in axes]
        study = make_study(
            procedures or (), config, overrides or (), cases or (), requirements or (), keys
        )
        sweep = Sweep(study, axes, samples or 0, seed, out, send or (), rig)
        began, notes = time.monotonic(), console(stderr=True)
        with sweep.pool(workers, scheduler, timeout_s) as pool, closing(sweep.store) as store:
            finished = store.open(sweep.tasks, resume, force)
            before = sum(finished)
            notes.print(f"{sweep.points.count:,} points in {sweep.tasks:,} tasks, on {pool.about}")
            if before:
                notes.print(f"resuming: {out} holds {before:,} finished tasks")
            try:
                with _progress(before, sweep.tasks) as progress:
                    sweep.run(pool, finished, progress)
            finally:
                if not all(finished):
                    notes.print(f"{out} keeps what has finished; the same command goes on")
        wall_s = time.monotonic() - began
        overview = Overview(store.rows, keys)
        if report:
            names = (Path(each).name for each in procedures or [study.config or "the demo"])
            write_report(overview, ", ".join(names), report)
        if json:
            facts = {"out": str(out), "points": sweep.points.count, "tasks": sweep.tasks}
            facts |= {"resumed_tasks": before, "wall_s": round(wall_s, 3)}
            print_json(overview.document() | facts)
        else:
            _print(overview, f"in {wall_s:.1f} s. The rows are in {out}.")
        raise typer.Exit(EXIT_CODES[overview.verdict])


@contextmanager
def _progress(done: int, total: int) -> Iterator[Callable[[list[dict]], None]]:
    """On stderr: a bar on a terminal, and in a log a line now and then."""
    from rich.progress import MofNCompleteColumn, TimeRemainingColumn

    from hilbench.cli.bar import Bar

    counts, logged = Counter[str](), time.monotonic()
    bar = Bar(MofNCompleteColumn(), TimeRemainingColumn())
    bar.update(description="starting", total=total, completed=done)

    def advance(rows: list[dict]) -> None:
        nonlocal done, logged
        done += 1
        counts.update(row["verdict"] for row in rows)
        text = f"{counts['pass']} passed, {counts['fail']} failed, {counts['invalid']} invalid"
        bar.update(completed=done, description=text)
        if not bar.is_shown and time.monotonic() - logged > _LOG_S:
            bar.console.print(f"{done:,} of {total:,} tasks: {text}")
            logged = time.monotonic()

    with bar:
        yield advance


def _print(overview: Overview, ending: str) -> None:
    out = console()
    if overview.not_passed:
        title, headers, rows = overview.listing(overview.not_passed[:_SHOWN], "The first")
        shown = table(*headers, title=f"{title} that did not pass")
        for row in rows:
            shown.add_row(*row)
        out.print(shown, "", sep="\n")
        out.print(f"Rerun the first: {overview.not_passed[0]['command']}", soft_wrap=True)
    out.print(f"{overview.verdict.upper()} {overview.tally} {ending}")
