"""From what users write (`lead.speed_kph`, `"gap < 5 and speed > 1"`) to cells and SI values."""

import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from hilbench.errors import InputError, suggest
from hilbench.plant.vehicle import SURFACES
from hilbench.quantities import ACTOR, BY_NAME, Quantity
from hilbench.units import UNITS
from hilbench.world import terms

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_MOVABLE = ("station", "lateral", "speed", "course", "gap")
_CLAUSE = re.compile(r"\s*(not\s+)?([\w.-]+)\s*(?:(<=|>=|==|!=|<|>)\s*([\w.+-]+))?\s*")
_STATES = {"begun": terms.STARTED, "done": terms.FINISHED, "holds": terms.HOLDS}
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_SUMMAND = re.compile(rf"({_NUMBER})|(?:({_NUMBER}) ?\* ?)?([\w.-]+)")
_FORMULA_CLAUSE = re.compile(rf"(.*?) ?(<=|>=|==|!=|<|>) ?({_NUMBER})")
_HYPOT = re.compile(r"(?:abs|hypot)\(([^()]*)\)(?= [+-] |$)")


class Name(NamedTuple):
    quantity: Quantity
    factor: float  # from the unit in the name to SI

    @property
    def cell(self) -> int:
        return self.quantity.cell

    def to_si(self, value: Any) -> float:
        """A number, a truth value, one of the quantity's choices, or "off" for none."""
        declared = self.quantity.declared
        if isinstance(value, str):
            words = {word: float(code) for code, word in enumerate(declared.choices)}
            words |= SURFACES if declared.name == "mu" else {}
            words |= {"off": math.nan} if math.isnan(declared.neutral) else {}
            if value.casefold() not in words:
                hint = suggest(value, words) if words else "write a number, without quotes"
                raise InputError(f"{value!r} is not a value of {declared.name}; {hint}")
            return words[value.casefold()]
        if not isinstance(value, int | float) or not abs(value) < 1e300:
            raise InputError(f"{value!r} is not a finite number")
        return value * self.factor

    def to_setting(self, value: Any) -> float:
        """`to_si`, within what the quantity may be set to."""
        si, declared = self.to_si(value), self.quantity.declared
        if declared.choices and si not in range(len(declared.choices)):
            raise InputError(f"{value!r} is not one of {', '.join(declared.choices)}")
        low, high = declared.bounds
        if si < low or si > high:
            unit = f" {declared.unit}" if self.factor == 1 and declared.unit != "1" else ""
            raise InputError(
                f"{value!r} is outside {low / self.factor:g} to {high / self.factor:g}{unit}"
            )
        return si


class Comparison(NamedTuple):
    cell: int
    test: int  # index into COMPARISONS
    threshold: float
    weight: float = 1.0
    constant: float = 0.0
    event: str = ""  # whose row takes the place of `cell`


def _spellings(label: str, quantity: Quantity) -> dict[str, Name]:
    suffixed = {
        f"{label}_{unit.suffix}": Name(quantity, unit.factor)
        for unit in UNITS.values()
        if unit.si == quantity.unit and unit.suffix
    }
    return {label: Name(quantity, 1.0)} | suffixed


@cache
def _fixed_names() -> dict[str, Name]:
    names: dict[str, Name] = {}
    for label, quantity in BY_NAME.items():
        if quantity.role != "traffic":
            names |= _spellings(label, quantity)
    return names


class Names:
    """Every quantity, with or without a unit suffix, and those of a scenario's traffic."""

    def __init__(self, traffic: Iterable[str] = ()) -> None:
        self.traffic = list(traffic)
        self._names = dict(_fixed_names())
        self.labels = [label for label, q in BY_NAME.items() if q.role != "traffic"]
        for index, actor in enumerate(self.traffic):
            for declared in ACTOR:
                self.labels.append(f"{actor}.{declared.name}")
                self._names |= _spellings(
                    self.labels[-1], BY_NAME[f"traffic.{index}.{declared.name}"]
                )

    def readable(self, text: str) -> Name:
        if text not in self._names:
            raise InputError(f"no quantity is called {text}; {suggest(text, self._names)}")
        return self._names[text]

    def settable(self, text: str) -> Name:
        if text in self._names and _can_set(self._names[text].quantity):
            return self._names[text]
        known = (label for label, name in self._names.items() if _can_set(name.quantity))
        cause = "can be read but not set" if text in self._names else "is no setting"
        raise InputError(f"{text} {cause}; {suggest(text, known)}")

    def condition(self, text: str) -> list[list[Comparison]]:
        """Groups joined by `or`, of comparisons joined by `and`."""
        return [
            [term for clause in re.split(r"\sand\s", group) for term in self._clause(clause)]
            for group in re.split(r"\sor\s", " ".join(text.split()))
        ]

    def formula(self, text: str) -> list[Comparison]:
        """A sum such as "lead.gap - 1.5 * speed + 2", which may begin with abs() or hypot()."""
        text, found = " ".join(text.split()), []
        if match := _HYPOT.match(text):
            for argument in match[1].split(","):
                *first, last = self._sum(argument.strip())
                found += [*first, last._replace(test=terms.SQUARE)]
            found[-1] = found[-1]._replace(test=terms.ROOT)
            text = f"0{text[match.end() :]}"
        *first, last = self._sum(text)
        return [*found, *first, last._replace(test=terms.LESS)]

    def _sum(self, text: str) -> list[Comparison]:
        parts, found, constant = ["+", *re.split(r" ([+-]) ", text)], [], 0.0
        for operator, summand in zip(parts[::2], parts[1::2], strict=True):
            if not (match := _SUMMAND.fullmatch(summand)):
                raise InputError(f'cannot read {text!r}; write a sum like "gap - 1.5 * speed + 2"')
            number = float(operator + "1") * float(match[1] or match[2] or 1)
            if match[3]:
                name = self.readable(match[3])
                found.append(Comparison(name.cell, terms.ADD, 0.0, number / name.factor))
            else:
                constant += number
        first, *rest = found or [Comparison(BY_NAME["time"].cell, terms.ADD, 0.0, 0.0)]
        return [first._replace(constant=constant), *rest]

    def _clause(self, clause: str) -> list[Comparison]:
        if _CLAUSE.fullmatch(clause) or not (match := _FORMULA_CLAUSE.fullmatch(clause)):
            return [self._comparison(clause)]
        if match[1].startswith("not "):
            return [self._comparison(clause)]
        *first, last = self.formula(match[1])
        return [*first, last._replace(test=COMPARISONS.index(match[2]), threshold=float(match[3]))]

    def _comparison(self, clause: str) -> Comparison:
        match = _CLAUSE.fullmatch(clause)
        if not match or (match[1] and match[3]):
            raise InputError(
                f"cannot read {clause.strip()!r}; write a condition like "
                '"speed_kph < 5 and not aeb_active"'
            )
        negated, label, test, operand = match.groups()
        event, _, state = label.rpartition(".")
        if event and state in _STATES and not test:
            return Comparison(0, _STATES[state], float(bool(negated)), event=event)
        name = self.readable(label)
        if not test:
            return Comparison(name.cell, COMPARISONS.index("==" if negated else "!="), 0.0)
        try:
            value: Any = float(operand)
        except ValueError:
            value = {"true": 1, "false": 0}.get(operand, operand)
        return Comparison(name.cell, COMPARISONS.index(test), name.to_si(value))


def _can_set(quantity: Quantity) -> bool:
    movable = quantity.role == "traffic" and quantity.declared.name in _MOVABLE
    return movable or quantity.role == "setting"
