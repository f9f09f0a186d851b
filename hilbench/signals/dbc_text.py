"""A DBC's text, cut into statements and made safe for canmatrix.

canmatrix skips a line it cannot read and gives what follows to the wrong message; an open comment
swallows the lines after it, and a bad attribute raises. So it is handed only statements in its own
spelling, with each message's position in the file in place of its id.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hilbench.errors import InputError
from hilbench.frames import EXTENDED

MAX_BYTES = 32 << 20
MAX_LAYOUT_LINE = 10_000
MAX_PER_ID = 64

_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d{1,3})?"
_NAME = r'[^\s:;"]++'
_STRING = r'"(?:[^"\\]|\\.)*+"'
_LAYOUT_START = rf"BO_\s+\w+\s+{_NAME}\s*:|SG_\s+{_NAME}(?:\s+\w+)?\s*:"
_KEYWORD = re.compile(
    r"(VERSION|NS_|BS_|BU_|BO_|SG_|EV_|CM_|BA_\w*|VAL_\w*|SIG_\w+|SG_MUL_VAL_|BO_TX_BU_|SGTYPE_\w*"
    r"|ENVVAR_DATA_|CAT_\w*|FILTER)(?!\w)"
)
# What ends a string that was left open: a line that cannot be prose.
_SURE_START = re.compile(
    rf'{_LAYOUT_START}|CM_\s+(?:BO_|SG_|BU_|EV_|")|BA_\w*\s+(?:\w\w_\s+)?"'
    r"|(?:VAL_|SIG_VALTYPE_|SG_MUL_VAL_|BO_TX_BU_)\s+\d"
)
_MESSAGE = re.compile(
    rf"BO_\s+(\d{{1,10}}|0[xX][\da-fA-F]{{1,8}})\s+({_NAME})\s*:\s*(\d{{1,5}})\b(.*)"
)
_SIGNAL = re.compile(
    rf"SG_\s+({_NAME})\s*(M|m\d{{0,20}}M?)?\s*:\s*(\d{{1,6}})\s*\|\s*(\d{{1,6}})\s*@\s*([01])\s*([-+])"
    rf'\s*\(\s*({_NUMBER})\s*,\s*({_NUMBER})\s*\)\s*(?:\[([^\]]*)\])?\s*(?:"(.*)")?([^"|@]*)'
)
_LIKE_MESSAGE = re.compile(r"\w_ \w++ \w++ ?: ?\d{1,5}(?: \w|$)")
_LIKE_SIGNAL = re.compile(r"\d ?\| ?\d++ ?@ ?[01]")
_DISABLED = "//"  # in place of a keyword: a BO_ line that was commented out
_RANGE = re.compile(rf"\s*({_NUMBER})\s*\|\s*({_NUMBER})\s*")
_ATTRIBUTE = re.compile(
    rf'BA_\s+"([^"]*)"\s*(?:BO_\s+(\w+)|SG_\s+(\w+)\s+({_NAME})|BU_\s+({_NAME})|EV_\s+{_NAME})?'
    rf"\s*({_STRING}|[^\s;]+)\s*;?"
)
_DEFAULT = re.compile(rf'BA_DEF_DEF_\s+"([^"]*)"\s*({_STRING}|[^\s;]+)\s*;?')
_ENUM = re.compile(r'BA_DEF_\s+(?:\w\w_\s+)?"([^"]*)"\s*ENUM(.*)')
_ABOUT = re.compile(r"(CM_\s+[BS][OG]_|\w+)\s+(\w+)\s*(.*)")
_TAILS = {
    "CM_ BO_": r'()"(.*)"\s*;?',
    "CM_ SG_": rf'({_NAME})\s*"(.*)"\s*;?',
    "VAL_": rf"({_NAME})((?:\s*[-+]?\d{{1,20}}(?:\.0*)?\s*{_STRING})*+|\s+\w+)\s*;?",
    "BO_TX_BU_": r"():([\w\s,]*);?",
    "SIG_VALTYPE_": rf"({_NAME})\s*:?\s*([012])\s*;?",
    "SG_MUL_VAL_": rf"({_NAME})\s+({_NAME}(?:[\s,]+\d{{1,20}}\s*-\s*\d{{1,20}})++)\s*;?",
}
_LAYOUT = ("SIG_VALTYPE_", "SG_MUL_VAL_")  # without these, bits would be read wrongly


def _as_windows(error: Any) -> tuple[str, int]:
    """Vector's tools write Windows-1252 and most others UTF-8; merged files hold both."""
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("dbc", _as_windows)


@dataclass
class Block:
    """What the text itself says of one message."""

    name: str
    can_id: int
    line: int
    signals: list[str] = field(default_factory=list)
    attributes: dict[str, dict[str, str]] = field(default_factory=dict)  # by signal; "": its own


