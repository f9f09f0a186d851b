"""A whole `hilbench test`: its own bench, the suite's record, and a journal to resume from."""

import platform
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import msgspec

from hilbench.bench.bench import Bench
from hilbench.errors import InputError, RunError
from hilbench.procedures.keeper import Keeper
from hilbench.procedures.plan import Plan, ignored_keys, parked
from hilbench.procedures.suite import Progress, run_plan
from hilbench.verdicts import CaseResult, Suite, overall

_LIBRARIES = ("hilbench", "numba", "numpy", "scipy", "python-can")


class Journal:
    """A line of JSON for each finished case, after one that says whose they are."""

    def __init__(self, path: Path, suite: Suite) -> None:
        self.path = path
        self.finished: dict[str, CaseResult] = {}
        head = msgspec.json.encode({"hilbench journal": [suite.config_digest, suite.clock]})
        try:
            # What follows the last line end was cut off in the middle of a write.
            *lines, rest = path.read_bytes().split(b"\n") if path.exists() else [b""]
            if (lines or rest) and lines[:1] != [head]:
                raise InputError(
                    f"{path}: not the journal of a series on this config and clock; name a new file"
                )
            for line in lines[1:]:
                result = msgspec.json.decode(line, type=CaseResult)
                self.finished[result.title] = result
            with path.open("ab") as file:
                file.truncate(sum(len(line) + 1 for line in lines))
                file.write(b"" if lines else head + b"\n")
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except msgspec.DecodeError as error:
            raise InputError(f"{path}: damaged ({error}); name a new file") from None

    def add(self, result: CaseResult) -> None:
        if result.verdict != "invalid" and result.title not in self.finished:
            with self.path.open("ab") as file:
                file.write(msgspec.json.encode(result) + b"\n")

    def discard_if_spent(self, results: list[CaseResult]) -> None:
        """Left behind, it would vouch for the next build of the ECU too. It stays while a case is
        undecided, or while it holds one that these results do not report."""
        decided = {result.title for result in results if result.verdict != "invalid"}
        if len(decided) == len(results) and decided >= self.finished.keys():
            self.path.unlink(missing_ok=True)


class TestSession:
    """`suite` is true at every moment, so an interrupted run can still be reported."""

    __test__ = False

    def __init__(
        self,
        plan: Plan,
        lockstep: bool,
        journal: Path | None = None,
        recordings: Path | None = None,
    ) -> None:
        self._recordings = recordings
        self.plan, self.lockstep, config = plan, lockstep, plan.config
        self.suite = Suite(
            config=config.name,
            config_digest=config.digest,
            clock="lockstep" if lockstep else "realtime",
            vehicle=config.vehicle.name,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            versions={"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
            parameters=config.tables.get("procedure", {}),
            left_out=plan.left_out,
            notes=_notes(plan),
        )
        self._journal = Journal(journal, self.suite) if journal else None
        if self._journal and (count := len(self._journal.finished)):
            self.suite.notes.append(f"Resumed: {journal} held {count} finished cases.")

    def run(self, stage: Callable[[str], None], progress: Progress) -> Iterator[CaseResult]:
        suite, journal, began = self.suite, self._journal, time.monotonic()
        try:
            for result in self._results(stage, progress):
                suite.results.append(result)
                if journal:
                    journal.add(result)
                yield result
            suite.complete = True
        finally:
            suite.wall_s = round(time.monotonic() - began, 3)
            suite.verdict = overall(suite.results, suite.complete)
            groups = suite.by_procedure()
            for series in self.plan.series:
                results = groups.get(series.name, [])
                if line := series.procedure.conclusion(results):
                    suite.notes.append(f"{series.name}: {line}.")
                if overall(results) == "pass" and not any(r.criteria for r in results):
                    suite.notes.append(f"{series.name}: only preliminary cases ran: none judges.")
        if journal:
            journal.discard_if_spent(suite.results)

    def _results(self, stage: Callable[[str], None], progress: Progress) -> Iterator[CaseResult]:
        finished = self._journal.finished if self._journal else {}
        try:
            with Bench(parked(self.plan.config).private(), self.lockstep, stage) as bench:
                folder, notes = self._recordings, self.suite.notes
                with Keeper(bench, folder, notes) if folder else nullcontext() as keeper:
                    yield from run_plan(bench, self.plan, finished, progress, keeper)
        except RunError as error:  # it did not open, which CI must see in the reports too
            yield CaseResult("bench", "start", "invalid", reason=str(error))


def _notes(plan: Plan) -> list[str]:
    config, notes = plan.config, []
    if keys := ignored_keys(config.tables):
        notes.append(f"Not used, since each case brings its own scenario: {', '.join(keys)}.")
    running = {series.name for series in plan.series}
    if idle := [name for name in config.tables.get("procedure", {}) if name not in running]:
        notes.append(f"Not used, since it was not run: procedure.{', procedure.'.join(idle)}.")
    if count := len(config.scenario.fault):
        notes.append(f"The config's faults ({count}) were injected into every case.")
    if plan.patterns or plan.start_at:
        notes.append("Only some cases were chosen.")
    return notes
