"""A study with the files that it names, for workers that share no file system with us."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hilbench.campaign.openscenario.document import Files
from hilbench.campaign.study import Study, strings_in
from hilbench.errors import InputError

MAX_BYTES = 64 << 20
_NAME_FILES = ("link", "vehicle", "ecu", "arming", "send", "receive", "procedure")


@dataclass(frozen=True)
class _Moved(Study):
    paths: dict[str, str]

    def tables_at(self, point: dict[str, Any]) -> dict[str, Any]:
        return self._moved(super().tables_at(point))

    def _moved(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._moved(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._moved(item) for item in value]
        return self.paths.get(value, value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Bundle:
    study: Study
    files: dict[Path, tuple[bytes, bool]]  # each one's content, and whether it is a program
    absolute: frozenset[str]  # the config's values that name one of them by its whole path
    installed: dict[Path, tuple[int, int] | None]  # the size and time of programs that are not sent
    version: str

    def stamps(self) -> list[tuple[int, int] | None]:
        """They change when one of the files is edited in its own place."""
        return [_stamp(path) for path in self.files]

    def unpack(self, root: Path) -> tuple[Study, Files]:
        """Where every file is in its place and the same, nothing is copied under `root`."""
        if self.version != (here := version("hilbench")):
            raise InputError(f"the worker has hilbench {here}, not {self.version}")
        study = self.study
        if study.folder.is_dir() and all(_holds(p, data) for p, (data, _) in self.files.items()):
            return study, Files()
        folder, typed_in = _under(root, study.folder), _under(root, study.typed_in)
        folder.mkdir(parents=True, exist_ok=True)
        for path, (data, is_program) in self.files.items():
            (copy := _under(root, path)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(data)
            copy.chmod(0o700 if is_program else 0o600)
        procedures = [f"{root}{p}" if os.path.isabs(p) else p for p in study.procedures]
        study = replace(study, folder=folder, typed_in=typed_in, procedures=tuple(procedures))
        paths = {text: f"{root}{text}" for text in self.absolute}
        return _Moved(**vars(study), paths=paths), Files(root)


def pack(study: Study, tables: list[dict], read: Iterable[Path], extra: Iterable[Path]) -> Bundle:
    """`tables` are the configs of some points, and `read` the scenario files that those needed."""
    named = {text for each in tables for name in _NAME_FILES for text in strings_in(each.get(name))}
    commands = [[t.get("ecu", {}).get("command"), t.get("arming", {}).get("reset")] for t in tables]
    programs = {text for text in strings_in(commands) if os.path.isabs(text)}
    paths = {*read, *(study.typed_in / each for each in study.procedures if Path(each).suffix)}
    paths |= {_file_of(text, study.folder) for text in named - programs}
    for path in extra:
        if not path.exists():
            raise InputError(f"--send {path}: no such file or folder")
        paths |= {path, *(each for each in path.rglob("*") if "__pycache__" not in each.parts)}
    found = sorted({Path(os.path.abspath(path)) for path in paths if os.path.isfile(path)})
    if sum(path.stat().st_size for path in found) > MAX_BYTES:
        raise InputError(
            f"the files to send are over the limit of {MAX_BYTES >> 20} MB; install a large ECU "
            "on the workers, and name it by its whole path"
        )
    try:
        files = {path: (path.read_bytes(), os.access(path, os.X_OK)) for path in found}
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    absolute = {t for t in named if os.path.isabs(t) and _file_of(t, study.folder) in files}
    on_path = {shutil.which(ecu[0]) for ecu, _ in commands if ecu and "/" not in ecu[0]}
    unsent = sorted(filter(None, (programs - absolute) | on_path))
    installed = {Path(text): _stamp(text) for text in unsent if os.path.isfile(text)}
    return Bundle(study, files, frozenset(absolute), installed, version("hilbench"))


def _file_of(text: str, folder: Path) -> Path:
    """A checksum function is named as file.py:name."""
    file, colon, _ = text.rpartition(".py:")
    return Path(os.path.normpath(folder / (f"{file}.py" if colon else text)))


def _under(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


def _stamp(path: str | Path) -> tuple[int, int] | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_size, stat.st_mtime_ns


def _holds(path: Path, data: bytes) -> bool:
    try:
        return path.read_bytes() == data
    except OSError:
        return False
