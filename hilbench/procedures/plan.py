"""Checks a config against the procedures, and settles what will run, before any frame is sent."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec

from hilbench.bench.config import Config, Overrides, load_config
from hilbench.errors import HilbenchError, InputError, located, suggest
from hilbench.loop.rig import Rig
from hilbench.procedures.catalogue import NAMES, blame, find_procedure
from hilbench.procedures.procedure import Case, Procedure, Setup
from hilbench.procedures.run_up import Arming, own_settings
from hilbench.settings import convert, merge, parse_overrides
from hilbench.world.scenario import Scenario

MAX_CASES = 10_000
SOFTWARE_ECU = {"ecu": {"stub": ["esc", "abs", "acc", "aeb", "lka"]}}
_LEAST_RATE_HZ = 100
_SCENE_TABLES = ("road", "start", "driver", "traffic", "event")

Chosen = Iterable[str | Path | Procedure]


def load_test_config(path: str | Path | None = None, overrides: Overrides = None) -> Config:
    """A config for procedures; with no path, the software ECU with every function.

    Refuses an override that no procedure would heed.
    """
    tables = overrides if isinstance(overrides, dict) else parse_overrides(overrides or ())
    refuse_ignored(tables)
    ecu = tables.get("ecu")
    brings_ecu = isinstance(ecu, dict) and "command" in ecu
    return load_config(path or ({} if brings_ecu else SOFTWARE_ECU), tables)


def ignored_keys(tables: dict[str, Any]) -> list[str]:
    """The keys of a config that have no effect on a procedure, which brings its own scenario."""
    keys = []
    for name, table in tables.items():
        if name in _SCENE_TABLES:
            keys += [f"{name}.{key}" for key in table] if isinstance(table, dict) else [name]
        elif name == "bench" and isinstance(table, dict) and "duration_s" in table:
            keys.append("bench.duration_s")
    return [key for key in keys if not key.startswith("driver.user_")]


def refuse_ignored(overrides: dict[str, Any]) -> None:
    """For keys that the user has set or swept on purpose."""
    if keys := ignored_keys(overrides):
        raise InputError(
            f"{keys[0]}: has no effect, because each case brings its own scenario; set a "
            "procedure's parameter, such as procedure.aeb-ncap.friction, which "
            "`hilbench test --list` shows"
        )


def parked(config: Config) -> Config:
    """The config to open a bench with, so that the ECU's first frames show a parked car."""
    tables = {name: table for name, table in config.tables.items() if name not in _SCENE_TABLES}
    tables.pop("fault", None)
    driver = {"driver": own_settings(config) | {"gear": "park"}}
    made = Config(merge(tables, driver), config.folder, config.name)
    made.digest = config.digest
    return made


class Series:
    """One procedure on one config."""

    def __init__(self, procedure: Procedure, config: Config) -> None:
        self.procedure, self.name = procedure, procedure.name
        table = config.tables.get("procedure", {}).get(self.name, {})
        key = f"procedure.{self.name}"
        with located(config.name):
            self.setup = Setup(_parameters(table, procedure.parameters, key), config)
        self.preliminary: list[Case] = []
        self.cases: list[Case] | None = None  # None until the preliminary cases have run

    def prove(self) -> None:
        """Raises InputError if this config cannot run it."""
        self._check_mapped(self.procedure.needs)
        self.preliminary = self._build(self.procedure.preliminary)
        if not self.preliminary:
            self.build({})

    def build(self, measured: dict[str, dict[str, Any]]) -> list[Case]:
        self.setup = replace(self.setup, measured=measured)
        self.cases = self._build(self.procedure.cases)
        if not self.cases:
            raise InputError(f"procedure.{self.name}: these parameters leave no case to run")
        return self.cases

    def scenario(self, case: Case) -> Scenario:
        """The case's own, with the config's radar and faults."""
        config = self.setup.config
        with located(f"{self.name}/{case.name}"):
            radar = case.scenario.get("radar", {}) | config.tables.get("radar", {})
            own = convert(case.scenario | {"radar": radar}, Scenario)
        if not any(event.stop for event in own.event):
            raise InputError(f"{self.name}/{case.name}: needs an event with stop = true")
        return msgspec.structs.replace(own, fault=[*config.scenario.fault, *own.fault])

    def _build(self, cases_of: Callable[[Setup], Sequence[Case]]) -> list[Case]:
        try:
            with located(self.name):
                cases = list(cases_of(self.setup))
        except HilbenchError:
            raise
        except Exception as error:
            raise InputError(f"{self.name}: {blame(error)}") from error
        if len(cases) > MAX_CASES:
            raise InputError(f"{self.name}: {len(cases):,} cases, over the limit of {MAX_CASES:,}")
        if twice := [name for name, n in Counter(case.name for case in cases).items() if n > 1]:
            raise InputError(f"{self.name}: two cases are called {twice[0]}")
        self._check_mapped(dict.fromkeys(need for case in cases for need in case.needs))
        return cases

    def _check_mapped(self, needs: Iterable[str]) -> None:
        if missing := [n for n in needs if not any(map(self.setup.is_mapped, n.split(" or ")))]:
            raise InputError(
                f"{self.name}: needs signals that the config does not map: {'; '.join(missing)}"
            )


