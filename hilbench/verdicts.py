"""What a procedure reports. `hilbench test --json` prints these structs, without their plots."""

from collections import Counter
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from hilbench.results import Event, Percentiles

Verdict = Literal["pass", "fail", "invalid"]
Relation = Literal["<=", "<", ">=", ">"]
# Whose limit it is. A standard's was seen in its text, in another party's account, or in neither.
Source = Literal["standard", "standard (second-hand)", "standard (unconfirmed)", "ours"]


class Criterion(Struct, frozen=True):
    name: str
    value: float | None  # None: what it measures never happened, which does not meet it
    relation: Relation
    limit: float
    unit: str
    margin: float | None  # in `unit`; negative on the wrong side of the limit
    passed: bool
    source: Source

    def __str__(self) -> str:
        value = "none" if self.value is None else f"{self.value:.4g} {self.unit}".rstrip()
        return f"{self.name}: {value}, must be {self.relation} {self.limit:.4g} ({self.source})"

    @property
    def share_left(self) -> float:
        """The margin over the limit, which ranks criteria of different units."""
        return -1e9 if self.margin is None else self.margin / (abs(self.limit) or 1.0)


class Curve(Struct, frozen=True):
    name: str
    x: list[float | None]  # None lifts the pen
    y: list[float | None]
    is_limit: bool = False


class Plot(Struct, frozen=True):
    x_label: str
    y_label: str
    curves: list[Curve]


class CaseResult(Struct):
    procedure: str
    case: str
    verdict: Verdict
    criteria: list[Criterion] = field(default_factory=list)  # empty if invalid
    reason: str = ""  # why it is invalid
    tolerances: list[Criterion] = field(default_factory=list)  # what a valid run keeps to
    measurements: dict[str, float | None] = field(default_factory=dict)
    retried: list[str] = field(default_factory=list)  # why each earlier attempt was invalid
    sim_s: float = 0.0
    digest: str | None = None  # in lockstep
    books: dict[str, float] = field(default_factory=dict)
    lateness_us: Percentiles | None = None
    work_us: Percentiles | None = None
    response_us: Percentiles | None = None
    events: list[Event] = field(default_factory=list)  # timed from the start of the case
    plots: list[Plot] = field(default_factory=list)
    recording: str | None = None  # kept if it did not pass
    recording_from_s: float = 0.0  # where in it the run-up begins

    @property
    def title(self) -> str:
        return f"{self.procedure}/{self.case}"

    @property
    def tightest(self) -> Criterion | None:
        return min(self.criteria, key=lambda c: (c.passed, c.share_left), default=None)

    @property
    def why(self) -> str:
        """Why it did not pass."""
        return self.reason or "; ".join(str(c) for c in self.criteria if not c.passed)


class Suite(Struct, kw_only=True):
    verdict: Verdict = "invalid"
    complete: bool = False  # False if it was interrupted
    config: str
    config_digest: str
    clock: Literal["realtime", "lockstep"]
    vehicle: str
    started: str
    wall_s: float = 0.0
    versions: dict[str, str]
    parameters: dict[str, Any]  # the config's [procedure] tables
    left_out: dict[str, str]  # procedures that cannot run on this config, and why
    notes: list[str]
    results: list[CaseResult] = field(default_factory=list)

    def by_procedure(self) -> dict[str, list[CaseResult]]:
        groups: dict[str, list[CaseResult]] = {}
        for result in self.results:
            groups.setdefault(result.procedure, []).append(result)
        return groups

    def without_plots(self) -> Suite:
        return replace(self, results=[replace(result, plots=[]) for result in self.results])


def overall(results: list[CaseResult], complete: bool = True) -> Verdict:
    """One failure is proof enough. A pass needs every case."""
    verdicts = {result.verdict for result in results}
    if "fail" in verdicts:
        return "fail"
    return "pass" if complete and verdicts == {"pass"} else "invalid"


def tally(results: list[CaseResult]) -> str:
    counts = Counter(result.verdict for result in results)
    return f"{counts['pass']} passed, {counts['fail']} failed, {counts['invalid']} invalid"
