"""DBCs and a config's `[send]` and `[receive]` tables, made into the codec's tables."""

import re
from pathlib import Path
from typing import Any

from hilbench import frames
from hilbench.errors import InputError, located, suggest
from hilbench.signals import tables
from hilbench.signals.carrier import Carrier
from hilbench.signals.config import Echo, Receive, Send
from hilbench.signals.database import Database, Message
from hilbench.signals.dbc import load_dbc
from hilbench.signals.protection import Protection, build_protection
from hilbench.signals.readout import Readout, Value
from hilbench.signals.receiving import Reading
from hilbench.signals.rows import Row, Rows
from hilbench.signals.selection import Bus, Entry, Selection
from hilbench.signals.sending import Layout

__all__ = ["Bus", "Mapping", "build_mapping"]

TIMEOUT_PERIODS = 5
SHORTEST_TIMEOUT_MS = 100
UNKNOWN_PERIOD_TIMEOUT_MS = 500
CHECKSUM_NAME = re.compile(r"(?i)checksum|chksum|chksm|(?<![a-z])(crc|chk)(?![a-z])")


class Mapping:
    """The codec's tables, with the names that go with their rows."""

    codec: tables.Codec

    def __init__(self, databases: list[Database | None]) -> None:
        self.databases = databases  # by link
        self.sent_names: list[str] = []
        self.received_names: list[str] = []
        self.signal_names: list[str] = []  # "MESSAGE.SIGNAL", parallel to `codec.latest`
        self.quantities: set[str] = set()
        self.carriers: dict[str, tuple[int, int, Carrier]] = {}  # a quantity's link, id and signal
        self.commands: set[str] = set()
        self.notes: list[str] = []  # what is allowed, but may be a mistake
        self._output_names: list[str] = []  # the signal of each of `codec.outputs`
        self._at_start: list[bytes] = []
        self._readouts: dict[tuple[int, int], Readout] = {}

    def reset(self) -> None:
        """Counters, statistics and held state back to the start, in place."""
        for array, start in zip(self.codec, self._at_start, strict=True):
            array.reshape(-1).view("u1")[:] = memoryview(start)

    def describe(self, link: int, can_id: int, data: bytes) -> tuple[str, dict[str, Value]] | None:
        """Any frame that the link's DBC knows: its message, and (raw, physical, unit) by signal."""
        database = self.databases[link]
        if database is None or (message := database.by_id.get(can_id)) is None:
            return None
        if (link, can_id) not in self._readouts:
            self._readouts[link, can_id] = Readout(message)
        return message.name, self._readouts[link, can_id].read(data)

    def saturated_signals(self, i: int) -> list[str]:
        """The signals of sent message `i` that a value has not fitted."""
        first, end = self.codec.sent["pages"][i].item()
        spans = self.codec.pages["outputs"][first:end].tolist()
        counts = self.codec.outputs["saturated"]
        return sorted({self._output_names[at] for s in spans for at in range(*s) if counts[at]})

    def _finish(self, rows: Rows) -> None:
        self.codec = rows.codec()
        self._output_names = [row["signal"] for row in rows.outputs]
        self._at_start = [array.tobytes() for array in self.codec]


def build_mapping(
    buses: list[Bus], send: dict[str, Any], receive: dict[str, Any], folder: Path | None
) -> Mapping:
    """`folder` is the config's: the path of a user's checksum function starts there.

    Without a folder no such function is loaded, which is for replays.
    """
    loaded = {dbc: load_dbc(dbc) for dbc in dict.fromkeys(b.dbc for b in buses) if dbc}
    databases = [loaded[bus.dbc] if bus.dbc else None for bus in buses]
    return map_databases(buses, databases, send, receive, folder)


def map_databases(
    buses: list[Bus],
    databases: list[Database | None],
    send: dict[str, Any],
    receive: dict[str, Any],
    folder: Path | None,
) -> Mapping:
    """`build_mapping`, for DBCs that are already loaded."""
    mapping = Mapping(databases)
    selection = Selection(buses, mapping.databases)
    sent, received = selection.entries(send, receive)
    mapping.notes += selection.notes
    builder = _Builder(mapping, buses, folder)
    for sent_entry in sent:
        builder.send(sent_entry)
    for received_entry in received:
        builder.receive(received_entry)
    if builder.unprotected:
        keys = ", ".join(builder.unprotected)
        mapping.notes.append(f"a checksum signal, but no checksum = for it, in: {keys}")
    mapping._finish(builder.rows)
    return mapping


def _ns(milliseconds: float) -> int:
    return round(milliseconds * 1e6)


