"""One attempt at one case: play it, see that the bench was sound, and let its judge decide."""

import numpy as np

from hilbench.bench.bench import Bench
from hilbench.errors import HilbenchError, InputError, located
from hilbench.procedures.catalogue import blame
from hilbench.procedures.findings import Findings, NotMeasurable
from hilbench.procedures.procedure import Case
from hilbench.procedures.run_up import is_silent, run_to_stop
from hilbench.procedures.samples import Samples
from hilbench.quantities import BOOKS
from hilbench.results import Event, Percentiles
from hilbench.verdicts import CaseResult
from hilbench.world.scenario import Scenario

_HEALTH = ("degraded", "ecu_lost", "wheels_lifted", "lateness", "work", "response")
_BOOKS = {line.name: f"books.{line.name}" for line in BOOKS}
_LATEST_START_S = 0.25  # in real time the trace begins a moment after the scenario
_MOST_EVENTS = 60


def attempt(bench: Bench, procedure: str, case: Case, scenario: Scenario) -> CaseResult:
    """The car is at the case's start."""
    result = CaseResult(procedure, case.name, "invalid")
    with located(result.title):
        bench.swap(scenario)
        trace = bench.trace(*case.trace, *_HEALTH, *_BOOKS.values())
    stop_s = run_to_stop(bench, case.timeout_s)
    ended_silent = is_silent(bench) and not _withholds_commands(bench, scenario)
    tick_s = bench.config.period_ns / 1e9
    rows = np.searchsorted(trace["scene_time"], (stop_s or case.timeout_s) + 1.5 * tick_s)
    run = Samples(trace, slice(rows))
    if trace.lost or len(run.time) < 2 or run.time[0] > case.measured_from_s + _LATEST_START_S:
        result.reason = "the bench was too busy to collect every sample"
        return result
    _take_down(result, run, bench)
    result.reason = doubt_in(run.between(case.measured_from_s - tick_s), tick_s)
    if ended_silent and not result.reason:
        result.reason = "the ECU was silent at the end of the case"
    if stop_s is None and not result.reason:
        result.reason = f"the case did not come to its end within {case.timeout_s:g} s"
    if not result.reason:
        _decide(result, case, run)
    return result


def doubt_in(window: Samples, tick_s: float) -> str:
    """Why the measurement proves nothing, if the bench or the link is the cause."""
    for name, what in (
        ("degraded", "the bench was late or lost frames"),
        ("ecu_lost", "the ECU was silent or its link down"),
    ):
        if ticks := np.sum(np.diff(window[name])):
            since = window.first(window[name] > window[name][0])
            return f"{what} for {ticks * tick_s * 1e3:.0f} ms, from {since:.3f} s into the case"
    if (since := window.first(window["wheels_lifted"] >= 2)) is not None:
        return f"two wheels left the road at {since:.3f} s, which is outside the model's range"
    return ""


def _withholds_commands(bench: Bench, scenario: Scenario) -> bool:
    inbound = ("*", "receive.*", *bench.config.mapping.received_names)
    return any(f.kind in ("silence", "delay") and f.message in inbound for f in scenario.fault)


def _decide(result: CaseResult, case: Case, run: Samples) -> None:
    try:
        with located(result.title):
            found = case.judge(run)
    except NotMeasurable as error:
        result.reason = str(error)
        return
    except HilbenchError:
        raise
    except Exception as error:
        raise InputError(f"{result.title}: its judge raised {blame(error)}") from error
    if not isinstance(found, Findings) or not (found.criteria or found.measurements):
        raise InputError(f"{result.title}: its judge must return Findings that require something")
    result.tolerances, result.measurements = found.tolerances, found.measurements
    result.plots = found.plots
    if broken := [str(tolerance) for tolerance in found.tolerances if not tolerance.passed]:
        result.reason = f"outside the procedure's tolerances: {'; '.join(broken)}"
    else:
        result.criteria = found.criteria
        result.verdict = "pass" if all(c.passed for c in found.criteria) else "fail"


def _take_down(result: CaseResult, run: Samples, bench: Bench) -> None:
    result.sim_s = round(float(run.time[-1]), 6)
    result.digest = bench.summary().digest if bench.lockstep else None
    result.books = {line: float(run[name][-1] - run[name][0]) for line, name in _BOOKS.items()}
    result.work_us = _percentiles(run["work"])
    if not bench.lockstep:
        result.lateness_us = _percentiles(run["lateness"])
        result.response_us = _percentiles(run["response"])
    zero = float(run["time"][0] - run.time[0])
    events = (Event(round(e.time_s - zero, 6), e.kind, e.text) for e in bench.events)
    result.events = [e for e in events if 0 <= e.time_s <= result.sim_s][:_MOST_EVENTS]


def _percentiles(seconds: np.ndarray) -> Percentiles | None:
    seconds = seconds[np.isfinite(seconds)]
    if not len(seconds):
        return None
    return Percentiles(*np.percentile(seconds * 1e6, [50, 99, 99.9, 100]).round(1).tolist())
