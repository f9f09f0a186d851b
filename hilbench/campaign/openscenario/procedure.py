"""An .xosc file as a procedure: a case for each run, which fails on contact."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from hilbench.campaign.openscenario.document import Element, Files
from hilbench.campaign.openscenario.nodes import TYPES, Node, Reading, shown
from hilbench.campaign.openscenario.scenario import TIME_IS_UP, Options, translate
from hilbench.campaign.openscenario.variations import Run, runs_of
from hilbench.errors import InputError, located
from hilbench.procedures.encounters import NEEDS
from hilbench.procedures.findings import Findings, NotMeasurable
from hilbench.procedures.procedure import Case, Friction, Procedure, Setup
from hilbench.procedures.samples import Samples
from hilbench.settings import Table, convert
from hilbench.world.scenario import Scenario

_TRACE = ("speed", "accel", "clearance", "contact", "impact_speed", "ttc")
_STILL_CLOSING_S = 30.0  # of time to collision
_PYTHON_TYPES = {"boolean": bool, "string": str, "dateTime": str}
_Seconds = Annotated[float, Meta(gt=0, le=3600)]


class Parameters(Table, frozen=True):
    """A file's own parameters are added to these, or take their place."""

    ego: str = ""
    friction: Friction = 0.9
    duration_s: _Seconds = 30.0
    timeout_s: _Seconds = 180.0


def with_files(chosen: Iterable[str], files: Files | None = None) -> list[str | Procedure]:
    """Names as they are, and a procedure for each .xosc file among them."""
    found = {
        each: load_xosc(Path(each), files) if each.casefold().endswith(".xosc") else each
        for each in chosen
    }
    names = Counter(each.name for each in found.values() if isinstance(each, Procedure))
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"two files are called {twice[0]}; test them one at a time")
    return list(found.values())


def load_xosc(path: Path, files: Files | None = None) -> Procedure:
    """A scenario or variation file. `files` keeps whatever is read, here and for the cases."""
    files = files or Files()
    top = root = files.load(path, "OpenSCENARIO")
    _check_version(top, files)
    if distribution := Node(top, Reading(files), {}).find("ParameterValueDistribution"):
        reference = distribution.child("ScenarioFile")
        with located(reference.error("filepath")):
            root = files.load(files.beside(top, reference.text("filepath")), "OpenSCENARIO")
        _check_version(root, files)
    if not any(child.tag == "Storyboard" for child in root.children):
        raise root.error("has no Storyboard; name a scenario or a variation file, not a catalog")
    declared = {
        each.declared_name(): _PYTHON_TYPES.get(each.choice("parameterType", TYPES), float)
        for each in Node(root, Reading(files), {}).under("ParameterDeclarations")
    }
    own = {
        name: kind
        for name, kind in declared.items()
        if name.isidentifier() and name[0] != "_" and name != "ego"
    }
    fields: Any = [(name, kind | None, None) for name, kind in own.items()]
    parameters: Any = msgspec.defstruct("Parameters", fields, bases=(Parameters,), frozen=True)
    return Procedure(
        re.sub(r"[^\w-]", "_", path.stem),
        f"OpenSCENARIO: {path.name}",
        partial(_cases, root=root, distribution=distribution, files=files, own=list(own)),
        parameters,
        needs=NEEDS,
    )


def _check_version(root: Element, files: Files) -> None:
    header = Node(root, Reading(files), {}).child("FileHeader")
    if header.whole("revMajor") != 1:
        raise header.unsupported("a revMajor other than 1")


def _cases(
    setup: Setup, root: Element, distribution: Node | None, files: Files, own: list[str]
) -> list[Case]:
    values = msgspec.structs.asdict(setup.parameters)
    fixed = {name: values[name] for name in own if values[name] is not None}
    given = Parameters(**{name: value for name, value in values.items() if name not in own})
    runs = [fixed]
    if distribution:
        runs = runs_of(distribution, fixed)
        distribution.reading.refuse_unread()
    mu, nose = setup.road_mu(given.friction), setup.vehicle.cg_to_nose_m
    options, cases = Options(given.ego, mu, nose, given.duration_s), []
    for name, run in zip(_names(runs), runs, strict=True):
        with located(name):
            tables = translate(root, files, run, options)
            convert({key: tables[key] for key in ("road", "start", "traffic")}, Scenario)
        is_timed = any(event["name"] == TIME_IS_UP for event in tables["event"])
        judge = partial(_judge, others=list(tables["traffic"]), is_timed=is_timed)
        trace = [*_TRACE, *(f"{other}.speed" for other in tables["traffic"])]
        cases.append(Case(name, tables, trace, judge, max(given.timeout_s, given.duration_s + 1)))
    return cases


def _names(runs: list[Run]) -> list[str]:
    """Each run is called by the values that tell it from the others."""
    keys = dict.fromkeys(key for run in runs for key in run)
    varied = [key for key in keys if len({run.get(key) for run in runs}) > 1]
    names = (",".join(f"{key}={shown(run[key])}" for key in varied if key in run) for run in runs)
    return [re.sub(r"[/\[\]*?\s]", "_", name) or "run" for name in names]


def _judge(run: Samples, others: list[str], is_timed: bool) -> Findings:
    found, clearance = Findings(), run["clearance"]
    if not clearance[0] > 0:
        raise NotMeasurable("the car starts in contact with another road user")
    if is_timed and not run["contact"][-1] and run["ttc"][-1] < _STILL_CLOSING_S:
        raise NotMeasurable("the time was up while the car was still closing in; raise duration_s")
    found.require("clearance", clearance.min(), ">", 0, "m")
    found.measure(
        contact=run["contact"][-1],
        impact_speed_kph=run["impact_speed_kph"][-1],
        least_clearance_m=clearance.min(),
        start_speed_kph=run["speed_kph"][0],
        start_clearance_m=clearance[0],
        peak_deceleration_mps2=np.max(-run["accel"]),
    )
    speeds = {"car under test": run["speed_kph"]} | {o: run[f"{o}.speed_kph"] for o in others}
    found.plot("Speed, km/h", run.time, speeds)
    found.plot("Distance, m", run.time, {"clearance": clearance}, {"contact": 0})
    return found
