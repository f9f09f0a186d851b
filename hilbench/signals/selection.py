"""Which messages a config sends and receives, on which link, and with which defaults."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from hilbench.errors import InputError, located, suggest
from hilbench.settings import convert
from hilbench.signals.config import MessageTable, Receive, Send
from hilbench.signals.database import Database, Message, id_text
from hilbench.signals.protection import as_checksum, as_counter, piece_names


class Bus(NamedTuple):
    name: str
    dbc: Path | None
    restbus: tuple[str, ...] = ()  # DBC nodes whose messages the bench plays
    fd: bool = False


class Entry[T: MessageTable](NamedTuple):
    name: str
    key: str  # for errors
    link: int
    message: Message
    table: T
    restbus: bool = False

    @property
    def address(self) -> int:
        return self.link << 32 | self.message.can_id


class Selection:
    def __init__(self, buses: list[Bus], databases: list[Database | None]) -> None:
        self.notes: list[str] = []
        self._buses, self._databases = buses, databases
        self._taken: dict[int, str] = {}

    def entries(
        self, send: dict[str, Any], receive: dict[str, Any]
    ) -> tuple[list[Entry[Send]], list[Entry[Receive]]]:
        """Both lists sorted by link and id."""
        sent, send_patterns = self._listed("send", send, Send)
        received, receive_patterns = self._listed("receive", receive, Receive)
        sent = self._defaulted([*sent, *self._restbus(sent)], send_patterns, "send")
        received = self._defaulted(received, receive_patterns, "receive")
        sent = self._playable(sent)
        both: list[Entry[Any]] = [*sent, *received]
        for entry in both:
            with located(entry.key):
                self._check(entry)
        return sorted(sent, key=lambda e: e.address), sorted(received, key=lambda e: e.address)

    def _listed[T: MessageTable](
        self, side: str, raw: dict[str, Any], kind: type[T]
    ) -> tuple[list[Entry[T]], dict[str, T]]:
        entries, patterns = [], {}
        for name, item in convert(raw, dict[str, Any], side).items():
            key = f"{side}.{name}"
            table = convert(item, kind, key)
            with located(key):
                if re.search(r"[*?]", name):
                    if table.signals or table.message or getattr(table, "echo", None):
                        raise InputError("a pattern gives defaults; map signals message by message")
                    self._links(table.link)
                    patterns[name] = table
                    continue
                entry = Entry(name, key, *self._locate(table.message or name, table.link), table)
                if other := self._taken.get(entry.address):
                    raise InputError(f"id {id_text(entry.message.can_id)} is taken by {other}")
            self._taken[entry.address] = key
            entries.append(entry)
        return entries, patterns

    def _links(self, link: str | None) -> dict[int, Database]:
        names = [bus.name for bus in self._buses]
        if link is not None and link not in names:
            raise InputError(f"no link named {link!r}; {suggest(link, names)}")
        return {at: db for at, db in enumerate(self._databases) if db and link in (None, names[at])}

    def _locate(self, name: str, link: str | None) -> tuple[int, Message]:
        databases = self._links(link)
        found = [(at, db.by_name[name]) for at, db in databases.items() if name in db.by_name]
        if not databases:
            raise InputError("no DBC to find it in; give the link one, with dbc =")
        if not found:
            files = ", ".join(dict.fromkeys(db.path.name for db in databases.values()))
            known = [name for db in databases.values() for name in db.by_name]
            raise InputError(f"no such message in {files}; {suggest(name, known)}")
        if len(found) > 1:
            links = " or ".join(f'link = "{self._buses[at].name}"' for at, _ in found)
            raise InputError(f"several links have this message; add {links}")
        return found[0]

    def _link_key(self, link: int, key: str) -> str:
        return f"link.{self._buses[link].name}.{key}" if len(self._buses) > 1 else f"link.{key}"

    def _restbus(self, listed: list[Entry[Send]]) -> list[Entry[Send]]:
        entries, names = [], {entry.name for entry in listed}
        for link, (bus, database) in enumerate(zip(self._buses, self._databases, strict=True)):
            key, nodes = self._link_key(link, "restbus"), database.nodes if database else []
            for node in bus.restbus:
                if node not in nodes:
                    raise InputError(f"{key}: no node {node!r} in the DBC; {suggest(node, nodes)}")
            for message in database.messages if database else ():
                name = f"{bus.name}.{message.name}" if message.name in names else message.name
                entry = Entry(name, f"send.{message.name}", link, message, Send(), True)
                if set(bus.restbus) & set(message.senders) and entry.address not in self._taken:
                    self._taken[entry.address] = key
                    names.add(name)
                    entries.append(entry)
        return entries

    def _defaulted[T: MessageTable](
        self, entries: list[Entry[T]], patterns: dict[str, T], side: str
    ) -> list[Entry[T]]:
        """Fill in what a table leaves out: from the DBC, then from patterns, the longest first."""
        tables = [_with_defaults(e.table, _from_dbc(e.message), e.message) for e in entries]
        for pattern in sorted(patterns, key=len, reverse=True):
            defaults = patterns[pattern]
            matched = {
                at: entry.message
                for at, entry in enumerate(entries)
                if defaults.link in (None, self._buses[entry.link].name)
                and fnmatchcase(entry.message.name, pattern)
            }
            with located(f"{side}.{pattern}"):
                if not matched:
                    raise InputError(f"matches no message of [{side}] or a restbus")
                known = {name for message in matched.values() for name in message.by_name}
                for key, names in _protection_signals(defaults).items():
                    for name in set(names) - known:
                        raise InputError(f"{key}: no message has {name}; {suggest(name, known)}")
            for at, message in matched.items():
                tables[at] = _with_defaults(tables[at], defaults, message)
        return [entry._replace(table=table) for entry, table in zip(entries, tables, strict=True)]

    def _playable(self, entries: list[Entry[Send]]) -> list[Entry[Send]]:
        """Without the restbus messages that have no period, or that fit no frame."""
        kept = [e for e in entries if not e.restbus or (e.table.period_ms and not e.message.fault)]
        played = {entry.address for entry in kept}
        for link, bus in enumerate(self._buses):
            key = self._link_key(link, "restbus")
            for node in bus.restbus:
                own = [e for e in entries if e.link == link and node in e.message.senders]
                left = [e for e in own if e.address not in played and e.table.period_ms != 0]
                if own and len(left) == len(own):
                    raise InputError(
                        f"{key}: the DBC gives no message of {node} a cycle time; "
                        'add [send."*"] with period_ms ='
                    )
                if left:
                    names = ", ".join(entry.name for entry in left)
                    self.notes.append(f"{key}: not sent, for want of a period or a frame: {names}")
        return kept

    def _check(self, entry: Entry[Any]) -> None:
        message = entry.message
        if message.fault:
            raise InputError(f"{message.name} {message.fault}; correct the DBC")
        if message.length > 8 and entry.table.fd is False:
            raise InputError(f"{message.length} bytes need CAN FD; remove fd = false")
        if (message.length > 8 or entry.table.fd) and not self._buses[entry.link].fd:
            cause = f"{message.length} bytes need" if message.length > 8 else "fd = true needs"
            raise InputError(f"{cause} CAN FD; set {self._link_key(entry.link, 'fd')} = true")
        if entry.table.period_ms and entry.table.period_ms < 0.001:
            raise InputError(f"period_ms = {entry.table.period_ms:g} is below the limit of 0.001")


def _from_dbc(message: Message) -> MessageTable:
    return MessageTable(period_ms=0 if message.on_event else min(message.period_ms, 3.6e6) or None)


def _with_defaults[T: MessageTable](table: T, defaults: MessageTable, message: Message) -> T:
    """A default counter or checksum applies only to a message that has the signals it names."""
    changes = {
        key: getattr(defaults, key)
        for key in defaults.__struct_fields__
        if getattr(table, key) is None
    }
    for key, names in _protection_signals(defaults).items():
        if not all(name in message.by_name for name in names):
            changes.pop(key, None)
    return replace(table, **changes)


def _protection_signals(table: MessageTable) -> dict[str, list[str]]:
    given = {"counter": as_counter(table.counter), "checksum": as_checksum(table.checksum)}
    return {key: piece_names(part.signal) for key, part in given.items() if part}
