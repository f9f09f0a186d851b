"""Elements as one run sees them: with its parameters put in, and a record of what was read.

Whatever was not read, and is not known to leave the motion alone, is refused at the end. So
nothing is skipped, not even a misspelt attribute.
"""

import math
import operator
from collections.abc import Collection, Mapping
from typing import Any

from hilbench.campaign.openscenario.document import Element, Files
from hilbench.campaign.openscenario.expressions import Value, evaluate
from hilbench.errors import InputError, located, suggest

RULES = {
    "lessThan": ("<", operator.lt),
    "lessOrEqual": ("<=", operator.le),
    "greaterThan": (">", operator.gt),
    "greaterOrEqual": (">=", operator.ge),
    "equalTo": ("==", operator.eq),
    "notEqualTo": ("!=", operator.ne),
}
EQUALITIES = ("equalTo", "notEqualTo")
_WHOLE = {
    "int": (-(2**31), 2**31),
    "integer": (-(2**31), 2**31),
    "unsignedInt": (0, 2**32),
    "unsignedShort": (0, 2**16),
}
TYPES = ("double", "boolean", "string", "dateTime", *_WHOLE)
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_INERT_ELEMENTS = {
    *("FileHeader", "Properties", "SceneGraphFile", "UsedArea", "TrafficSignals"),
    *("Performance", "Axles", "TrailerHitch", "TrailerCoupler", "MonitorDeclarations"),
    *("TimeOfDay", "Sun", "Fog", "Precipitation", "DomeImage"),
}
_INERT_ATTRIBUTES = {
    *("name", "z", "dz", "p", "r", "height", "mass", "model", "model3d", "role", "wetness"),
    *("vehicleCategory", "pedestrianCategory", "miscObjectCategory", "routingAlgorithm"),
    *("cloudState", "fractionalCloudCover", "atmosphericPressure", "temperature"),
}


class Reading:
    """One pass over a file and its catalogs."""

    def __init__(self, files: Files, minor: int = 0) -> None:
        self.files, self.minor = files, minor  # of the standard's version
        self.seen: dict[Element, set[str]] = {}
        self.passed_over: set[Element] = set()
        self.catalogs: dict[str, dict[str, Element]] = {}

    def refuse_unread(self) -> None:
        for element, attributes in self.seen.items():
            if element in self.passed_over:
                continue
            for name in element.attributes.keys() - attributes - _INERT_ATTRIBUTES:
                if ":" not in name and name != "xmlns":
                    raise element.error(f"the attribute {name} is not supported")
            for child in element.children:
                if child not in self.seen and child.tag not in _INERT_ELEMENTS:
                    raise child.error(f"not supported in {element.tag}")