class Plan:
    """The procedures and cases that will run. No procedure chosen means all that can.

    `cases` are patterns like "CCRs-50*" or "aeb-ncap/CCRs-50*". `start_at` is the pattern of the
    first case to run.
    """

    def __init__(
        self, config: Config, procedures: Chosen = (), cases: Sequence[str] = (), start_at: str = ""
    ) -> None:
        self.config, self.patterns, self.start_at = config, list(cases), start_at
        chosen = {p.name: p for p in map(find_procedure, procedures)}
        with located(config.name):
            self.arming = Arming(config)
            self._check_config(chosen)
        self.series: list[Series] = []
        self.left_out: dict[str, str] = {}
        for procedure in chosen.values() or map(find_procedure, NAMES):
            series = Series(procedure, config)
            try:
                series.prove()
                self.series.append(series)
            except InputError as error:
                if chosen or series.name in config.tables.get("procedure", {}):
                    raise
                self.left_out[series.name] = str(error).removeprefix(f"{series.name}: ")
        if not self.series:
            reasons = "".join(f"\n  {name}: {why}" for name, why in self.left_out.items())
            raise InputError(f"{config.name}: no procedure can run:{reasons}")
        self._narrow(named=bool(chosen))
        if config.scenario.fault:
            self._prove_faults()

    def picked(self, series: Series, cases: Iterable[Case]) -> list[Case]:
        patterns = self.patterns or ["*"]
        return [case for case in cases if any(matches(p, series, case) for p in patterns)]

    def check_patterns(self, series: Iterable[Series]) -> None:
        """Refuse a pattern that matches nothing, once every case that it could match is known."""
        series = list(series)
        for pattern in filter(None, [*self.patterns, self.start_at]):
            if not any(self._may_match(pattern, each) for each in series):
                names = [case.name for each in series for case in each.cases or each.preliminary]
                raise InputError(f"no case matches {pattern}; {suggest(pattern, names)}")

    def _narrow(self, named: bool) -> None:
        """Drop the procedures that have nothing to run, so that their preliminaries do not."""
        self.check_patterns(self.series)
        if self.start_at:
            self.series = self.series[self.series.index(self._holders(self.start_at, named)[0]) :]
        if self.patterns:
            holders = [each for pattern in self.patterns for each in self._holders(pattern, named)]
            self.series = [each for each in self.series if each in holders]

    def _holders(self, pattern: str, named: bool) -> list[Series]:
        """A case that is already known is not looked for behind the preliminaries of procedures
        that the user has not even named."""
        possible = [each for each in self.series if self._may_match(pattern, each)]
        certain = [each for each in possible if each.cases is not None]
        return certain if certain and not named and not set(pattern) & set("*?[") else possible

    def _may_match(self, pattern: str, series: Series) -> bool:
        if series.cases is None:
            procedure, slash, _ = pattern.partition("/")
            return not slash or fnmatchcase(series.name.casefold(), procedure.casefold())
        return any(matches(pattern, series, case) for case in [*series.preliminary, *series.cases])

    def _check_config(self, chosen: dict[str, Procedure]) -> None:
        if self.config.bench.rate_hz < _LEAST_RATE_HZ:
            rate = self.config.bench.rate_hz
            raise InputError(f"bench.rate_hz = {rate:g}: procedures need {_LEAST_RATE_HZ} or more")
        for name, table in self.config.tables.get("procedure", {}).items():
            if name in NAMES and name not in chosen:
                _parameters(table, find_procedure(name).parameters, f"procedure.{name}")
            elif name not in chosen and (hint := suggest(name, [*NAMES, *chosen]))[:3] == "did":
                raise InputError(f"procedure.{name}: no such procedure; {hint}")

    def _prove_faults(self) -> None:
        """The config's faults may name traffic or events that a case does not have."""
        config = self.config
        rig = Rig(config.vehicle, config.mapping, config.timing(lockstep=True))
        for series in self.series:
            for case in [*series.preliminary, *self.picked(series, series.cases or ())]:
                with located(f"{config.name}, in {series.name}/{case.name}"):
                    rig.prepare(series.scenario(case))


def matches(pattern: str, series: Series, case: Case) -> bool:
    name = f"{series.name}/{case.name}" if "/" in pattern else case.name
    return fnmatchcase(name.casefold(), pattern.casefold())


def _parameters(table: Any, kind: Any, key: str) -> Any:
    """One value stands for a list of one, so that a sweep can set `speeds_kph = 50`."""
    if isinstance(table, dict):
        fields = msgspec.inspect.type_info(kind).fields  # type: ignore[attr-defined]
        lists = {f.name for f in fields if isinstance(f.type, msgspec.inspect.CollectionType)}
        table = {
            name: [value] if name in lists and not isinstance(value, list | tuple) else value
            for name, value in table.items()
        }
    return convert(table, kind, key)
