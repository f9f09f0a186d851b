"""The study that repeats a sweep's rows with another config's link, mapping and ECU."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from hilbench.campaign.axes import Point
from hilbench.campaign.study import Study, assignment
from hilbench.errors import InputError
from hilbench.settings import parse_overrides, read_toml

_RIGS_OWN = ("link", "ecu")
_IN_EVERY_CASE = ("vehicle", "radar", "fault")
_OWN_SCENARIO = ("road", "start", "driver", "traffic", "event", "bench.duration_s")


class RigCommands:
    """What makes a case, and the rig's config lacks or has otherwise, goes in as --set."""

    def __init__(self, study: Study, rig: Path) -> None:
        self._study, self._folder = study, rig.resolve().parent
        running = [f"procedure.{each.name}" for each in study.load_procedures()]
        self._parts = [*_IN_EVERY_CASE, *(running or _OWN_SCENARIO)]
        ours, theirs = self._case_of(study.tables), self._case_of(read_toml(rig))
        varied = list(study.keys.values())
        for key in sorted(theirs.keys() - ours.keys()):
            if not (_is_in(key, varied) or key.startswith("driver.user_")):
                raise InputError(
                    f"--rig {rig}: sets {key} and the sweep does not, so its commands would run "
                    "other cases; give the sweep that value too, with --set"
                )
        given = self._case_of(parse_overrides(study.overrides))
        kept = [each for each in study.overrides if not _is_in(each.split("=")[0], _RIGS_OWN)]
        moved = {key: self._seen_from_rig(key, value) for key, value in ours.items()}
        carried = [
            assignment(key, value)
            for key, value in moved.items()
            if value != (given if key in given else theirs).get(key) and key not in varied
        ]
        self.study = replace(study, config=str(rig), overrides=(*kept, *carried))

    def command(self, point: Point, title: str) -> str:
        keys = self._study.keys
        kept = {
            name: self._seen_from_rig(keys[name], value)
            for name, value in point.items()
            if not _is_in(keys[name], _RIGS_OWN)
        }
        return self.study.command(kept, title, lockstep=False)

    def _case_of(self, tables: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in _leaves(tables) if _is_in(key, self._parts)}

    def _seen_from_rig(self, key: str, value: Any) -> Any:
        """A vehicle's file is looked for beside the config."""
        folder = self._study.folder
        is_file = key == "vehicle.preset" and (folder / str(value)).is_file()
        return str(folder / value) if is_file and folder != self._folder else value


def _is_in(key: str, parts: list[str] | tuple[str, ...]) -> bool:
    return any(f"{key.strip()}.".startswith(f"{part}.") for part in parts)


def _leaves(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict) and (value or not prefix):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
