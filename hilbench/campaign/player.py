"""Runs a study's points on one bench, which stays open while its link and ECU stay the same."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from hilbench.bench.bench import Bench
from hilbench.bench.config import Config
from hilbench.campaign import own_scenario
from hilbench.campaign.axes import Axis, Point
from hilbench.campaign.openscenario.document import Files
from hilbench.campaign.study import Study, described
from hilbench.errors import InputError, RunError, located
from hilbench.procedures.plan import Plan, Series, parked
from hilbench.procedures.procedure import Case
from hilbench.procedures.suite import run_plan
from hilbench.signals.mapping import Mapping
from hilbench.verdicts import CaseResult

_MAPPING_TABLES = ("link", "send", "receive")
BENCH_TABLES = (*_MAPPING_TABLES, "bench", "ecu", "telemetry")  # a change opens another


class Share(NamedTuple):
    """A slice of a point's cases."""

    first: int = 0
    step: int = 1


_WHOLE = Share()


class _SharedPlan(Plan):
    share = _WHOLE

    def picked(self, series: Series, cases: Iterable[Case]) -> list[Case]:
        return super().picked(series, cases)[self.share.first :: self.share.step]


class _Sibling(Config):
    """Shares another config's mapping if it can. Reading a DBC takes longer than most cases."""

    def __init__(self, tables: dict[str, Any], other: Config) -> None:
        self._other: Config | None = other
        super().__init__(tables, other.folder, other.name)

    def _build_mapping(self) -> Mapping:
        other, self._other = self._other, None
        if not other or any(self.tables.get(t) != other.tables.get(t) for t in _MAPPING_TABLES):
            return super()._build_mapping()
        self.send, self.receive, self.dbcs = other.send, other.receive, other.dbcs
        return other.mapping


class Player:
    """`stage` hears how the bench is opening, and `begins` each case's title."""

    def __init__(
        self,
        study: Study,
        lockstep: bool = True,
        stage: Callable[[str], None] = lambda text: None,
        begins: Callable[[str], None] = lambda title: None,
        files: Files | None = None,
    ) -> None:
        self.study, self.files = study, files or Files()
        self._lockstep, self._stage, self._begins = lockstep, stage, begins
        self._procedures = study.load_procedures(self.files)
        self._stack = ExitStack()
        self._last: Config | None = None
        self._open: tuple[list[Any], Bench] | None = None

    def close(self) -> None:
        self._open = None
        self._stack.close()

    def config(self, point: Point) -> Config:
        study, tables = self.study, self.study.tables_at(point)
        if self._last:
            self._last = _Sibling(tables, self._last)
        else:
            self._last = Config(tables, study.folder, study.config or "config")
        return self._last

    def plan(self, config: Config) -> _SharedPlan | None:
        """None for the config's own scenario."""
        if self._procedures:
            return _SharedPlan(config, self._procedures, self.study.cases)
        own_scenario.requirements_of(config, self.study.requirements)
        return None

    def prove(self, axes: Sequence[Axis]) -> Iterator[tuple[Config, Plan | None]]:
        """Raises InputError unless each axis' extremes can run, with the others at their first."""
        first = {axis.key: axis.extremes[0] for axis in axes}
        others = (first | {axis.key: value} for axis in axes for value in axis.extremes[1:])
        for point in (first, *others):
            with located(f"at {described(point)}"):
                config = self.config(point)
                yield config, self.plan(config)

    def play(
        self, point: Point, share: Share = _WHOLE, finished: Iterable[CaseResult] = ()
    ) -> Iterator[CaseResult]:
        """The results that are not `finished` yet. After its ECU has failed, a bench is renewed."""
        config, known = self.config(point), {result.title: result for result in finished}
        if plan := self.plan(config):
            plan.share = share
            if share.first and not any(plan.picked(s, s.cases or ()) for s in plan.series):
                return  # this point has fewer cases than the sweep has shares
        while True:
            try:
                bench = self._bench_for(config)
            except RunError as error:
                yield CaseResult("bench", "start", "invalid", reason=str(error))
                return
            if not plan:
                yield from [] if known else [self._own_scenario(bench)]
                return
            for result in run_plan(bench, plan, known, partial(self._tell, known)):
                if result.title not in known:
                    known[result.title] = result
                    yield result
                    if bench.session.failure:
                        break
            else:
                return

    def _tell(self, known: dict[str, CaseResult], title: str, _left: int) -> None:
        if title not in known:
            self._begins(title)

    def _own_scenario(self, bench: Bench) -> CaseResult:
        self._begins(f"{own_scenario.PROCEDURE}/{own_scenario.CASE}")
        try:
            requirements = own_scenario.requirements_of(bench.config, self.study.requirements)
            return own_scenario.play_scenario(bench, requirements)
        except (RunError, InputError) as error:
            self.close()
            names = own_scenario.PROCEDURE, own_scenario.CASE
            return CaseResult(*names, "invalid", reason=str(error))

    def _bench_for(self, config: Config) -> Bench:
        # In real time a procedure never restarts the car, so another one needs another bench.
        tables = BENCH_TABLES if self._lockstep else (*BENCH_TABLES, "vehicle")
        wanted = [config.tables.get(name) for name in tables]
        if not self._open or self._open[0] != wanted or self._open[1].session.failure:
            self.close()
            opening = (parked(config) if self._procedures else config).private()
            bench = self._stack.enter_context(Bench(opening, self._lockstep, self._stage))
            self._open = wanted, bench
        self._open[1].adopt(config)
        return self._open[1]
