"""The checksum schemes. Each is a function from its config table and message to a `Recipe`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hilbench.crc import Crc
from hilbench.errors import InputError, suggest
from hilbench.frames import ID_MASK
from hilbench.signals.config import Checksum
from hilbench.signals.database import Message, Signal


class Recipe(NamedTuple):
    """A CRC over prefix, payload and suffix; or, with `weights`, `start` plus a term per byte."""

    width: int = 0  # 0: that of the signal
    crc: Crc | None = None
    prefixes: Sequence[Sequence[int]] = ((),)  # by counter, repeating
    suffixes: Sequence[Sequence[int]] = ((),)
    weights: Callable[[int], int] | None = None
    start: int = 0
    xor_out: int = 0
    place: tuple[Signal, ...] = ()  # where the checksum is if the config names no signal
    counter: tuple[Signal, ...] = ()  # likewise, if the scheme has a counter of its own
    counter_max: int | None = None
    skips_counter: bool = False
    low_byte_first: bool = False
    id_nibble: int | None = None


class Scheme(NamedTuple):
    recipe: Callable[[Checksum, Message], Recipe]
    needs: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()


def _at(byte: int, place: int, width: int) -> tuple[Signal, ...]:
    return (Signal(f"bit {place} of byte {byte}", 8 * byte + place, width),)


def _nibble_sum(number: int) -> int:
    return sum(int(digit, 16) for digit in f"{number:x}")


def _e2e_p01(given: Checksum, _message: Message, modes: tuple[str, ...] = ("low", "alt")) -> Recipe:
    high, low = divmod(given.data_id or 0, 256)
    prefixes = {"both": [[low, high]], "nibble": [[low, 0]], "low": [[low]], "alt": [[low], [high]]}
    mode, modes = given.mode or "both", ("both", "nibble", *modes)
    if mode not in modes:
        raise InputError(f"mode = {mode!r}: unknown choice; {suggest(mode, modes)}")
    if mode == "nibble" and high > 15:
        raise InputError(f"data_id = {given.data_id:#x}: nibble mode has room for 12 bits")
    return Recipe(
        8,
        Crc(8, 0x1D),
        prefixes[mode],
        place=_at(0, 0, 8),
        counter=_at(1, 0, 4),
        counter_max=14,
        id_nibble=high if mode == "nibble" else None,
    )


def _e2e_p11(given: Checksum, message: Message) -> Recipe:
    return _e2e_p01(given, message, ())


def _e2e_p02(given: Checksum, _message: Message) -> Recipe:
    ids = given.data_ids or []
    try:
        data_ids = bytes.fromhex(ids) if isinstance(ids, str) else bytes(ids)
    except ValueError:
        data_ids = b""
    if len(data_ids) not in (1, 16):
        raise InputError("data_ids: give 16 bytes, as a list or in hex, or one if all are alike")
    suffixes = [[data_id] for data_id in data_ids]
    crc = Crc(8, 0x2F, 0xFF, 0xFF)
    return Recipe(8, crc, suffixes=suffixes, place=_at(0, 0, 8), counter=_at(1, 0, 4))


def _e2e_p05(given: Checksum, _message: Message) -> Recipe:
    return Recipe(
        16,
        Crc(16, 0x1021, 0xFFFF),
        suffixes=[(given.data_id or 0).to_bytes(2, "little")],
        place=_at(0, 0, 16),
        counter=_at(2, 0, 8),
        low_byte_first=True,
    )


def _toyota_sum8(_given: Checksum, message: Message) -> Recipe:
    start = sum((message.can_id & ID_MASK).to_bytes(4)) + message.length
    return Recipe(8, weights=int, start=start, place=_at(message.length - 1, 0, 8))


def _honda_nibble(_given: Checksum, message: Message) -> Recipe:
    can_id = message.can_id & ID_MASK
    start = (11 if can_id > 0x7FF else 8) - _nibble_sum(can_id)
    place = _at(message.length - 1, 0, 4)
    return Recipe(4, weights=lambda byte: -_nibble_sum(byte), start=start, place=place)


def _hyundai_nibble(_given: Checksum, _message: Message) -> Recipe:
    return Recipe(4, weights=lambda byte: -_nibble_sum(byte), place=_at(7, 4, 4))


def _hyundai_bitcount(_given: Checksum, _message: Message) -> Recipe:
    return Recipe(
        4,
        weights=int.bit_count,
        xor_out=9,
        place=_at(5, 6, 2) + _at(7, 6, 2),
        counter=_at(1, 6, 2) + _at(3, 6, 2),
        skips_counter=True,
    )


def _hyundai_crc8(_given: Checksum, _message: Message) -> Recipe:
    return Recipe(8, Crc(8, 0x1D, 0x22, 0xDF))


def _hyundai_fd_crc16(_given: Checksum, message: Message) -> Recipe:
    xor_out = {8: 0x5F29, 16: 0x041D, 24: 0x819D, 32: 0x9F5B}.get(message.length)
    if xor_out is None:
        raise InputError(f"the scheme is known for 8, 16, 24 and 32 bytes, not {message.length}")
    return Recipe(
        16,
        Crc(16, 0x1021, 0, xor_out),
        suffixes=[(message.can_id & 0xFFFF).to_bytes(2, "little")],
        place=_at(0, 0, 16),
        low_byte_first=True,
    )


def _sum(given: Checksum, _message: Message) -> Recipe:
    return Recipe(weights=int, start=given.init or 0, xor_out=given.xor_out or 0)


def _xor(given: Checksum, message: Message) -> Recipe:
    """XOR of the bytes is the CRC with polynomial x^8 + 1."""
    return _crc(given, message, 8, 1)


def _crc(given: Checksum, _message: Message, width: int = 0, polynomial: int = 0) -> Recipe:
    crc = Crc(
        given.width or width,
        given.polynomial or polynomial,
        given.init or 0,
        given.xor_out or 0,
        bool(given.reflected),
    )
    if crc.polynomial >> crc.width == 1:  # written with its leading term
        crc = crc._replace(polynomial=crc.polynomial ^ 1 << crc.width)
    for key in ("polynomial", "init", "xor_out"):
        if getattr(crc, key) >> crc.width:
            raise InputError(f"{key} = {getattr(given, key):#x}: has more than {crc.width} bits")
    if not crc.polynomial:
        raise InputError("polynomial: must not be 0")
    return Recipe(crc.width, crc, [given.prefix or ()], [given.suffix or ()])


_PLAIN = ("init", "xor_out", "bytes")
SCHEMES = {
    "e2e_p01": Scheme(_e2e_p01, ("data_id",), ("mode", "bytes")),
    "e2e_p02": Scheme(_e2e_p02, ("data_ids",), ("bytes",)),
    "e2e_p05": Scheme(_e2e_p05, ("data_id",), ("bytes",)),
    "e2e_p11": Scheme(_e2e_p11, ("data_id",), ("mode", "bytes")),
    "toyota_sum8": Scheme(_toyota_sum8),
    "honda_nibble": Scheme(_honda_nibble),
    "hyundai_nibble": Scheme(_hyundai_nibble),
    "hyundai_bitcount": Scheme(_hyundai_bitcount),
    "hyundai_crc8": Scheme(_hyundai_crc8),
    "hyundai_fd_crc16": Scheme(_hyundai_fd_crc16),
    "sum": Scheme(_sum, (), _PLAIN),
    "xor": Scheme(_xor, (), _PLAIN),
    "crc": Scheme(_crc, ("width", "polynomial"), (*_PLAIN, "reflected", "prefix", "suffix")),
    "custom": Scheme(lambda _given, _message: Recipe(), ("function",)),
}


def recipe_for(given: Checksum, message: Message) -> Recipe:
    if given.scheme not in SCHEMES:
        raise InputError(f"unknown scheme {given.scheme!r}; {suggest(given.scheme, SCHEMES)}")
    scheme = SCHEMES[given.scheme]
    for key in given.__struct_fields__:
        is_given = getattr(given, key) is not None
        if key in scheme.needs and not is_given:
            raise InputError(f"the scheme {given.scheme} needs {key} =")
        if is_given and key not in ("scheme", "signal", *scheme.needs, *scheme.takes):
            raise InputError(f"the scheme {given.scheme} takes no {key}")
    return scheme.recipe(given, message)
