"""A sweep's folder of Parquet files. Each is replaced whole, so a kill leaves none half written."""

import fcntl
import json
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hilbench.campaign.axes import Axis, is_number
from hilbench.campaign.study import toml_value
from hilbench.errors import InputError, RunError

_PART_ROWS, _FLUSH_S = 500, 0.5
_NOTE = "_sweep.json"  # readers of the folder pass over names that begin with _ or .
_COLUMNS = {
    **dict.fromkeys(("procedure", "case", "verdict", "reason", "criterion"), pa.string()),
    **dict.fromkeys(("value", "limit", "margin", "sim_s"), pa.float64()),
    "measurements": pa.map_(pa.string(), pa.float64()),
    **dict.fromkeys(("digest", "command", "rig_command"), pa.string()),
    **dict.fromkeys(("point", "task"), pa.int64()),
}

Row = dict[str, Any]


class Store:
    def __init__(self, folder: Path, axes: Sequence[Axis], identity: str) -> None:
        self.folder, self._identity = folder, identity
        if taken := [axis.key for axis in axes if axis.key in _COLUMNS]:
            raise InputError(f"--vary {taken[0]}: a column has that name; write the whole key")
        self._texts = [axis.key for axis in axes if not all(map(is_number, axis.listed))]
        varied = {a.key: pa.string() if a.key in self._texts else pa.float64() for a in axes}
        self._schema = pa.schema(varied | _COLUMNS)
        self._rows: list[Row] = []  # of the part that is growing, and not in `_table` yet
        self._table = self._schema.empty_table()
        self._part, self._flushed, self._lock = 0, 0.0, -1

    def open(self, tasks: int, resume: bool, force: bool) -> bytearray:
        """Returns whether each task is finished. One with an invalid row is to run again."""
        folder, finished = self.folder, bytearray(tasks)
        try:
            folder.mkdir(exist_ok=True)
            self._lock = os.open(folder, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            note = folder / _NOTE
            if not note.exists() and any(name[0] != "." for name in os.listdir(folder)):
                raise InputError(f"{folder}: holds other files; name a new folder with --out")
            text = json.dumps({"hilbench sweep": self._identity})
            for path in self._parts() if force else ():
                path.unlink()
            if self._parts() and note.read_bytes() != text.encode():
                raise InputError(
                    f"{folder}: holds a sweep of other keys, values or files; name another "
                    "folder with --out, or replace it with --force"
                )
            if not self._parts():
                note.write_text(text)
            for path in self._parts():
                self._part = int(path.stem[5:]) + 1
                for task in self._valid_tasks(path):
                    finished[task] = 1
        except BlockingIOError:
            raise InputError(f"{folder}: another sweep is writing to it") from None
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror or error}") from None
        if all(finished) and not resume:  # the ECU may have changed in ways that we cannot see
            raise InputError(
                f"{folder}: holds this sweep, finished; --force runs it afresh, and --resume "
                "reports it again"
            )
        return finished

    def add(self, rows: list[Row]) -> None:
        """A task's rows stay together, so a task is either wholly on disk or not at all."""
        for row in rows:
            texts = {k: toml_value(row[k]) for k in self._texts if not isinstance(row[k], str)}
            self._rows.append(row | texts)

    def flush(self, now: bool = False) -> None:
        if not self._rows or not (now or time.monotonic() - self._flushed > _FLUSH_S):
            return
        fresh = pa.Table.from_pylist(self._rows, self._schema)
        table = pa.concat_tables([self._table, fresh]).combine_chunks()
        self._write(table, self.folder / f"part-{self._part:06}.parquet")
        self._table, self._rows, self._flushed = table, [], time.monotonic()
        if len(table) >= _PART_ROWS:
            self._table, self._part = self._schema.empty_table(), self._part + 1

    def close(self) -> None:
        try:
            self.flush(now=True)
        finally:
            if self._lock >= 0:
                os.close(self._lock)

    def rows(self) -> Iterator[Row]:
        for path in self._parts():
            yield from self._read(path).drop_columns("measurements").to_pylist()

    def _parts(self) -> list[Path]:
        return sorted(self.folder.glob(f"part-{'[0-9]' * 6}.parquet"))

    def _read(self, path: Path) -> Any:
        try:
            with pq.ParquetFile(path) as file:
                return file.read(use_threads=False)
        except pa.ArrowException:
            raise InputError(f"{path}: damaged; delete it, and its cases run again") from None

    def _valid_tasks(self, path: Path) -> set[int]:
        """Takes the other tasks' rows out of the file."""
        table = self._read(path)
        tasks, verdicts = table["task"].to_pylist(), table["verdict"].to_pylist()
        spoiled = {t for t, verdict in zip(tasks, verdicts, strict=True) if verdict == "invalid"}
        if spoiled == set(tasks):
            path.unlink()
        elif spoiled:
            self._write(table.filter([task not in spoiled for task in tasks]), path)
        return set(tasks) - spoiled

    def _write(self, table: Any, path: Path) -> None:
        partial = self.folder / ".partial"
        try:
            with partial.open("wb") as file:
                pq.write_table(table, file, compression="zstd")
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            raise RunError(f"{path}: {error.strerror or error}") from None
