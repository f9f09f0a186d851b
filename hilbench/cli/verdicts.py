"""A suite's progress and results, for a terminal."""

from typing import Any

import msgspec
from rich.progress import MofNCompleteColumn
from rich.text import Text

from hilbench.cli.bar import Bar
from hilbench.cli.common import console, print_json, table
from hilbench.procedures.plan import Plan
from hilbench.verdicts import CaseResult, Criterion, Suite, overall, tally

_STYLES = {"pass": "green", "fail": "bold red", "invalid": "bold yellow"}
_FEW = 12  # up to so many cases of a procedure are shown one by one


class SuiteDisplay(Bar):
    """A log gets a line per case in real time, which is slow."""

    def __init__(self, lockstep: bool) -> None:
        super().__init__(MofNCompleteColumn())
        self._lockstep, self._done, self.running = lockstep, 0, ""

    def progress(self, title: str, left: int) -> None:
        if not self.is_shown and title.partition("/")[0] != self.running.partition("/")[0]:
            self.console.print(f"running {title.partition('/')[0]}")
        self.running = title
        self.update(description=title, completed=self._done, total=self._done + left)

    def show(self, result: CaseResult) -> None:
        self._done += 1
        if not result.reason.startswith("not run") and (result.why or not self._lockstep):
            self.console.print(_verdict(result.verdict), result.title, result.why, soft_wrap=True)


def print_suite(suite: Suite, json: bool) -> None:
    if json:
        print_json(suite.without_plots())
        return
    out = console()
    for name, results in suite.by_procedure().items():
        out.print("")
        out.print(_verdict(overall(results)), f"{name}: {tally(results)}")
        rows = table("", "Criterion", "Case", ">Value", ">Limit", ">Margin", "Unit", "Limit is")
        for criterion, case in _shown(results):
            value, margin = (
                "none" if n is None else f"{n:.3f}" for n in (criterion.value, criterion.margin)
            )
            mark = _verdict("pass" if criterion.passed else "fail")
            limit = f"{criterion.relation} {criterion.limit:.4g}"
            rows.add_row(
                mark, criterion.name, case, value, limit, margin, criterion.unit, criterion.source
            )
        if rows.row_count:
            out.print(rows)
        reasons: dict[str, list[str]] = {}
        for result in results:
            reasons.setdefault(result.reason, []).append(result.case)
        for reason, cases in reasons.items():
            if reason:
                more = f" and {len(cases) - 1} more" if len(cases) > 1 else ""
                out.print(f"  invalid: {cases[0]}{more}: {reason}", soft_wrap=True)
    out.print("")
    for line in [
        *(f"Left out: {name} {why}" for name, why in suite.left_out.items()),
        *suite.notes,
    ]:
        out.print(line, soft_wrap=True)
    simulated = sum(result.sim_s for result in suite.results)
    out.print(
        _verdict(suite.verdict),
        f"{tally(suite.results)}{'' if suite.complete else ', and the rest not run'}:",
        f"{simulated:,.0f} s simulated in {suite.wall_s:.1f} s ({suite.clock}, {suite.vehicle}).",
    )


def print_plan(plan: Plan, json: bool) -> None:
    listed: list[dict[str, Any]] = [
        {
            "name": series.name,
            "summary": series.procedure.summary,
            "parameters": msgspec.to_builtins(series.setup.parameters),
            "cases": [c.name for c in series.preliminary + plan.picked(series, series.cases or ())],
            "more_cases": series.cases is None,
        }
        for series in plan.series
    ]
    if json:
        print_json({"procedures": listed, "left_out": plan.left_out})
        return
    out = console()
    for each in listed:
        out.print(f"{each['name']}: {each['summary']}", style="bold")
        for key, value in each["parameters"].items():
            shown = "(unset)" if value is None else msgspec.json.encode(value).decode()
            out.print(f"  procedure.{each['name']}.{key} = {shown}")
        more = ", and the cases that follow from these" if each["more_cases"] else ""
        out.print(f"  cases: {' '.join(each['cases'])}{more}\n")
    for name, why in plan.left_out.items():
        out.print(f"Left out: {name} {why}")


def _shown(results: list[CaseResult]) -> list[tuple[Criterion, str]]:
    """Every criterion of a few cases. Of many, each criterion where it came off worst."""
    rows = [(criterion, result.case) for result in results for criterion in result.criteria]
    if len({case for _, case in rows}) <= _FEW:
        return rows
    worst: dict[str, tuple[Criterion, str]] = {}
    for criterion, case in sorted(rows, key=lambda row: (row[0].passed, row[0].share_left)):
        worst.setdefault(criterion.name, (criterion, case))
    return [worst[name] for name in dict.fromkeys(criterion.name for criterion, _ in rows)]


def _verdict(verdict: str) -> Text:
    return Text(verdict.upper(), _STYLES[verdict])