class DbcText:
    def __init__(self, path: Path) -> None:
        self.blocks: list[Block] = []
        self.nodes: list[str] = []
        self.long_nodes: dict[str, str] = {}
        self.defaults: dict[str, str] = {}
        self.enums: dict[str, list[str]] = {}
        self.skipped: list[str] = []  # faulty statements that change no layout
        self._lines: list[str] = []
        self._positions: dict[int, list[int]] = {}
        self._tables: dict[str, str] = {}
        later, disabled = [], 0
        for line, keyword, text in _statements(_read(path)):
            if keyword == "BO_":
                self._message(line, text)
                disabled = 0
            elif keyword == _DISABLED:
                disabled = line
            elif keyword == "SG_" and disabled:
                raise InputError(f"line {line}: this signal's BO_, line {disabled}, is a comment")
            elif keyword == "SG_":
                self._signal(line, text)
            elif keyword == "BU_":
                self.nodes += re.findall(r"\w+", text)[1:]
            elif keyword == "VAL_TABLE_" and (found := _ABOUT.fullmatch(text)):
                self._tables[found[2]] = found[3]
            else:
                later.append((line, keyword, text))
        if not self.blocks:
            raise InputError("no message (BO_) found; is this a DBC file?")
        for line, keyword, text in later:
            if not (self._attribute(text) if keyword[:3] == "BA_" else self._detail(line, text)):
                self.skipped.append(f"line {line}: skipped a faulty {keyword}: {text[:60]}")

    def for_canmatrix(self) -> bytes:
        return "\n".join(self._lines).encode()

    def _message(self, line: int, text: str) -> None:
        if not (found := _MESSAGE.fullmatch(text)):
            raise _unreadable(line, text, "BO_ 256 NAME: 8 SENDER")
        number, name, length, rest = found.groups()
        can_id, position = _can_id(number), len(self.blocks)
        self._positions.setdefault(can_id, []).append(position)
        if len(self._positions[can_id]) > MAX_PER_ID:
            raise InputError(f"line {line}: more than the limit of {MAX_PER_ID} messages of one id")
        self.blocks.append(Block(name, can_id, line))
        senders = re.findall(r"\w+", rest) or ["Vector__XXX"]
        self._lines.append(f"BO_ {EXTENDED | position} M{position}: {length} {senders[0]}")

    def _signal(self, line: int, text: str) -> None:
        found = _SIGNAL.fullmatch(text)
        if not found or not self.blocks:
            raise _unreadable(line, text, 'SG_ NAME : 0|8@1+ (0.5,0) [0|125] "m" NODE below a BO_')
        name, mux, start, width, order, sign, factor, offset, limits, unit, nodes = found.groups()
        if float(factor) == 0:
            self.blocks[-1].attributes[name] = {"factor": "0"}  # canmatrix would make it 1
        declared = _RANGE.fullmatch(limits or "")
        self.blocks[-1].signals.append(name)
        mux = {None: "", "m": "M ", "mM": "M "}.get(mux, f"{mux} ")
        receivers = ",".join(re.findall(r"\w+", nodes)) or "Vector__XXX"
        self._lines.append(
            f"SG_ {name} {mux}: {start}|{width}@{order}{sign} ({factor},{offset}) "
            f'[{"|".join(declared.groups()) if declared else "0|0"}] "{unit or ""}" {receivers}'
        )

    def _owners(self, number: str, signal: str) -> list[int]:
        """The messages with that id and, if one is named, that signal."""
        known = re.fullmatch(r"\d{1,10}|0[xX][\da-fA-F]{1,8}", number)
        positions = self._positions.get(_can_id(number), []) if known else []
        return [at for at in positions if not signal or signal in self.blocks[at].signals]

    def _attribute(self, text: str) -> bool:
        if found := _DEFAULT.fullmatch(text):
            self.defaults[found[1]] = found[2].strip('"')
        elif found := _ENUM.fullmatch(text):
            self.enums[found[1]] = re.findall(r'"([^"]*)"', found[2])
        elif found := _ATTRIBUTE.fullmatch(text):
            name, message, holder, signal, node, value = found.groups("")
            owners = self._owners(message or holder, signal)
            for at in owners:
                self.blocks[at].attributes.setdefault(signal, {})[name] = value.strip('"')
            if node and name == "SystemNodeLongSymbol":
                self.long_nodes[node] = value.strip('"')
            return bool(owners) or not (message or holder)
        else:
            return text.split()[0] != "BA_"
        return True

    def _detail(self, line: int, text: str) -> bool:
        """Pass on a statement about a message or signal. False if it is faulty."""
        about = _ABOUT.fullmatch(text)
        keyword = " ".join(about[1].split()) if about else ""
        if not about or keyword not in _TAILS or not about[2][0].isdigit():
            return True  # of no use to the bench
        tail = re.fullmatch(_TAILS[keyword], about[3])
        if not tail and keyword in _LAYOUT:
            raise _unreadable(line, text, "SIG_VALTYPE_ 256 NAME : 1; or SG_MUL_VAL_ 256 A B 1-2;")
        owners = self._owners(about[2], tail[1]) if tail else []
        if tail and (rest := self._spelled(keyword, tail[2])):
            self._lines += [f"{keyword} {EXTENDED | at} {tail[1]} {rest};" for at in owners]
        return bool(owners)

    def _spelled(self, keyword: str, rest: str) -> str:
        if keyword == "VAL_":
            rest = self._tables.get(rest.strip(), rest)
            pairs = re.findall(rf"([-+]?\d{{1,20}})(?:\.0*)?\s*({_STRING})", rest)
            return " ".join(f"{int(code)} {_plain(name[1:-1])}" for code, name in pairs)
        if keyword == "BO_TX_BU_":
            return ": " + ",".join(nodes) if (nodes := re.findall(r"\w+", rest)) else ""
        if keyword == "SIG_VALTYPE_":
            return "" if rest == "0" else f": {rest}"
        if keyword == "SG_MUL_VAL_":
            selector, spans = rest.split(None, 1)
            pairs = re.findall(r"(\d+)\s*-\s*(\d+)", spans)
            return f"{selector} " + ", ".join(map("-".join, pairs))
        return _plain(rest)


