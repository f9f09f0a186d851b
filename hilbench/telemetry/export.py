"""Writes a recording in other programs' formats, a stretch at a time."""

import csv
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hilbench import frames
from hilbench.errors import InputError, suggest
from hilbench.telemetry.columns import Table
from hilbench.telemetry.container import create
from hilbench.telemetry.csv_text import write_rows
from hilbench.telemetry.layout import RECEIVED
from hilbench.telemetry.reader import Recording
from hilbench.units import UNITS

_GROUP_ROWS = 16384  # of Parquet and MDF, whose indexes grow with every group


class Rows(NamedTuple):
    recording: Recording
    units: dict[str, str]
    blocks: Iterable[Table]  # at least one, which may be empty


def export(
    recording: Recording,
    target: Path,
    names: Sequence[str] = (),
    overwrite: bool = False,
    progress: Callable[[int], None] = lambda count: None,
) -> dict[str, int]:
    """Returns the count of `rows` or `frames`. The target appears whole or not at all."""
    suffix, count = target.suffix.lower(), 0
    if suffix not in (known := [*_TABLES, *_FRAME_LOGS]):
        raise InputError(f"{target}: its extension names no format; {suggest(suffix, known)}")
    if names and suffix in _FRAME_LOGS:
        raise InputError(f"{target}: holds frames, so no quantities can be chosen for it")
    if target.exists() and (target.samefile(recording.path) or not target.is_file()):
        raise InputError(f"{target}: is the recording itself, or no file; choose another name")
    chosen = list(dict.fromkeys(["time", "elapsed", "run", *names])) if names else recording.names
    units = {name: _unit(recording, name) for name in chosen}

    def counted(blocks: Iterable[Any]) -> Iterator[Any]:
        nonlocal count
        for block in blocks:
            count += len(block["elapsed"])
            progress(count)
            yield block

    if target.exists() and not overwrite:
        create(target, overwrite)  # which refuses
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".hilbench-") as folder:
            draft = Path(folder, "draft.mf4" if suffix == ".mdf" else f"draft{suffix}")
            if suffix in _FRAME_LOGS:
                _write_frames(recording, counted(recording.logs("frames")), draft)
            else:
                blocks = _grouped(recording.no_rows(chosen), counted(recording.blocks(chosen)))
                _TABLES[suffix](Rows(recording, units, blocks), draft)
            if not overwrite:
                create(target, overwrite).close()  # in case the name was taken meanwhile
            os.replace(draft, target)
    except OSError as error:
        raise InputError(f"{target}: {error.strerror or error}") from None
    return {"frames" if suffix in _FRAME_LOGS else "rows": count}


def _unit(recording: Recording, name: str) -> str:
    kept, _ = recording.find(name)
    spelled = (text for text, unit in UNITS.items() if name == f"{kept}_{unit.suffix}")
    return next(spelled, recording.units[kept])


def _grouped(empty: Table, blocks: Iterable[Table]) -> Iterator[Table]:
    group, rows = [empty], 0
    for block in blocks:
        if rows >= _GROUP_ROWS:
            yield {name: np.concatenate([each[name] for each in group]) for name in empty}
            group, rows = [], 0
        group.append(block)
        rows += len(block["elapsed"])
    yield {name: np.concatenate([each[name] for each in group]) for name in empty}


def _extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"this format needs {module}: pip install 'hilbench[{extra}]'") from None


def _write_csv(rows: Rows, path: Path) -> None:
    # A spreadsheet would take any other start for a formula.
    header = [name if name[:1].isalpha() or name[:1] == "_" else f"'{name}" for name in rows.units]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerow(header)
        for block in rows.blocks:
            write_rows(file, block.values())


def _write_parquet(rows: Rows, path: Path) -> None:
    arrow, parquet = _extra("pyarrow", "parquet"), _extra("pyarrow.parquet", "parquet")
    schema = arrow.schema(
        arrow.field(name, arrow.from_numpy_dtype(empty.dtype), metadata={"unit": rows.units[name]})
        for name, empty in rows.recording.no_rows(list(rows.units)).items()
    )
    with parquet.ParquetWriter(path, schema, compression="zstd", use_dictionary=False) as writer:
        for block in rows.blocks:
            writer.write_table(arrow.table(block, schema=schema))


def _write_mdf(rows: Rows, path: Path) -> None:
    """`elapsed` is the master channel. It is called `time` there, so ours becomes `run_time`."""
    asammdf = _extra("asammdf", "mdf")
    with asammdf.MDF(version="4.10", temporary_folder=str(path.parent)) as mdf:
        mdf.header.start_time = datetime.fromtimestamp(rows.recording.setup.began_ns / 1e9, UTC)
        for block in rows.blocks:
            master = block.pop("elapsed")
            if mdf.groups:
                mdf.extend(0, [(values, None) for values in (master, *block.values())])
                continue
            signals = [
                asammdf.Signal(
                    values,
                    master,
                    name="run_time" if name == "time" else name,
                    unit="" if rows.units[name] == "1" else rows.units[name],
                )
                for name, values in block.items()
            ]
            mdf.append(signals, acq_name="hilbench", common_timebase=True)
        with redirect_stdout(None):  # asammdf prints its speed every 10 s, into `--json`
            mdf.save(path, compression=2)


def _write_frames(recording: Recording, blocks: Iterable[np.ndarray], path: Path) -> None:
    import can

    began = recording.setup.began_ns // 10**6 / 1e3 - float(recording.elapsed(np.zeros(1))[0])
    keys = ["elapsed", "can_id", "length", "flags", "link", "direction"]
    with can.Logger(path) as log:
        for block in blocks:
            for (elapsed, can_id, length, flags, link, direction), data in zip(
                block[keys].tolist(), block["data"], strict=True
            ):
                message = can.Message(
                    timestamp=began + elapsed,
                    arbitration_id=can_id & frames.ID_MASK,
                    is_extended_id=bool(can_id & frames.EXTENDED),
                    channel=link,
                    data=data[:length].tobytes(),
                    is_fd=bool(flags & frames.FD),
                    is_rx=direction == RECEIVED,
                    bitrate_switch=bool(flags & frames.BIT_RATE_SWITCH),
                )
                log.on_message_received(message)


_TABLES = {".mf4": _write_mdf, ".mdf": _write_mdf, ".csv": _write_csv, ".parquet": _write_parquet}
_FRAME_LOGS = (".blf", ".asc", ".log")
