"""The runs of a ParameterValueDistribution. They are counted before any is made."""

import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from itertools import product

import numpy as np

from hilbench.campaign.openscenario.expressions import Value
from hilbench.campaign.openscenario.nodes import Node
from hilbench.procedures.plan import MAX_CASES

Run = dict[str, Value]
_DRAWS = 1000  # to find a value inside a distribution's range


def runs_of(distribution: Node, fixed: Mapping[str, Value]) -> list[Run]:
    """A `fixed` parameter takes that value in place of its distribution."""
    kind = distribution.child("Deterministic", "Stochastic")
    runs = _drawn(kind) if kind.tag == "Stochastic" else _combined(kind, fixed)
    distinct = {tuple(sorted((run | dict(fixed)).items())): run | dict(fixed) for run in runs}
    return list(distinct.values())


def _limit(node: Node, count: int) -> int:
    if count > MAX_CASES:
        shown = f"{count:,}" if count < 10**15 else "over 10^15"
        raise node.error(f"{shown} runs, over the limit of {MAX_CASES:,}; split the file")
    if count < 1:
        raise node.error("gives no run")
    return count


def _combined(node: Node, fixed: Mapping[str, Value]) -> list[Run]:
    factors: list[list[Run]] = []
    varied: set[str] = set()
    for each in node.all():
        factor = _factor(each)
        _limit(each, len(factor))
        names = {name for run in factor for name in run}
        if names & varied:
            raise each.error(f"{min(names & varied)} has a distribution already")
        varied |= names
        factors.append(factor[:1] if names <= fixed.keys() else factor)
        _limit(node, math.prod(map(len, factors)))
    return [{k: v for part in parts for k, v in part.items()} for parts in product(*factors)]


def _factor(node: Node) -> list[Run]:
    if node.tag == "DeterministicMultiParameterDistribution":
        return [
            {a.declared_name("parameterRef"): a.text("value") for a in s.all("ParameterAssignment")}
            for s in node.child("ValueSetDistribution").all("ParameterValueSet")
        ]
    if node.tag != "DeterministicSingleParameterDistribution":
        raise node.unsupported()
    name, values = node.declared_name("parameterName"), node.child()
    if values.tag == "DistributionSet":
        return [{name: element.text("value")} for element in values.all("Element")]
    if values.tag != "DistributionRange":
        raise values.unsupported()
    low, high, step = (Decimal(repr(x)) for x in (*_range(values), values.positive("stepWidth")))
    count = _limit(values, math.floor((high - low) / step + Decimal("1e-9")) + 1)
    return [{name: float(low + index * step)} for index in range(count)]


def _range(node: Node) -> tuple[float, float]:
    limits = node.child("Range")
    low = limits.number("lowerLimit")
    return low, limits.number("upperLimit", least=low)


def _drawn(node: Node) -> list[Run]:
    count = _limit(node, node.whole("numberOfTestRuns"))
    random = np.random.default_rng(int(abs(node.number("randomSeed", 0.0))))
    draws = {
        each.declared_name("parameterName"): _sampler(each.child(), random)
        for each in node.all("StochasticDistribution")
    }
    return [{name: draw() for name, draw in draws.items()} for _ in range(count)]


def _sampler(node: Node, random: np.random.Generator) -> Callable[[], Value]:
    if node.tag in ("ProbabilityDistributionSet", "Histogram"):
        items = node.all("Element", "Bin")
        weights = np.array([item.number("weight", least=0) for item in items])
        if not weights.sum():
            raise node.error("needs a weight above 0")
        ends = np.cumsum(weights) / weights.sum()
        values = [item.text("value") if item.tag == "Element" else _range(item) for item in items]

        def pick() -> Value:
            value = values[min(int(ends.searchsorted(random.random(), "right")), len(ends) - 1)]
            return value if isinstance(value, str) else random.uniform(*value)

        return pick
    if node.tag == "UniformDistribution":
        limits = _range(node)
        return lambda: random.uniform(*limits)
    if node.tag not in ("NormalDistribution", "PoissonDistribution"):
        raise node.unsupported()
    is_normal = node.tag == "NormalDistribution"
    mean = node.number("expectedValue", least=-math.inf if is_normal else 0)
    deviation = math.sqrt(node.number("variance", least=0)) if is_normal else 0.0
    low, high = _range(node) if node.find("Range") else (-math.inf, math.inf)

    def draw() -> float:
        for _ in range(_DRAWS):
            value = random.normal(mean, deviation) if is_normal else random.poisson(min(mean, 1e15))
            if low <= value <= high:
                return float(value)
        raise node.error("its range holds next to none of the distribution")

    return draw