def _plain(text: str) -> str:
    return '"' + text.replace('\\"', "'").replace('"', "'").replace("\\", "/") + '"'


def _can_id(number: str) -> int:
    """Many files write a 29-bit id without the bit that marks it so."""
    can_id = int(number, 16 if "x" in number.lower() else 10)
    return can_id | EXTENDED if can_id > 0x7FF else can_id


def _unreadable(line: int, text: str, form: str) -> InputError:
    return InputError(f"line {line}: cannot read {text[:100]!r}; the form is {form}")


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="dbc") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(error.strerror) from None
    if len(text) > MAX_BYTES:
        raise InputError(f"larger than the limit of {MAX_BYTES >> 20} MB")
    if "\0" in text.rstrip("\0"):
        raise InputError("has NUL bytes, so it is damaged or UTF-16; if UTF-16, save it as UTF-8")
    return text.rstrip("\0\x1a")


def _statements(text: str) -> Iterator[tuple[int, str, str]]:
    """Each statement's first line number, keyword, and text on one line."""
    lines = [" ".join(line.split()) for line in text.replace("\ufeff", " ").split("\n")]
    start, keyword, in_string = 0, "", False
    parts: list[str] = []
    for number, (line, closes) in enumerate(zip(lines, _closes_ahead(lines), strict=True), 1):
        if in_string and (closes or not _SURE_START.match(line)):
            parts.append(line)
        elif not line or (keyword == "NS_" and line.isidentifier()):
            continue
        elif found := _KEYWORD.match(line):
            yield from _finished(start, keyword, parts)
            start, keyword, parts, in_string = number, found[1], [line], False
        elif line.startswith(("//", "#")):
            if _LIKE_MESSAGE.search(line):
                yield from _finished(start, keyword, parts)
                start, keyword, parts = number, _DISABLED, []
            continue
        elif _LIKE_MESSAGE.search(line) or _LIKE_SIGNAL.search(line):
            raise _unreadable(number, line, "BO_ or SG_, in capitals, at the start of the line")
        elif keyword not in ("BO_", "SG_") and not (parts and parts[-1].endswith(";")):
            parts.append(line)
        else:
            continue
        if keyword not in ("BO_", "SG_"):
            in_string ^= line.replace('\\"', "").count('"') % 2 == 1
            in_string &= not line.endswith('";')
    yield from _finished(start, keyword, parts)


def _closes_ahead(lines: list[str]) -> list[bool]:
    """For each line, whether the next quotation mark ends a statement, as a comment's last does."""
    found, closes = [], False
    for line in reversed(lines):
        _, quote, rest = line.replace('\\"', "").partition('"')
        closes = rest.strip() == ";" if quote else closes
        found.append(closes)
    return found[::-1]


def _finished(line: int, keyword: str, parts: list[str]) -> Iterator[tuple[int, str, str]]:
    text = " ".join(parts).strip()
    if keyword in ("BO_", "SG_", _DISABLED):
        if len(text) > MAX_LAYOUT_LINE:
            raise InputError(f"line {line}: longer than the limit of {MAX_LAYOUT_LINE} characters")
        text = re.sub(r' ?//[^"]*$', "", text)
        if len(_LIKE_MESSAGE.findall(text.split('"')[0]) + _LIKE_SIGNAL.findall(text)) > 1:
            raise _unreadable(line, text, "one BO_ or SG_ to a line")
        yield line, keyword, text
    elif keyword:
        # Several statements may share a line. A string left open runs to the end.
        for part in re.findall(rf"(?:{_STRING}?|[^;])++;?", text):
            if found := _KEYWORD.match(part := part.strip()):
                if re.match(_LAYOUT_START, part):
                    raise _unreadable(line, part, "one BO_ or SG_ to a line")
                if found[1] not in ("BO_", "SG_"):
                    yield line, found[1], part
