"""Read a DBC with canmatrix, check the result against the text, and mark what is faulty."""

import io
import math
import re
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from hilbench.errors import InputError, located
from hilbench.frames import EXTENDED, ID_MASK
from hilbench.signals.database import Database, Message, Signal
from hilbench.signals.dbc_text import Block, DbcText

MAX_SIGNALS = 4096  # in one message
_NO_NODE = "Vector__XXX"
_NO_MESSAGE = "VECTOR__INDEPENDENT_SIG_MSG"
_FRAME_FORMATS = {"14": "StandardCAN_FD", "15": "ExtendedCAN_FD"}  # Vector's numbering


def load_dbc(path: Path) -> Database:
    with located(path):
        text = DbcText(path)
        messages = [
            _message(frame, block, text)
            for frame, block in zip(_frames(text), text.blocks, strict=True)
            if block.name != _NO_MESSAGE
        ]
    names = Counter(message.name for message in messages)
    for message in messages:
        if names[message.name] > 1:  # keep each within a config's reach
            message.name += f"_{message.can_id & ID_MASK:X}"
    nodes = [*_nodes(text.nodes, text), *(node for m in messages for node in m.senders)]
    return Database(path, messages, list(dict.fromkeys(nodes)), text.skipped)


def _frames(text: DbcText) -> list[Any]:
    from canmatrix.formats import dbc

    for block in text.blocks:
        if len(block.signals) > MAX_SIGNALS and block.name != _NO_MESSAGE:
            raise InputError(f"line {block.line}: more than the limit of {MAX_SIGNALS} signals")
    with redirect_stdout(io.StringIO()) as complaints:
        frames = dbc.load(io.BytesIO(text.for_canmatrix()), dbcImportEncoding="utf-8").frames
    read = {frame.name: [signal.name for signal in frame.signals] for frame in frames}
    for position, block in enumerate(text.blocks):
        if read.get(f"M{position}") != block.signals:
            raise InputError(f"line {block.line}: cannot read all of {block.name}'s signals")
    if complaint := complaints.getvalue():
        raise InputError(f"cannot read {complaint.splitlines()[-1][:120]}")
    return list(frames)


def _nodes(names: list[str], text: DbcText) -> tuple[str, ...]:
    return tuple(text.long_nodes.get(name, name) for name in names if name != _NO_NODE)


def _attributes(block: Block, signal: str, text: DbcText) -> dict[str, str]:
    attributes = dict(text.defaults)
    for name, value in block.attributes.get(signal, {}).items():
        choices = text.enums.get(name, [])
        listed = re.fullmatch(r"\d{1,4}", value) and int(value) < len(choices)
        attributes[name] = choices[int(value)] if listed else value
    return attributes


def _number(attributes: dict[str, str], name: str, block: Block, text: DbcText) -> float:
    """An attribute that should be a number. Whole numbers stay exact, for 64-bit signals."""
    value = attributes.get(name, "0")
    try:
        number = float(value)
        if math.isfinite(number):
            return int(value) if re.fullmatch(r"[-+]?\d{1,20}", value) else number
    except ValueError:
        pass
    text.skipped.append(f"line {block.line}: {name} in {block.name} is no number: {value[:40]}")
    return 0


