"""A first config for a DBC. It loads as it is: a guess that would not is commented out."""

import json
import os
import re
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

from hilbench.errors import InputError, suggest
from hilbench.signals.database import Database, Message
from hilbench.signals.dbc import load_dbc
from hilbench.signals.guesses import Guess, guess_counter, guess_signals
from hilbench.signals.mapping import CHECKSUM_NAME, Bus, map_databases
from hilbench.signals.meanings import valid_name

GUESSED_PERIOD_MS = 20

_HEAD = """\
# A draft from `hilbench init`. Each line marked "guess" comes from a name and a unit alone:
# check its meaning and its sign (x forward, y and yaw to the left) before you trust a verdict.
# Then run `hilbench check` on this file, and `hilbench check --live` with the ECU connected.

[link]
interface = "hilbench"  # the local bus; for hardware: "socketcan", "pcan", "slcan", "uart"...
channel = "bench"  # for hardware: "can0", "/dev/ttyACM0"...
bitrate = 500000  # guess"""


class Draft(NamedTuple):
    config: str
    guesses: list[dict[str, Any]]


def draft_config(dbc: Path, ecu: str | None = None, output: Path | None = None) -> Draft:
    """`ecu` is the DBC node under test. With `output`, the draft is saved as a new file."""
    database = load_dbc(dbc)
    if ecu is not None and ecu not in database.nodes:
        raise InputError(f"{dbc}: no node {ecu!r}; {suggest(ecu, database.nodes)}")
    guesses = guess_signals(database, ecu)
    path = os.path.relpath(dbc.resolve(), output.resolve().parent) if output else dbc.resolve()
    lines = [_HEAD, f"dbc = {_toml(str(path))}", *_link_lines(database, ecu)]
    report = []
    for side in ("send", "receive"):
        mine = [guess for guess in guesses if guess.is_command == (side == "receive")]
        for message in {guess.message.name: guess.message for guess in mine}.values():
            table = _Table(database, side, message)
            for guess in (guess for guess in mine if guess.message is message):
                report.append(table.add_signal(guess))
            if side == "send":
                table.add_validity()
            table.name_the_rest()
            lines += ["", *table.lines]
        if not mine:
            example = "speed" if side == "send" else "accel_request"
            lines += ["", f"# No likely match to {side}. The form is:", f"# [{side}.MESSAGE]"]
            lines.append(f'# signals.SIGNAL = "{example}"')
    config = "\n".join(lines) + "\n"
    if output:
        _save(output, config)
    return Draft(config, report)


def _save(output: Path, config: str) -> None:
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(config)
    except FileExistsError:
        raise InputError(f"{output}: exists already; name a new file") from None
    except OSError as error:
        raise InputError(f"{output}: {error.strerror}") from None


def _link_lines(database: Database, ecu: str | None) -> list[str]:
    lines = ["fd = true"] if any(message.fd for message in database.messages) else []
    others = [m for m in database.messages if ecu not in m.senders]
    cyclic = list(dict.fromkeys(node for m in others if m.period_ms for node in m.senders))
    senders = list(dict.fromkeys(node for m in others for node in m.senders))
    if ecu and cyclic:
        lines.append(f"# restbus = {_toml(cyclic)}  # would play all their cyclic messages")
    elif senders:
        lines.append(f"# restbus = {_toml(senders)}  # the nodes to play; leave your ECU out")
    return lines


class _Table:
    """One message's lines. Each is tried with those before it."""

    def __init__(self, database: Database, side: str, message: Message) -> None:
        self.lines = [f"[{side}.{_key(message.name)}]"]
        self._database, self._side, self._message = database, side, message
        self._table: dict[str, Any] = {"signals": {}}
        if side == "send" and not message.period_ms and not message.on_event:
            self._add("period_ms", GUESSED_PERIOD_MS, "guess: the DBC gives no cycle time")
        if side == "receive" and not message.period_ms:
            self._add("timeout_ms", 10 * GUESSED_PERIOD_MS, "guess: the DBC gives no cycle time")
        if counter := guess_counter(message):
            self._add("counter", counter.name, "guess")
        if checksum := next((s for s in message.usable if CHECKSUM_NAME.search(s.name)), None):
            last = checksum.last_byte == message.length - 1
            toyota = re.search("(?i)toyota|lexus", database.path.name)
            if last and checksum.width == 8 and toyota:
                self._add("checksum", {"signal": checksum.name, "scheme": "toyota_sum8"}, "guess")
            elif last and checksum.width == 4 and counter and counter.width == 2:
                self._add("checksum", {"signal": checksum.name, "scheme": "honda_nibble"}, "guess")
            else:
                entry = _toml({"signal": checksum.name, "scheme": "..."})
                self.lines.append(f"# checksum = {entry}  # needed: a DBC does not give the scheme")

    def add_signal(self, guess: Guess) -> dict[str, Any]:
        name, quantity = guess.signal.name, guess.entry["quantity"]
        entry = guess.entry if len(guess.entry) > 1 else quantity
        unit = f" ({guess.signal.unit})" if guess.signal.unit else ""
        problem = self._map(name, entry, f"guess{unit}")
        return {
            "side": self._side,
            "message": self._message.name,
            "signal": name,
            "quantity": quantity,
            "problem": problem,
        }

    def add_validity(self) -> None:
        for signal in self._message.usable:
            if signal.name not in self._table["signals"] and (valid := valid_name(signal)):
                self._map(signal.name, valid, "guess")

    def name_the_rest(self) -> None:
        """A flag left at its start value can make the ECU ignore the rest, so none goes unseen."""
        named = set(re.findall(r"\w+", "\n".join(self.lines[1:])))
        if rest := [_key(s.name) for s in self._message.usable if s.name not in named]:
            fate = "sent at their start values" if self._side == "send" else "ignored"
            text = f"Not mapped, so {fate}: {', '.join(rest)}"
            self.lines += textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent="#   ")

    def _map(self, name: str, entry: Any, remark: str) -> str | None:
        problem = self._try({"signals": self._table["signals"] | {name: entry}})
        self._write(f"signals.{_key(name)}", entry, remark, problem)
        return problem

    def _add(self, key: str, value: Any, remark: str) -> None:
        self._write(key, value, remark, self._try({key: value}))

    def _write(self, key: str, value: Any, remark: str, problem: str | None) -> None:
        remark = "".join(filter(str.isprintable, f"guess, but {problem}" if problem else remark))
        self.lines.append(f"{'# ' if problem else ''}{key} = {_toml(value)}  # {remark}")

    def _try(self, change: dict[str, Any]) -> str | None:
        """Keep the change if the mapping accepts it; else say why not."""
        tables = {self._message.name: self._table | change}
        send, receive = (tables, {}) if self._side == "send" else ({}, tables)
        try:
            map_databases([Bus("", None, (), True)], [self._database], send, receive, Path())
        except InputError as error:
            return str(error).partition(": ")[2]
        self._table |= change
        return None


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
