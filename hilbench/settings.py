"""TOML files to checked structs, with errors that name the key and the way out."""

import math
import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import inspect

from hilbench.errors import InputError, suggest

MAX_BYTES = 4 << 20
MAX_DEPTH = 16

Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]
_type_info: Any = cache(inspect.type_info)  # it takes a millisecond, for each table


class Table(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """A table of a config file."""


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested deeper than the limit of {MAX_DEPTH}") from None


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    """`--set dotted.key=TOML_VALUE` options as one table. A bare word counts as a string."""
    table: dict[str, Any] = {}
    for override in overrides:
        key, equals, value = override.partition("=")
        if re.fullmatch(r"(?!true$|false$)[A-Za-z][\w./:-]*", value):
            value = f'"{value}"'
        try:
            table = merge(table, tomllib.loads(key + equals + value))
        except tomllib.TOMLDecodeError, RecursionError:
            raise InputError(
                f"--set {override}: write dotted.key=TOML_VALUE, such as road.mu=0.5"
            ) from None
    return table


def merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """`base` with `over` laid on top, table by table. A number as key picks a list's item."""
    merged = dict(base)
    for key, value in over.items():
        below = merged.get(key)
        if isinstance(value, dict) and isinstance(below, dict):
            value = merge(below, value)
        elif isinstance(value, dict) and isinstance(below, list):
            items = {str(index): item for index, item in enumerate(below)}
            if unknown := value.keys() - items.keys():
                raise InputError(f"{key}.{min(unknown)}: {key} has {len(items)} items, from 0")
            value = list(merge(items, value).values())
        merged[key] = value
    return merged


def convert[T](value: Any, kind: type[T], key: str = "") -> T:
    """Check TOML data against a type. `key` is where the data stands in its file."""
    _check_numbers(value, key, 0)
    _check_keys(value, _type_info(kind), key)
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).replace("`", "").partition(" - at $")
        where, found = _find(value, kind, key, path)
        cause = cause.replace("object", "table").replace("Object", "table").replace(" | null", "")
        shown = "" if isinstance(found, dict) else f" = {found!r}"
        prefix = f"{where}{shown}: " if where else ""
        raise InputError(f"{prefix}{cause[0].lower()}{cause[1:]}") from None


def _join(key: str, part: object) -> str:
    return f"{key}.{part}" if key else str(part)


def _check_numbers(value: Any, key: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"{key}: nested deeper than the limit of {MAX_DEPTH}")
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{key} = {value}: must be a finite number")
    if isinstance(value, dict | list | tuple):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check_numbers(item, _join(key, part), depth + 1)


def _check_keys(value: Any, kind: inspect.Type, key: str) -> None:
    """Refuse unknown keys and choices, suggesting the nearest."""
    options = kind.types if isinstance(kind, inspect.UnionType) else (kind,)
    for option in options:
        if isinstance(option, inspect.StructType) and isinstance(value, dict):
            fields = {field.encode_name: field.type for field in option.fields}
            for name, item in value.items():
                if name not in fields:
                    raise InputError(f"{_join(key, name)}: unknown key; {suggest(name, fields)}")
                _check_keys(item, fields[name], _join(key, name))
        elif isinstance(option, inspect.DictType) and isinstance(value, dict):
            for name, item in value.items():
                _check_keys(item, option.value_type, _join(key, name))
        elif isinstance(option, inspect.CollectionType) and isinstance(value, list):
            for index, item in enumerate(value):
                _check_keys(item, option.item_type, _join(key, index))
        elif (
            isinstance(option, inspect.LiteralType)
            and isinstance(value, str)
            and value not in option.values
        ):
            hint = suggest(value, map(str, option.values))
            raise InputError(f"{key} = {value!r}: unknown choice; {hint}")


def _find(value: Any, kind: type, key: str, path: str) -> tuple[str, Any]:
    """Follow msgspec's error path. It writes a table's own keys as [...], so find which failed."""
    holder = root = {"": _copy(value)}
    slot: Any = ""
    for name, index in re.findall(r"\.(\w+)|\[(\d+|\.\.\.)\]", path):
        holder = holder[slot]
        slot = name or (int(index) if index != "..." else _failing_key(root, kind, holder, path))
        key = _join(key, slot)
    return key, holder[slot]


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value


def _failing_key(root: dict[str, Any], kind: type, table: dict[str, Any], path: str) -> str:
    """Halve `table`, a part of `root`, down to the first key that fails at `path`."""
    items = list(table.items())
    while len(items) > 1:
        half = len(items) // 2
        table.clear()
        table.update(items[:half])
        try:
            msgspec.convert(root[""], kind)
            fails = False
        except msgspec.ValidationError as error:
            fails = str(error).endswith(f"`${path}`")
        items = items[:half] if fails else items[half:]
    table.clear()
    table.update(items)
    return items[0][0]
