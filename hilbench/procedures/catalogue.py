"""Finds procedures: those that ship, by name, and users' own, by file."""

import runpy
import traceback
from importlib import import_module
from pathlib import Path

from hilbench.errors import InputError, suggest
from hilbench.procedures.procedure import Procedure

# Each is the PROCEDURE of the module of its name.
NAMES = (
    "sine-with-dwell",
    "aeb-r152",
    "aeb-fmvss127",
    "aeb-ncap",
    "acc",
    "lka",
    "abs",
    "steady-circle",
    "step-steer",
    "lane-change",
    "robustness",
)


def find_procedure(name: str | Path | Procedure) -> Procedure:
    if isinstance(name, Procedure):
        return name
    if Path(name).suffix == ".py":
        return _from_file(Path(name))
    if (folded := str(name).casefold().replace("_", "-")) not in NAMES:
        hint = suggest(folded, NAMES)
        known = "" if hint.startswith("choose") else f" The procedures are {', '.join(NAMES)}"
        raise InputError(f"no procedure is called {name}; {hint}{known}")
    return import_module(f"hilbench.procedures.{folded.replace('-', '_')}").PROCEDURE


def _from_file(path: Path) -> Procedure:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        found = runpy.run_path(str(path)).get("PROCEDURE")
    except Exception as error:
        raise InputError(f"{path}: {blame(error)}") from error
    if not isinstance(found, Procedure):
        raise InputError(f"{path}: needs a line `PROCEDURE = Procedure(...)`")
    return found


def blame(error: Exception) -> str:
    """An exception in a procedure's own code, with the deepest line outside the libraries."""
    frames = traceback.extract_tb(error.__traceback__)
    libraries = ("site-packages", "<frozen", str(Path(__file__).parent.parent))
    own = [frame for frame in frames if not any(part in frame.filename for part in libraries)]
    frame = (own or frames)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
