"""Where a verdict flips: an even scan of one key, then bisection between neighbours that differ."""

from collections.abc import Callable
from decimal import Decimal
from itertools import groupby, pairwise
from typing import Literal

from msgspec import Struct

from hilbench.campaign.axes import Axis, tidy
from hilbench.campaign.player import Player
from hilbench.errors import InputError
from hilbench.verdicts import Verdict, overall

MAX_RUNS = 200
# By whether the clock is lockstep: the values scanned, and the least parts to cut the range into.
_SCAN, _PARTS = {True: 9, False: 3}, {True: 200, False: 20}


class Probe(Struct):
    value: float
    verdict: Verdict
    case: str  # the one that decided
    why: str
    command: str


class Stretch(Struct):
    """Between these values every run had this verdict."""

    low: float
    high: float
    verdict: Verdict


class Flip(Struct):
    passes_at: float
    fails_at: float
    resolved: bool  # False if invalid runs, or the limit on runs, kept the two apart


class Boundary(Struct):
    key: str
    outcome: Literal["once", "several", "never", "unknown"]
    limit: float | None  # the passing value beside the one flip
    resolution: float
    flips: list[Flip]
    stretches: list[Stretch]
    runs: list[Probe]  # in the order in which they ran
    conclusion: str = ""

    @property
    def exit_code(self) -> int:
        if self.outcome == "unknown":
            return 3
        return int(self.outcome != "once" and any(s.verdict == "fail" for s in self.stretches))


def probe(player: Player, key: str, lockstep: bool, value: float) -> Probe:
    """It ends at the first case that does not pass, which saves time on a rig."""
    point, results = {key: value}, []
    for result in player.play(point):
        results.append(result)
        if result.verdict == "fail" or (result.verdict == "invalid" and not lockstep):
            break
    verdict = overall(results)
    decisive = next((each for each in results if each.verdict == verdict != "pass"), None)
    command = player.study.command(point, lockstep=lockstep)
    return Probe(
        value, verdict, *((decisive.title, decisive.why) if decisive else ("", "")), command
    )


def search(
    axis: Axis, run: Callable[[float], Probe], lockstep: bool, scan: int | None = None
) -> Boundary:
    """Values lie on the axis' steps, which are the resolution, or at its upper end."""
    step = axis.step or _round_step((axis.high - axis.low) / _PARTS[lockstep])
    last = int(((axis.high - axis.low) / step).to_integral_value("ROUND_CEILING"))
    scan, runs = scan or _SCAN[lockstep], dict[int, Probe]()
    wanted = sorted({round(n * last / (scan - 1)) for n in range(scan)})
    while wanted and len(runs) < MAX_RUNS:
        for index in wanted[: MAX_RUNS - len(runs)]:
            runs[index] = run(tidy(float(min(axis.low + index * step, axis.high))))
        apart = [(a, b) for a, b in pairwise(sorted(runs)) if b - a > 1]
        wanted = [(a + b) // 2 for a, b in apart if runs[a].verdict != runs[b].verdict]
    found = _found(axis.key, float(step), runs)
    found.conclusion = _conclusion(found)
    if found.outcome == "once" and not lockstep:
        _confirm(found, run)
    return found


def _confirm(found: Boundary, run: Callable[[float], Probe]) -> None:
    """In real time results scatter, and bisection would make a limit of one stray failure."""
    flip = found.flips[0]
    for value, verdict in ((flip.fails_at, "fail"), (flip.passes_at, "pass")):
        found.runs.append(again := run(value))
        if again.verdict != verdict:
            found.outcome, found.limit, flip.resolved = "unknown", None, False
            found.conclusion = (
                f"The results scatter: {found.key} = {value} gave {verdict}, and then "
                f"{again.verdict}. Search again with a larger STEP."
            )
            return


def check_range(axis: Axis) -> None:
    if axis.listed:
        raise InputError(f"--vary {axis.key}: a boundary needs KEY=LOW:HIGH or KEY=LOW:HIGH:STEP")


def _round_step(most: Decimal) -> Decimal:
    unit = Decimal(1).scaleb(most.adjusted())
    return next(unit * digit for digit in (5, 2, 1) if unit * digit <= most)


def _found(key: str, step: float, runs: dict[int, Probe]) -> Boundary:
    order = sorted(runs)
    groups = [list(each) for _, each in groupby((runs[i] for i in order), lambda r: r.verdict)]
    stretches = [Stretch(g[0].value, g[-1].value, g[0].verdict) for g in groups]
    flips = []
    for a, b in pairwise(index for index in order if runs[index].verdict != "invalid"):
        if runs[a].verdict != runs[b].verdict:
            passing, failing = (a, b) if runs[a].verdict == "pass" else (b, a)
            flips.append(Flip(runs[passing].value, runs[failing].value, b - a == 1))
    found = Boundary(key, "unknown", None, step, flips, stretches, list(runs.values()))
    # Invalid runs beyond a failure take nothing from the limit. Anywhere else they may hide it.
    verdicts = [stretch.verdict for stretch in stretches]
    if len(flips) > 1:
        found.outcome = "several"
    elif any({a, b} == {"pass", "invalid"} for a, b in pairwise(verdicts)):
        pass
    elif flips and flips[0].resolved:
        found.outcome, found.limit = "once", flips[0].passes_at
    elif verdicts in (["pass"], ["fail"]):
        found.outcome = "never"
    return found


def _conclusion(found: Boundary) -> str:
    key, first, last = found.key, found.stretches[0], found.stretches[-1]
    if found.outcome == "once":
        flip = found.flips[0]
        way = "up" if flip.passes_at < flip.fails_at else "down"
        return f"It passes {way} to {key} = {flip.passes_at}, and fails at {flip.fails_at}."
    if found.outcome == "never":
        does = "passes" if first.verdict == "pass" else "fails"
        tried = f"all {len(found.runs)} values of {key} from {first.low} to {last.high}"
        return f"The verdict never flips: it {does} at {tried}."
    if found.outcome == "several":
        return f"The verdict flips {len(found.flips)} times, so {key} has no single limit."
    if invalid := next((run for run in found.runs if run.verdict == "invalid"), None):
        return f"Invalid runs hide the answer. At {key} = {invalid.value}: {invalid.why}"
    return f"The limit of {MAX_RUNS} runs came first."