class _Builder:
    def __init__(self, mapping: Mapping, buses: list[Bus], folder: Path | None) -> None:
        self.rows = Rows()
        self.unprotected: list[str] = []
        self._mapping, self._buses, self._folder = mapping, buses, folder
        self._sources: dict[str, str] = {}  # the key that maps each command

    def send(self, entry: Entry[Send]) -> None:
        table, mapping = entry.table, self._mapping
        row, protection = self._common(entry)
        layout = Layout(self.rows, entry.message, protection)
        for name, item in table.signals.items():
            layout.add(f"{entry.key}.signals.{name}", name, item)
        with located(entry.key):
            if table.period_ms is None:
                raise InputError(
                    "the DBC gives no cycle time; add period_ms =, or 0 to send it on each change"
                )
            pages = layout.pages()
        guard = protection.row
        row |= {
            "offset_ns": -1 if table.offset_ms is None else _ns(table.offset_ms),
            "restbus": entry.restbus,
            "counter": guard.get("counter_min", 0) + guard.get("counter_states", 1) - 1,
            "pages": pages,
            "page": pages[0],
            "stamps": -1,
        }
        self.rows.sent.append(row)
        mapping.sent_names.append(entry.name)
        mapping.quantities |= layout.quantities
        for quantity, carrier in layout.carriers.items():
            mapping.carriers.setdefault(quantity, (entry.link, entry.message.can_id, carrier))
        mapping.notes += layout.notes
        if layout.quantities and (unset := layout.not_valid()):
            mapping.notes.append(f"{entry.key}: left out, and so not valid: {', '.join(unset)}")

    def receive(self, entry: Entry[Receive]) -> None:
        table, message = entry.table, entry.message
        row, _ = self._common(entry)
        reading = Reading(self.rows, message)
        for name, items in table.signals.items():
            key = f"{entry.key}.signals.{name}"
            for item in items if isinstance(items, list) else [items]:
                command = reading.add(key, name, item).name
                if other := self._sources.get(command):
                    raise InputError(f"{key}: {command} already comes from {other}; keep one")
                self._sources[command] = key
                self._mapping.commands.add(command)
        timeout_ns = _ns(_timeout_ms(entry))
        if not timeout_ns and reading.rules:
            self._mapping.notes.append(
                f"{entry.key}: event-only, so its commands hold however long the ECU is silent; "
                "if it repeats, add period_ms = or timeout_ms ="
            )
        pages = len({(signal.selector, signal.selected_by) for signal in message.usable})
        row |= dict.fromkeys(("last_ns", "response_ns", "counter", "echo_field", "last_echo"), -1)
        row |= {
            "cyclic": table.period_ms != 0,
            "timeout_ns": timeout_ns,
            "deadline_ns": tables.NEVER,
            "page_timeout_ns": timeout_ns * pages or tables.NEVER,
            "fields": reading.fields,
            "rules": self.rows.extend(self.rows.rules, reading.rules),
        }
        if table.echo:
            with located(f"{entry.key}.echo"):
                row["echo_field"] = reading.field(table.echo.signal)
                row["echo_stamps"] = self._stamps(table.echo, message)
        self.rows.received.append(row)
        self._mapping.received_names.append(entry.name)
        self._mapping.signal_names += [f"{entry.name}.{signal.name}" for signal in message.usable]

    def _common(self, entry: Entry[Any]) -> tuple[Row, Protection]:
        message, table = entry.message, entry.table
        protection = build_protection(self.rows, entry.key, table, message, self._folder)
        named = [s.name for s in message.signals if CHECKSUM_NAME.search(s.name)]
        if named and table.checksum is None and named[0] not in table.signals:
            self.unprotected.append(entry.key)
        fd = (message.fd if table.fd is None else table.fd) and self._buses[entry.link].fd
        row = {
            "key": entry.address,
            "link": entry.link,
            "can_id": message.can_id,
            "length": message.frame_length,
            "flags": frames.FD | frames.BIT_RATE_SWITCH * message.bit_rate_switch if fd else 0,
            "period_ns": _ns(table.period_ms or 0),
            "protection": protection.row,
        }
        return row, protection

    def _stamps(self, echo: Echo, message: Message) -> int:
        names = self._mapping.sent_names
        if echo.of not in names:
            raise InputError(f"of = {echo.of!r}: not a sent message; {suggest(echo.of, names)}")
        source = self.rows.sent[names.index(echo.of)]
        if "counter" not in source["protection"]:
            raise InputError(f"{echo.of} has no counter to echo; add counter = to it")
        if message.signal(echo.signal).raw_limits[1] < min(source["counter"], 255):
            raise InputError(f"{echo.signal} is too narrow for the counter of {echo.of}")
        if source["stamps"] < 0:
            source["stamps"] = self.rows.echoed
            self.rows.echoed += 1
        return int(source["stamps"])


def _timeout_ms(entry: Entry[Receive]) -> float:
    period_ms, timeout_ms = entry.table.period_ms, entry.table.timeout_ms
    if timeout_ms is None:
        if period_ms is None:
            return UNKNOWN_PERIOD_TIMEOUT_MS
        return period_ms and max(TIMEOUT_PERIODS * period_ms, SHORTEST_TIMEOUT_MS)
    if period_ms and timeout_ms < period_ms:
        raise InputError(
            f"{entry.key}.timeout_ms = {timeout_ms:g}: shorter than the period of {period_ms:g} ms"
        )
    return timeout_ms
