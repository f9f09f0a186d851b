"""What `hilbench dbc` reports: a DBC's contents, or one frame's values."""

import re
from typing import Any

from hilbench.errors import InputError, suggest
from hilbench.frames import EXTENDED, ID_MASK
from hilbench.signals.database import Database, Message, Signal, id_text
from hilbench.signals.readout import Readout

_FRAME = re.compile(r"(?:0x)?([\da-f]{1,8})#(?:#[\da-f])?((?:[\da-f]{2})*)", re.IGNORECASE)


def contents(database: Database, only: str | None = None) -> dict[str, Any]:
    if only is not None and only not in database.by_name:
        raise InputError(f"{database.path}: no message {only}; {suggest(only, database.by_name)}")
    return {
        "nodes": database.nodes,
        "messages": [_message(m, database) for m in database.messages if only in (None, m.name)],
        "skipped": database.skipped,
    }


def decoded(database: Database, frame: str) -> dict[str, Any]:
    """A frame written as candump does, ID#HEX. An id of eight digits is extended."""
    found = _FRAME.fullmatch(re.sub(r"[\s.]", "", frame))
    if not found:
        raise InputError(f"--decode {frame}: write ID#HEX in whole bytes, such as 0B4#00C822B8")
    number, data = int(found[1], 16), bytes.fromhex(found[2])
    can_id = number | EXTENDED if len(found[1]) == 8 or number > 0x7FF else number
    if (message := database.by_id.get(can_id)) is None:
        twin = database.by_id.get(can_id ^ EXTENDED)
        hint = f"{twin.name} is {id_text(twin.can_id)}" if twin else "list them without --decode"
        raise InputError(f"{database.path}: no message has id {id_text(can_id)}; {hint}")
    if len(data) not in (message.length, message.frame_length) or message.fault:
        cause = message.fault or f"has {message.length} bytes, not {len(data)}"
        raise InputError(f"--decode {frame}: {message.name} {cause}")
    values = Readout(message).read(data)
    names = {name: message.by_name[name].name_of(v.raw) for name, v in values.items()}
    return {
        "message": message.name,
        "id": can_id & ID_MASK,
        "signals": {name: value.physical for name, value in values.items()},
        "raw": {name: value.raw for name, value in values.items()},
        "units": {name: value.unit for name, value in values.items()},
        "names": {signal: name for signal, name in names.items() if name is not None},
        "faults": {signal.name: signal.fault for signal in message.signals if signal.fault},
    }


def _message(message: Message, database: Database) -> dict[str, Any]:
    first = database.by_id[message.can_id]
    return {
        "name": message.name,
        "id": message.can_id & ID_MASK,
        "extended": bool(message.can_id & EXTENDED),
        "length": message.length,
        "fd": message.fd,
        "period_ms": message.period_ms or None,
        "senders": message.senders,
        "comment": message.comment,
        "fault": message.fault or (None if first is message else f"has the id of {first.name}"),
        "signals": [_signal(signal) for signal in message.signals],
    }


def _signal(signal: Signal) -> dict[str, Any]:
    return {
        "name": signal.name,
        "start": signal.start,
        "width": signal.width,
        "byte_order": "little" if signal.little_endian else "big",
        "type": "float" if signal.is_float else "signed" if signal.signed else "unsigned",
        "factor": signal.factor,
        "offset": signal.offset,
        "limits": None if signal.fault else signal.limits,
        "declared": signal.declared,
        "unit": signal.unit,
        "start_value": signal.start_value,
        "names": {str(raw): name for raw, name in signal.names.items()},
        "multiplexer": signal.selector or None,
        "pages": signal.selected_by,
        "comment": signal.comment,
        "fault": signal.fault or (f"overlaps {signal.overlaps}" if signal.overlaps else None),
    }
