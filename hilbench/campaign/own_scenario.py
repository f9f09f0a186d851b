"""A verdict on a config's own scenario: contact fails, and so does a broken `--require`."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hilbench.bench.bench import Bench
from hilbench.bench.config import Config
from hilbench.errors import InputError, located
from hilbench.procedures.findings import Findings
from hilbench.verdicts import CaseResult
from hilbench.world.names import Names

PROCEDURE, CASE = "scenario", "run"
_UNDECIDED_S = 20.0  # a run that ends with less time to collision has not shown its outcome
_FORM = re.compile(
    r"\s*(?:abs\(\s*([\w.-]+)\s*\)|([\w.-]+))\s*([<>]=?)\s*([+-]?(?:\d+\.?\d*|\.\d+))\s*"
)


class Requirement(NamedTuple):
    quantity: str
    is_size: bool
    relation: Any
    limit: float


def requirements_of(config: Config, texts: Sequence[str]) -> list[Requirement]:
    scenario, found = config.scenario, []
    for text in texts:
        if not (match := _FORM.fullmatch(text)):
            raise InputError(f'--require {text}: write it like "abs(sideslip_deg) < 10"')
        found.append(Requirement(match[1] or match[2], bool(match[1]), match[3], float(match[4])))
        with located(f"--require {text}"):
            Names(scenario.traffic).readable(found[-1].quantity)
    if any(actor.kind != "plate" for actor in scenario.traffic.values()):
        found.append(Requirement("clearance", False, ">", 0.0))
    if not found:
        raise InputError("nothing could fail without traffic; give --require, or name a procedure")
    if not config.bench.duration_s:
        raise InputError("bench.duration_s = 0: the scenario needs an end")
    return found


def play_scenario(bench: Bench, requirements: list[Requirement]) -> CaseResult:
    bench.restart()
    trace = bench.trace(*(each.quantity for each in requirements))
    summary, found = bench.run(), Findings()
    result = CaseResult(PROCEDURE, CASE, "invalid", sim_s=summary.sim_s, books=summary.books)
    result.digest = summary.digest if bench.lockstep else None
    is_late = summary.timing != "ok" or trace.lost
    result.reason = "; ".join(summary.invalid) or ("the bench was late" if is_late else "")
    if result.reason:
        return result
    unmeasured = []
    for quantity, is_size, relation, limit in requirements:
        values = np.abs(trace[quantity]) if is_size else trace[quantity]
        worst = (np.fmax if "<" in relation else np.fmin).reduce(values, initial=np.nan)
        if np.isnan(worst):
            unmeasured.append(quantity)
            continue
        found.require(f"abs({quantity})" if is_size else quantity, worst, relation, limit)
    result.criteria = found.criteria
    result.measurements = {"impact_speed_kph": (summary.impact_speed_mps or 0.0) * 3.6}
    result.verdict = "pass" if all(each.passed for each in found.criteria) else "fail"
    if unmeasured and result.verdict == "pass":
        result.verdict, result.reason = "invalid", f"{unmeasured[0]} had no value at any tick"
    if bench["ttc"] < _UNDECIDED_S and result.verdict == "pass":
        result.verdict = "invalid"
        result.reason = f"the run ended {bench['ttc']:.1f} s from contact; raise bench.duration_s"
    return result
