"""What a sweep or a boundary search runs at each point, and the command that runs one again."""

import glob
import json
import math
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from hilbench.bench.config import DEMO
from hilbench.campaign.axes import Point, is_number
from hilbench.campaign.openscenario.document import Files
from hilbench.campaign.openscenario.procedure import with_files
from hilbench.errors import InputError, located, suggest
from hilbench.procedures.catalogue import find_procedure
from hilbench.procedures.plan import SOFTWARE_ECU, refuse_ignored
from hilbench.procedures.procedure import Procedure
from hilbench.settings import merge, parse_overrides, read_toml

LATENCY = "latency_ms"
_LATENCY_STEP_MS, _LATENCY_STEPS = 25, 12


@dataclass(frozen=True)
class Study:
    """Plain data, so that it can travel. With no procedure it plays the config's own scenario."""

    tables: dict[str, Any]  # the config, with `overrides` laid on it
    folder: Path
    config: str  # as typed; empty for the default
    overrides: tuple[str, ...]
    procedures: tuple[str, ...]  # as typed, in `typed_in`
    typed_in: Path
    cases: tuple[str, ...]
    requirements: tuple[str, ...]
    keys: dict[str, str]  # the config's key for each varied one

    def load_procedures(self, files: Files | None = None) -> list[Procedure]:
        named = (
            os.path.normpath(self.typed_in / each) if Path(each).suffix else each
            for each in self.procedures
        )
        return [find_procedure(each) for each in with_files(named, files)]

    def settings(self, point: Point) -> Point:
        """A point by the config's keys."""
        found = {self.keys[key]: value for key, value in point.items() if key != LATENCY}
        if delays := _delays(point.get(LATENCY, 0)):
            found["fault"] = [*self.tables.get("fault", []), *delays]
        # A whole list goes before the keys that pick one of its items.
        return dict(sorted(found.items(), key=lambda item: item[0].count(".")))

    def tables_at(self, point: Point) -> dict[str, Any]:
        return reduce(merge, map(_nested, self.settings(point).items()), self.tables)

    def command(self, point: Point, title: str = "", lockstep: bool = True) -> str:
        """Of one case, or without a `title` of all."""
        sets = [*self.overrides, *(assignment(*each) for each in self.settings(point).items())]
        config = self.config
        if not self.procedures:
            words = ["run", *[config] * bool(config), *["--lockstep"] * lockstep]
        else:
            words = ["test", *self.procedures, *["--config", config] * bool(config)]
            for pattern in [glob.escape(title)] if title else self.cases:
                words += ["--case", pattern]
            words.append("--lockstep" if lockstep else "--realtime")
        return shlex.join(["hilbench", *words, *(word for s in sets for word in ("--set", s))])


def make_study(
    procedures: Sequence[str],
    config: Path | None,
    overrides: Sequence[str],
    cases: Sequence[str],
    requirements: Sequence[str],
    varied: Sequence[str],
) -> Study:
    if procedures and requirements:
        raise InputError("--require: is for a config's own scenario; a procedure has its criteria")
    if cases and not procedures:
        raise InputError("--case: name the procedure too")
    loaded = [find_procedure(each) for each in with_files(procedures)]
    keys = {key: _full_key(key, loaded) for key in varied}
    if len(set(keys.values())) < len(varied):
        raise InputError("--vary: a key is given twice")
    given = parse_overrides(overrides)
    every = reduce(merge, (_nested((key, 0)) for key in keys.values()), given)
    if procedures:
        refuse_ignored(every)
    for key in keys.values():
        _refuse_idle(key, [each.name for each in loaded])
    path = config or (None if procedures else DEMO)
    ecu = every.get("ecu")
    default = {} if isinstance(ecu, dict) and "command" in ecu else SOFTWARE_ECU
    base = read_toml(path) if path else default
    with located(path or "config"):
        tables = merge(base, given)
    return Study(
        tables,
        path.resolve().parent if path else Path.cwd(),
        str(config or ""),
        tuple(overrides),
        tuple(procedures),
        Path.cwd(),
        tuple(cases),
        tuple(requirements),
        keys,
    )


def _full_key(key: str, procedures: list[Procedure]) -> str:
    """A procedure's parameter can go by its own name."""
    if "." in key or key == LATENCY:
        return key
    known = [(name, each.name) for each in procedures for name in each.parameters.__struct_fields__]
    owners = [owner for name, owner in known if name == key]
    if len(owners) > 1:
        raise InputError(f"--vary {key}: several procedures have it; vary one procedure at a time")
    if not owners:
        hint = suggest(key, [*(name for name, _ in known), LATENCY])
        raise InputError(f"--vary {key}: no such parameter, nor a key like vehicle.mass_kg; {hint}")
    return f"procedure.{owners[0]}.{key}"


def _refuse_idle(key: str, running: list[str]) -> None:
    table, *rest = key.split(".")
    if table == "procedure" and rest[0] not in running:
        raise InputError(f"--vary {key}: has no effect, because {rest[0]} is not being run")
    if table == "telemetry" or (table == "arming" and not running):
        raise InputError(f"--vary {key}: has no effect on this run")


def _delays(total_ms: Any) -> list[dict[str, Any]]:
    """The delay comes on in steps. All at once, the ECU would see a gap, and time out."""
    if not is_number(total_ms) or not 0 <= total_ms <= 10_000:
        raise InputError(f"{LATENCY} = {total_ms!r}: must be a number from 0 to 10000")
    count = min(math.ceil(total_ms / _LATENCY_STEP_MS), _LATENCY_STEPS)
    step_ms = round(total_ms / max(count, 1), 6)
    delay = {"kind": "delay", "message": "send.*", "delay_ms": step_ms}
    return [delay | {"at_s": round(n * step_ms / 1e3, 3)} for n in range(count)]


def _nested(item: tuple[str, Any]) -> dict[str, Any]:
    key, value = item
    return reduce(lambda inner, name: {name: inner}, reversed(key.split(".")), value)


def assignment(key: str, value: Any) -> str:
    """As --set takes it."""
    return f"{'.'.join(map(_toml_key, key.split('.')))}={toml_value(value)}"


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else toml_value(name)


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{','.join(f'{_toml_key(k)}={toml_value(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(toml_value, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)


def described(point: Point) -> str:
    return ", ".join(f"{key} = {toml_value(value)}" for key, value in point.items())


def strings_in(value: Any) -> Iterable[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)
    elif isinstance(value, str):
        yield value