def _message(frame: Any, block: Block, text: DbcText) -> Message:
    attributes = _attributes(block, "", text)
    send_type = attributes.get("GenMsgSendType", "").lower()
    frame_format = attributes.get("VFrameFormat", "")
    period_ms = max(0, _number(attributes, "GenMsgCycleTime", block, text))
    spontaneous = bool(re.search("event|spontan|change|write|ifactive", send_type))
    own_period = "GenMsgCycleTime" in block.attributes.get("", {}) and period_ms > 0
    on_event = spontaneous and not re.search("cycl|period", send_type) and not own_period
    message = Message(
        name=attributes.get("SystemMessageLongSymbol") or block.name,
        can_id=block.can_id,
        length=frame.size,
        signals=[_signal(signal, frame, block, text) for signal in frame.signals],
        senders=_nodes(frame.transmitters, text),
        period_ms=0 if on_event else period_ms,
        on_event=on_event,
        fd=frame.size > 8 or "_FD" in _FRAME_FORMATS.get(frame_format, frame_format),
        bit_rate_switch=attributes.get("CANFD_BRS") != "0",
        comment=frame.comment or "",
        attributes=attributes,
    )
    if block.can_id & ~EXTENDED > ID_MASK:
        message.fault = "has an id of more than 29 bits"
    elif frame.size > 64:
        message.fault = f"has {frame.size} bytes, more than a frame's 64"
    _mark_faults(message)
    return message


def _signal(source: Any, frame: Any, block: Block, text: DbcText) -> Signal:
    attributes = _attributes(block, source.name, text)
    spans = tuple((low, high) for low, high in source.mux_val_grp)
    selector = source.muxer_for_signal if spans else ""
    if not spans and source.mux_val is not None:
        spans = ((source.mux_val, source.mux_val),)
        tops = [s.name for s in frame.signals if s.is_multiplexer and s.mux_val is None]
        selector = tops[0] if len(tops) == 1 else "?"
    return Signal(
        name=_long_name(source.name, block),
        start=source.get_startbit(bit_numbering=1),
        width=source.size,
        little_endian=source.is_little_endian,
        signed=source.is_signed,
        is_float=source.is_float,
        factor=float(attributes.get("factor", source.factor)),
        offset=float(source.offset),
        declared=(float(source.min), float(source.max)),
        unit=source.unit.strip(),
        names={_code(source, raw): name for raw, name in source.values.items()},
        start_value=_number(attributes, "GenSigStartValue", block, text),
        selector=_long_name(selector, block),
        selected_by=spans,
        receivers=_nodes(source.receivers, text),
        comment=source.comment or "",
    )


def _code(source: Any, raw: int) -> int:
    """Value tables often give a signed signal's codes as unsigned bit patterns."""
    wrapped = source.is_signed and not source.is_float and 0 < source.size == raw.bit_length()
    return raw - (1 << source.size) if wrapped and raw > 0 else raw


def _long_name(signal: str, block: Block) -> str:
    return block.attributes.get(signal, {}).get("SystemSignalLongSymbol") or signal


def _mark_faults(message: Message) -> None:
    names = Counter(signal.name for signal in message.signals)
    if any(signal.selector for signal in message.signals):
        message.signals = sorted(message.signals, key=lambda s: len(message.selectors(s)))
    for signal in message.signals:
        signal.fault = _fault(signal, message, names[signal.name])
    claimed = shared = 0
    for signal in message.usable:
        shared |= claimed & signal.mask
        claimed |= signal.mask
    for signal in (signal for signal in message.usable if signal.mask & shared):
        others = (other for other in message.beside(signal.page) if other is not signal)
        signal.overlaps = next((s.name for s in others if message.collide(signal, s)), "")


def _fault(signal: Signal, message: Message, namesakes: int) -> str:
    if not 1 <= signal.width <= 64:
        return f"has {signal.width} bits, not 1 to 64"
    if signal.last_byte >= min(message.length, 64):
        return f"ends outside the message's {min(message.length, 64)} bytes"
    if signal.is_float and signal.width not in (32, 64):
        return f"is a float of {signal.width} bits, not 32 or 64"
    if signal.factor == 0 or not math.isfinite(signal.factor + signal.offset):
        return f"has factor {signal.factor:g} and offset {signal.offset:g}"
    if namesakes > 1:
        return "shares its name with another signal of the message"
    for name in message.selectors(signal):
        selector = message.by_name.get(name)
        if selector is None or selector is signal or selector.fault:
            return "is multiplexed, but has no single usable multiplexer"
    return ""