class Node:
    def __init__(self, element: Element, reading: Reading, scope: dict[str, Value]) -> None:
        self.element, self.reading, self.scope, self.tag = element, reading, scope, element.tag
        self._read = reading.seen.setdefault(element, set())
        self.error = element.error

    def unsupported(self, what: str = "") -> InputError:
        return self.error(f"{what} is not supported" if what else "not supported")

    def pass_over(self) -> None:
        self.reading.passed_over.add(self.element)

    def all(self, *tags: str) -> list[Node]:
        """The children of those tags, or with no tags every child."""
        chosen = (child for child in self.element.children if not tags or child.tag in tags)
        return [Node(child, self.reading, self.scope) for child in chosen]

    def some(self, tag: str) -> list[Node]:
        return self.all(tag) or [self.child(tag)]

    def find(self, *tags: str) -> Node | None:
        found = self.all(*tags)
        if len(found) > 1:
            raise found[1].error(f"{self.tag} takes only one")
        return found[0] if found else None

    def child(self, *tags: str) -> Node:
        if not (found := self.find(*tags)):
            raise self.error(f"needs {' or '.join(tags) or 'a child element'}")
        return found

    def under(self, holder: str, *tags: str) -> list[Node]:
        return [node for each in self.all(holder) for node in each.all(*tags)]

    def has(self, name: str) -> bool:
        return name in self.element.attributes

    def raw(self, name: str) -> str:
        if not self.has(name):
            raise self.error(f"needs the attribute {name}")
        self._read.add(name)
        return self.element.attributes[name].strip()

    def declared_name(self, attribute: str = "name") -> str:
        return self.raw(attribute).removeprefix("$")

    def typed(self, name: str, kind: str, default: Value | None = None) -> Any:
        if default is not None and not self.has(name):
            return default
        text = self.raw(name)
        try:
            if text.startswith("${") and text.endswith("}"):
                return cast(evaluate(text[2:-1], self.parameter), kind)
            return cast(self.parameter(text[1:]) if text.startswith("$") else text, kind)
        except InputError as error:
            raise self.error(f'{name}="{text[:200]}": {error}') from None

    def text(self, name: str, default: str | None = None) -> str:
        return self.typed(name, "string", default)

    def number(self, name: str, default: float | None = None, least: float = -math.inf) -> float:
        if (value := self.typed(name, "double", default)) < least:
            raise self.error(f"{name} = {value:g}: must be at least {least:g}")
        return value

    def positive(self, name: str) -> float:
        if (value := self.number(name)) <= 0:
            raise self.error(f"{name} = {value:g}: must be above 0")
        return value

    def whole(self, name: str, default: int | None = None) -> int:
        return int(self.typed(name, "int", default))

    def flag(self, name: str, default: bool | None = None) -> bool:
        return self.typed(name, "boolean", default)

    def choice(self, name: str, choices: Collection[str], default: str | None = None) -> str:
        if (value := self.text(name, default)) not in choices:
            raise self.error(f'{name}="{value}" is not supported; {suggest(value, choices)}')
        return value

    def parameter(self, name: str) -> Value:
        if name not in self.scope:
            raise InputError(f"no parameter {name} is declared; {suggest(name, self.scope)}")
        return self.scope[name]

    def meets(self, value: Value) -> bool:
        """Whether a value keeps to this element's `rule` and `value`."""
        rule = self.choice("rule", RULES)
        if isinstance(value, str) and rule not in EQUALITIES:  # text is ordered as a number
            with located(self.error(f'rule="{rule}"')):
                value = cast(value, "double")
        return RULES[rule][1](value, self.typed("value", type_of(value)))

    def declare(self, given: Mapping[str, Value] | None = None) -> Node:
        """This node with its own parameters in scope. `given` values replace their defaults."""
        node, left = Node(self.element, self.reading, dict(self.scope)), dict(given or {})
        declarations = node.under("ParameterDeclarations", "ParameterDeclaration")
        for each in declarations:
            name, kind = each.declared_name(), each.choice("parameterType", TYPES)
            if name in left:
                each.raw("value")
                with located(each.error(name)):
                    node.scope[name] = cast(left.pop(name), kind)
            else:
                node.scope[name] = each.typed("value", kind)
        for each in declarations:
            value = node.scope[each.declared_name()]
            groups = [
                [rule.meets(value) for rule in group.all("ValueConstraint")]
                for group in each.all("ConstraintGroup")
            ]
            if groups and not any(map(all, groups)):
                raise each.error(f"{each.declared_name()} = {shown(value)} breaks its constraints")
        for name in left:
            hint = suggest(name, (each.declared_name() for each in declarations))
            raise self.error(f"declares no parameter {name}; {hint}")
        return node

    def resolved(self, *tags: str) -> Node:
        """An element of one of these tags, or the catalog's entry that it refers to."""
        if self.tag != "CatalogReference":
            if self.tag not in tags:
                raise self.unsupported()
            return self.declare()
        catalogs = self.reading.catalogs
        catalog, name = self.text("catalogName"), self.text("entryName")
        if catalog not in catalogs:
            raise self.error(f"no catalog is called {catalog}; {suggest(catalog, catalogs)}")
        if not (entry := catalogs[catalog].get(name)):
            raise self.error(f"{catalog} has no entry {name}; {suggest(name, catalogs[catalog])}")
        if entry.tag not in tags:
            raise self.error(f"{name} is a {entry.tag}, not a {' or '.join(tags)}")
        given = {
            each.declared_name("parameterRef"): each.text("value")
            for each in self.under("ParameterAssignments", "ParameterAssignment")
        }
        with located(self.error(name)):
            return Node(entry, self.reading, self.scope).declare(given)


def type_of(value: Value) -> str:
    return {bool: "boolean", str: "string"}.get(type(value), "double")


def shown(value: Value) -> str:
    if isinstance(value, str):
        return value
    return str(value).lower() if isinstance(value, bool) else repr(value).removesuffix(".0")


def cast(value: Value, kind: str) -> Value:
    text = shown(value)
    if kind in ("string", "dateTime"):
        return text
    if kind == "boolean":
        if text.casefold() not in _TRUTH:
            raise InputError(f"{text!r} is not true or false")
        return _TRUTH[text.casefold()]
    try:
        number = float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number; write it like 1.5") from None
    if not math.isfinite(number):
        raise InputError(f"{text} is not a finite number")
    if kind in _WHOLE and not (number.is_integer() and _WHOLE[kind][0] <= number < _WHOLE[kind][1]):
        raise InputError(f"{text} is not an {kind}")
    return number
