"""The standard's `${...}` expressions, by recursive descent."""

import math
import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from hilbench.errors import InputError, suggest

MAX_DEPTH, MAX_CHARACTERS = 50, 10_000

Value = bool | float | str

_TOKEN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|\$?\w+|\S")
_CONSTANTS: dict[str, Value] = {"pi": math.pi, "true": True, "false": False}
_FUNCTIONS: dict[str, tuple[int, Callable[..., float]]] = {
    "round": (1, lambda x: float(Decimal(x).to_integral_value(ROUND_HALF_UP))),
    "sign": (1, lambda x: (x > 0) - (x < 0)),
    "abs": (1, abs),
    "min": (2, min),
    "max": (2, max),
    "pow": (2, math.pow),
    **{
        name: (1, getattr(math, name))
        for name in ("floor", "ceil", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan")
    },
}
# Each operator's precedence, the type that it works on, and its function.
_BINARY: dict[str, tuple[int, type, Callable[[Any, Any], Any]]] = {
    "or": (1, bool, operator.or_),
    "and": (2, bool, operator.and_),
    "+": (4, float, operator.add),
    "-": (4, float, operator.sub),
    "*": (5, float, operator.mul),
    "/": (5, float, operator.truediv),
    "%": (5, float, math.fmod),
}
_NOT, _MINUS = 3, 6


def evaluate(text: str, lookup: Callable[[str], Value]) -> Value:
    """`text` is what stands between the braces."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"longer than the limit of {MAX_CHARACTERS:,} characters")
    parser = _Parser(text, lookup)
    try:
        value = _finite(parser.expression(0, 0))
    except InputError:
        raise
    except (ArithmeticError, ValueError) as error:
        raise InputError(f"has no value: {error}") from None
    parser.expect("")
    return value


def _typed(value: Value, kind: type) -> Any:
    if not isinstance(value, kind):
        raise InputError(f"{value!r} is not {'true or false' if kind is bool else 'a number'}")
    return _finite(value)


def _finite(value: Value) -> Value:
    """Checked at every step, since dividing by an overflow would hide it."""
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError("has no value: a number in it is too large")
    return value


class _Parser:
    def __init__(self, text: str, lookup: Callable[[str], Value]) -> None:
        self._left, self._lookup = ["", *reversed(_TOKEN.findall(text))], lookup

    def expect(self, token: str) -> None:
        if (found := self._left.pop()) != token:
            raise InputError(f"expected {token or 'the end'}, not {found or 'the end'}")

    def expression(self, above: int, depth: int) -> Value:
        if depth > MAX_DEPTH:
            raise InputError(f"nested deeper than the limit of {MAX_DEPTH}")
        value = self._operand(depth + 1)
        while self._left[-1] in _BINARY and _BINARY[self._left[-1]][0] > above:
            rank, kind, function = _BINARY[self._left.pop()]
            value = function(_typed(value, kind), _typed(self.expression(rank, depth + 1), kind))
        return value

    def _operand(self, depth: int) -> Value:
        token = self._left.pop()
        if token == "-":
            return -_typed(self.expression(_MINUS, depth), float)
        if token == "not":
            return not _typed(self.expression(_NOT, depth), bool)
        if token == "(":
            value = self.expression(0, depth)
            self.expect(")")
            return value
        if token in _FUNCTIONS:
            count, function = _FUNCTIONS[token]
            arguments = []
            for opening in "(,"[:count]:
                self.expect(opening)
                arguments.append(_typed(self.expression(0, depth), float))
            self.expect(")")
            return float(function(*arguments))
        if token.startswith("$"):
            return self._lookup(token[1:])
        if token in _CONSTANTS:
            return _CONSTANTS[token]
        if token.isidentifier():
            known = [*_FUNCTIONS, *_CONSTANTS]
            raise InputError(
                f"{token} is unknown; a parameter needs its $; {suggest(token, known)}"
            )
        if not re.match(r"\.?[0-9]", token):
            raise InputError(f"expected a value, not {token or 'the end'}")
        return float(token)
