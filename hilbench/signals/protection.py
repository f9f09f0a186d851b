"""A message's `counter` and `checksum` keys, as a row of the codec."""

import ctypes
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from hilbench.errors import InputError, located
from hilbench.signals import tables
from hilbench.signals.config import Checksum, Counter, MessageTable
from hilbench.signals.custom import compile_checksum
from hilbench.signals.database import Message, Signal
from hilbench.signals.rows import Row, Rows, bits_of
from hilbench.signals.schemes import Recipe, recipe_for

_ID_NIBBLE = Signal("the data id's nibble", 12, 4)


class Protection(NamedTuple):
    row: Row
    signals: tuple[Signal, ...]  # the bits that it writes
    constant: int  # payload bits that it sets in every frame


def as_counter(given: Any) -> Counter | None:
    if isinstance(given, bool):
        return Counter() if given else None
    return Counter(given) if isinstance(given, str | list) else given


def as_checksum(given: Any) -> Checksum | None:
    if given is True:
        raise InputError('name the scheme, such as checksum = "toyota_sum8"')
    return Checksum(given) if isinstance(given, str) else given or None


def piece_names(signal: str | list[str] | None) -> list[str]:
    return [signal] if isinstance(signal, str) else signal or []


def build_protection(
    rows: Rows, key: str, table: MessageTable, message: Message, folder: Path | None
) -> Protection:
    row: Row = {}
    with located(f"{key}.checksum"):
        checksum = as_checksum(table.checksum)
        recipe = recipe_for(checksum, message) if checksum else Recipe()
        place = _pieces(checksum.signal, recipe.place, message) if checksum else ()
    with located(f"{key}.counter"):
        if table.counter is False and recipe.counter:
            raise InputError("this checksum scheme always has a counter")
        counter = as_counter(table.counter) or (Counter() if recipe.counter else None)
        counted = _pieces(counter.signal, recipe.counter, message) if counter else ()
        if counter:
            row |= _counter(counter, counted, recipe)
    signals, constant = (*counted, *place), 0
    with located(f"{key}.checksum"):
        if recipe.id_nibble is not None:
            nibble = replace(_ID_NIBBLE, start=8 * counted[0].lowest_bit[0] + 4)
            row |= {"id_nibble": bits_of(nibble), "id_nibble_value": recipe.id_nibble}
            signals, constant = (*signals, nibble), nibble.placed(recipe.id_nibble)
        for at, signal in enumerate(signals):
            if clash := next((s for s in signals[:at] if s.mask & signal.mask), None):
                raise InputError(f"{signal.name} shares bits with {clash.name}")
        if checksum:
            skipped = (*place, *counted) if recipe.skips_counter else place
            row["covered"] = _covered(checksum, skipped, message)
            row |= _place(place, recipe)
            row |= (
                _custom(checksum, message, folder) if checksum.function else _method(rows, recipe)
            )
    return Protection(row, signals, constant)


def _pieces(
    names: str | list[str] | None, default: tuple[Signal, ...], message: Message
) -> tuple[Signal, ...]:
    pieces = tuple(map(message.signal, piece_names(names))) or default
    if not pieces:
        raise InputError("say where it is, with signal =")
    for piece in pieces:
        if piece.start < 0 or piece.last_byte >= message.length:
            raise InputError(f"the scheme does not fit a message of {message.length} bytes")
        if piece.selector or message.is_selector(piece):
            raise InputError(f"{piece.name} must be in every frame and select no page")
    if _width(pieces) > 32:
        raise InputError(f"has {_width(pieces)} bits, more than the limit of 32")
    return pieces


def _width(pieces: tuple[Signal, ...]) -> int:
    return sum(piece.width for piece in pieces)


def _split(pieces: tuple[Signal, ...]) -> Row:
    return dict(zip(("low", "high"), map(bits_of, pieces), strict=False))


def _counter(counter: Counter, pieces: tuple[Signal, ...], recipe: Recipe) -> Row:
    width = _width(pieces)
    if recipe.counter and width != _width(recipe.counter):
        raise InputError(f"has {width} bits; the scheme's counter has {_width(recipe.counter)}")
    top = counter.max if counter.max is not None else recipe.counter_max or (1 << width) - 1
    if top >> width:
        raise InputError(f"max = {top} does not fit the counter's {width} bits")
    if counter.min >= top:
        raise InputError(f"min = {counter.min} must be below max = {top}")
    return {
        "counter": _split(pieces),
        "counter_min": counter.min,
        "counter_states": top - counter.min + 1,
        "max_step": counter.max_step,
    }


def _place(pieces: tuple[Signal, ...], recipe: Recipe) -> Row:
    width = _width(pieces)
    if recipe.width not in (0, width):
        raise InputError(f"{pieces[0].name} has {width} bits; the scheme needs {recipe.width}")
    if recipe.low_byte_first and len(pieces) == 1 and pieces[0].lowest_bit[1] == 0:
        pieces = (Signal(pieces[0].name, pieces[0].start & ~7, width),)
    return {"checksum": _split(pieces), "checksum_mask": (1 << width) - 1}


def _covered(checksum: Checksum, skipped: tuple[Signal, ...], message: Message) -> list[int]:
    first, last = checksum.bytes or (0, message.length - 1)
    if not first <= last < message.length:
        raise InputError(f"bytes = [{first}, {last}]: the message has 0 to {message.length - 1}")
    covered = (1 << 8 * (last + 1)) - (1 << 8 * first)
    for signal in skipped:
        covered &= ~signal.mask
    return list(covered.to_bytes(64, "little"))


def _method(rows: Rows, recipe: Recipe) -> Row:
    if recipe.weights:
        return {
            "method": tables.ADD,
            "table": rows.byte_table(tuple(map(recipe.weights, range(256)))),
            "start": [recipe.start & 0xFFFF_FFFF] * 16,
            "xor_out": recipe.xor_out,
        }
    crc = recipe.crc
    assert crc is not None
    return {
        "method": tables.REFLECTED_CRC if crc.reflected else tables.CRC,
        "table": rows.byte_table(crc.table),
        "padding": crc.padding,
        "xor_out": crc.xor_out,
        "start": ([crc.register(prefix) for prefix in recipe.prefixes] * 16)[:16],
        "suffix": ([int.from_bytes(suffix, "little") for suffix in recipe.suffixes] * 16)[:16],
        "suffix_bytes": len(recipe.suffixes[0]),
    }


def _custom(checksum: Checksum, message: Message, folder: Path | None) -> Row:
    if folder is None:
        return {"method": tables.CUSTOM}
    function = compile_checksum(checksum.function or "", folder)
    for counter in range(16):
        data = (ctypes.c_uint8 * 64)(*[17 * counter] * 64)
        if function.ctypes(data, message.frame_length, message.can_id, counter) < 0:
            raise InputError(
                f"{checksum.function} raises for {message.frame_length} bytes of "
                f"{17 * counter:#04x} and counter {counter}; does it index past the end?"
            )
    return {"method": tables.CUSTOM, "function": function.address}
