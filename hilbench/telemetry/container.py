"""The MCAP file around a recording: writing its messages, and reading them back in order."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
from mcap import records
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC, CompressionType, IndexType, Writer

from hilbench.errors import InputError
from hilbench.telemetry import columns
from hilbench.telemetry.layout import FORMAT, PROFILE

MAX_RECORD_BYTES = 256 << 20


class Entry(NamedTuple):
    topic: str
    data: bytes
    schema: columns.Schema = ()  # none: JSON, or for the topic `dbc` the file itself
    run: int = 0
    time_ns: int = 0


class Cut(Exception):
    """The file ends before its footer."""


def create(path: Path, overwrite: bool) -> BinaryIO:
    try:
        return path.open("wb" if overwrite else "xb")
    except FileExistsError:
        raise InputError(
            f"{path}: exists; choose another name, or replace it with --force (overwrite=True)"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


class Output:
    """Blocks come compressed, so chunks are not: a reader unpacks only the topics it wants."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._dbcs = file, 0
        indexes = IndexType.ATTACHMENT | IndexType.METADATA  # one of chunks would grow in memory
        self._writer = Writer(file, compression=CompressionType.NONE, index_types=indexes)
        self._channels: dict[tuple[str, columns.Schema], int] = {}
        self._writer.start(PROFILE)
        self._writer.add_metadata(PROFILE, {"format": str(FORMAT)})

    def write(self, entry: Entry) -> None:
        writer, key, time_ns = self._writer, (entry.topic, entry.schema), entry.time_ns
        if entry.topic == "dbc":
            writer.add_attachment(0, time_ns, f"link{self._dbcs}.dbc", "text/plain", entry.data)
            self._dbcs += 1
            return
        if key not in self._channels:
            encoding, schema = "json", 0
            if entry.schema:
                encoding, fields = columns.ENCODING, msgspec.json.encode(entry.schema)
                schema = writer.register_schema(entry.topic, encoding, fields)
            self._channels[key] = writer.register_channel(entry.topic, encoding, schema)
        writer.add_message(self._channels[key], time_ns, entry.data, time_ns, entry.run)

    def flush(self) -> None:
        """From here on, what was written outlives the process."""
        self._writer.flush()

    def finish(self) -> None:
        self._writer.finish()
        self._file.flush()
        if os.path.isfile(self._file.fileno()):
            os.fsync(self._file.fileno())

    def close(self) -> None:
        with suppress(OSError):  # only what has failed before can still be in the buffer
            self._file.close()


def read_entries(path: Path) -> Iterator[Entry]:
    """Raises Cut after the last whole chunk of a file that has no end."""
    try:
        if path.exists() and not path.is_file():
            raise InputError("not a file")
        file = path.open("rb")
    except OSError as error:
        raise InputError(error.strerror) from None
    with file:
        start = file.read(len(MCAP0_MAGIC))
        if start != MCAP0_MAGIC:
            if MCAP0_MAGIC.startswith(start):
                raise Cut
            raise InputError("not a hilbench recording: it is no MCAP file")
        file.seek(0)
        intact = 0
        try:
            for entry in _entries(file):
                intact = file.tell()
                yield entry
        except InputError:
            raise
        except Exception:  # the library reports bad bytes in many ways
            if not file.read(1):
                raise Cut from None
            way_out = f"; `head -c {intact}` copies the part that can be read" if intact else ""
            raise InputError(f"damaged after byte {intact}{way_out}") from None


def _entries(file: BinaryIO) -> Iterator[Entry]:
    schemas: dict[int, columns.Schema] = {0: ()}
    channels: dict[int, tuple[str, columns.Schema]] = {}
    versioned = False
    for outer in StreamReader(file, emit_chunks=True, record_size_limit=MAX_RECORD_BYTES).records:
        is_chunk = isinstance(outer, records.Chunk)
        if isinstance(outer, records.Chunk) and outer.uncompressed_size > MAX_RECORD_BYTES:
            raise ValueError
        for record in breakup_chunk(outer, True) if is_chunk else [outer]:  # type: ignore[arg-type]
            if isinstance(record, records.Header):
                if record.profile != PROFILE:
                    raise InputError("not a hilbench recording: another program's MCAP file")
            elif isinstance(record, records.Metadata) and record.name == PROFILE:
                _check_format(record.metadata["format"])
                versioned = True
            elif not versioned:
                raise InputError("not a hilbench recording: it names no format")
            elif isinstance(record, records.Attachment):
                yield Entry("dbc", record.data)
            elif isinstance(record, records.Schema):
                schemas[record.id] = msgspec.json.decode(record.data, type=columns.Schema)
            elif isinstance(record, records.Channel):
                channels[record.id] = record.topic, schemas[record.schema_id]
            elif isinstance(record, records.Message):
                topic, schema = channels[record.channel_id]
                yield Entry(topic, record.data, schema, record.sequence, record.log_time)


def _check_format(version: str) -> None:
    if version != str(FORMAT):
        raise InputError(
            f"has format {version[:20]!r}, and this hilbench reads {FORMAT}; upgrade hilbench"
        )
