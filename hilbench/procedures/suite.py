"""Runs procedures on an open bench.

    config = load_test_config("rig.toml", ["procedure.aeb-ncap.friction=0.5"])   # from plan.py
    with Bench(parked(config), lockstep=True) as bench:
        for result in run_plan(bench, Plan(config, ["aeb-ncap"], ["CCRs-50*"])):
            print(result.title, result.verdict, result.why)

`run_procedures(bench, ["aeb-ncap"], ["CCRs-50*"])` does the same with the bench's own config. A
procedure is a name, the path of a Python file, or a `Procedure`. Results are picklable
`CaseResult`s. A wrong name, parameter or mapping raises InputError; a failed link or ECU gives
invalid results instead of an exception. A plan's config may differ from the bench's in its
[procedure], [arming], [radar] and [[fault]] tables, so one bench can serve several plans.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from hilbench.bench.bench import Bench
from hilbench.errors import InputError, RunError
from hilbench.procedures.attempt import attempt
from hilbench.procedures.keeper import Keeper
from hilbench.procedures.plan import Chosen, Plan, Series, matches
from hilbench.procedures.procedure import Case
from hilbench.procedures.run_up import NoStart, NotReady, RunUp
from hilbench.verdicts import CaseResult

RETRIES = 2

# Called before each case with its title, and how many cases are known to be left with it.
Progress = Callable[[str, int], None]


def run_procedures(
    bench: Bench, procedures: Chosen = (), cases: Sequence[str] = ()
) -> Iterator[CaseResult]:
    return run_plan(bench, Plan(bench.config, procedures, cases))


def run_plan(
    bench: Bench,
    plan: Plan,
    finished: Mapping[str, CaseResult] | None = None,
    progress: Progress = lambda title, left: None,
    keeper: Keeper | None = None,
) -> Iterator[CaseResult]:
    """Yields each result as its case ends. Those in `finished`, by title, are not run again."""
    return iter(_Runner(bench, plan, finished or {}, progress, keeper))


class _Runner:
    def __init__(
        self,
        bench: Bench,
        plan: Plan,
        finished: Mapping[str, CaseResult],
        progress: Progress,
        keeper: Keeper | None,
    ) -> None:
        self._keeper = keeper
        self._bench, self._plan, self._finished, self._progress = bench, plan, finished, progress
        self._run_up = RunUp(bench, plan.arming)
        self._given_up = ""  # why no further case can run
        self._start_at, self._left = plan.start_at, 0
        self._chose_any = False

    def __iter__(self) -> Iterator[CaseResult]:
        plan = self._plan
        self._left = sum(
            len(each.preliminary) + len(plan.picked(each, each.cases or ())) for each in plan.series
        )
        for series in plan.series:
            yield from self._run_series(series)
        if not self._chose_any:  # the preliminary cases alone must not make a pass
            raise InputError(
                f"no case from {plan.start_at} on matches {' or '.join(plan.patterns)}"
            )
        if not (self._bench.lockstep or self._given_up) and self._bench.time_s:
            with suppress(NoStart, RunError):  # every verdict is in
                self._run_up.come_to_rest()

    def _run_series(self, series: Series) -> Iterator[CaseResult]:
        plan, measured, spoiled = self._plan, {}, False
        for case in series.preliminary:
            self._chose_any |= self._is_reached(series, case) and bool(plan.picked(series, [case]))
            result = self._run_case(series, case)
            measured[case.name], spoiled = result.measurements, spoiled or result.verdict != "pass"
            yield result
        if spoiled:
            self._start_at, self._chose_any = "", True
            reason = "not run, because they build on a preliminary case that did not pass"
            yield CaseResult(series.name, "other-cases", "invalid", reason=reason)
            return
        if series.preliminary:
            self._left += len(plan.picked(series, series.build(measured)))
            plan.check_patterns(plan.series)
        cases = series.cases or []
        picked = {case.name for case in plan.picked(series, cases)}
        for case in cases:
            if self._is_reached(series, case) and case.name in picked:
                self._chose_any = True
                result = self._run_case(series, case)
                if result.verdict == "pass" and not result.criteria:
                    raise InputError(f"{result.title}: its judge requires nothing")
                yield result
            elif case.name in picked:
                self._left -= 1

    def _is_reached(self, series: Series, case: Case) -> bool:
        if self._start_at and matches(self._start_at, series, case):
            self._start_at = ""
        return not self._start_at

    def _run_case(self, series: Series, case: Case) -> CaseResult:
        title = f"{series.name}/{case.name}"
        self._progress(title, self._left)
        self._left -= 1
        if title in self._finished:
            return self._finished[title]
        if self._given_up:
            return CaseResult(series.name, case.name, "invalid", reason=self._given_up)
        retried: list[str] = []
        while True:
            is_last = len(retried) == RETRIES
            run = partial(self._attempt, series, case, is_last)
            result = self._keeper.around(title, run, is_last) if self._keeper else run()
            if result.verdict != "invalid" or len(retried) == RETRIES or self._given_up:
                result.retried = retried
                return result
            retried.append(result.reason)

    def _attempt(self, series: Series, case: Case, is_last: bool) -> CaseResult:
        """All that the bench does for one result happens in here, from its reset or run-up on."""
        try:
            scenario = self._run_up.to_start_of(series.scenario(case))
            return attempt(self._bench, series.name, case, scenario)
        except (NoStart, RunError) as error:
            if isinstance(error, RunError) or (is_last and isinstance(error, NotReady)):
                self._given_up = f"not run: {str(error).splitlines()[0]}"
            return CaseResult(series.name, case.name, "invalid", reason=str(error))
