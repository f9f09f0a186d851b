"""What sending and receiving share: quantities by name, units, codes and named values."""

import math
import struct

from hilbench.errors import InputError, suggest
from hilbench.quantities import BY_NAME, Quantity
from hilbench.signals.config import Code, Conversion, Value
from hilbench.signals.database import Signal
from hilbench.signals.meanings import no_value_codes, not_on_codes
from hilbench.signals.unit_names import known_unit
from hilbench.units import UNITS

_FREE = ("user", "ecu_value")  # they hold whatever the signal does
_SHARES = ("throttle", "accelerator", "brake_pedal", "torque_reduction")
_SAME_CHOICE = {
    "park": ("p", "parking"),
    "reverse": ("r", "rev"),
    "neutral": ("n",),
    "drive": ("d",),
    "build": ("apply", "increase"),
    "release": ("dump", "decrease"),
    "car": ("vehicle",),
}


def quantity_named(name: str | None, role: str = "") -> Quantity:
    if name is None:
        raise InputError("name what it carries, with quantity =")
    if name in BY_NAME and role in ("", BY_NAME[name].role):
        return BY_NAME[name]
    known = [quantity.name for quantity in BY_NAME.values() if role in ("", quantity.role)]
    raise InputError(f"{name!r} is no {role or 'quantity'}; {suggest(name, known)}")


def refuse_others(given: Conversion, what: str, allowed: str) -> None:
    """Refuse keys that would have no effect on this kind of signal."""
    blank, keys = type(given)(), allowed.split()
    for key in given.__struct_fields__:
        if key not in keys and getattr(given, key) != getattr(blank, key):
            raise InputError(f"{key} has no meaning for {what}; remove it")


def si_per_unit(quantity: Quantity, signal: Signal, unit: str | None) -> float:
    """What 1 in the signal's unit, or in `unit` if given, is in the quantity's."""
    plain = quantity.unit == "1" and (not signal.unit or signal.width == 1)
    unitless = known_unit(signal.unit or "1") == "1"
    if unit is None and quantity.name in _SHARES and unitless and not _spans_a_share(signal):
        raise InputError(
            "the DBC gives no unit, and its step or range is not that of 0 to 1; write "
            f'{{ quantity = "{quantity.name}", unit = "%" }}, or unit = "1" with scale ='
        )
    if unit is None and (plain or quantity.declared.name in _FREE):
        return 1.0
    text = signal.unit if unit is None else unit
    name = known_unit(text)
    if name and (UNITS[name].si == quantity.unit or quantity.declared.name in _FREE):
        return UNITS[name].factor
    if not text:
        cause = "the DBC gives no unit"
    elif name:
        cause = f"{quantity.name} cannot be given in {text!r}"
    else:
        cause = f"unknown unit {text!r}"
    fitting = ", ".join(f'"{key}"' for key, known in UNITS.items() if known.si == quantity.unit)
    scale = ", and scale = the signal's value for 1 of that" if name and name != "1" else ""
    raise InputError(
        f'{cause}; write {{ quantity = "{quantity.name}", unit = ... }} with one of {fitting}'
        + scale
    )


def _spans_a_share(signal: Signal) -> bool:
    """Whether 1 can be its full scale. Otherwise it may hold per cent, or counts."""
    low, high = signal.declared
    top = high if low < high else signal.limits[1]
    return signal.width == 1 or (abs(signal.factor) <= 0.05 and top < 50)


def threshold(given: Conversion, factor: float = 1.0) -> tuple[float, float]:
    low = -math.inf if given.above is None else given.above * factor
    high = math.inf if given.below is None else given.below * factor
    if low >= high:
        raise InputError(f"nothing is both above {given.above:g} and below {given.below:g}")
    return low, high


def raw_code(signal: Signal, code: Code) -> int:
    """A raw value, given as a number or by its name in the DBC."""
    if isinstance(code, str):
        exact = [raw for raw, name in signal.names.items() if name == code]
        near = [raw for raw, name in signal.names.items() if _fold(name) == _fold(code)]
        if not near:
            hint = suggest(code, signal.names.values())
            raise InputError(f"{signal.name} has no value named {code!r}; {hint}")
        code = (exact or near)[0]
    low, high = signal.raw_limits
    if not low <= code <= high:
        raise InputError(f"raw {code} does not fit {signal.name}, which holds {low} to {high}")
    return code


def raw_codes(signal: Signal, codes: Code | list[Code]) -> list[int]:
    return [raw_code(signal, code) for code in (codes if isinstance(codes, list) else [codes])]


def raw_value(signal: Signal, value: Value) -> float:
    """The raw value nearest to a physical or named one."""
    if isinstance(value, str):
        return raw_code(signal, value)
    unscaled = (signal.factor, signal.offset) == (1, 0)  # keeps 64-bit integers exact
    raw = value if unscaled else (value - signal.offset) / signal.factor
    raw = raw if signal.is_float or math.isinf(raw) else round(raw)
    if not signal.raw_limits[0] <= raw <= signal.raw_limits[1]:
        low, high = signal.limits
        raise InputError(f"{value:g} does not fit {signal.name}, which holds {low:g} to {high:g}")
    return raw


def pattern(signal: Signal, raw: float) -> int:
    """A raw value's bits."""
    if not signal.is_float:
        return round(raw)
    raw = min(max(raw, signal.raw_limits[0]), signal.raw_limits[1])
    return int.from_bytes(struct.pack("<f" if signal.width == 32 else "<d", raw), "little")


def reserved_codes(signal: Signal, given: Conversion, quantity: Quantity) -> set[int]:
    """Raw values that are no measurement: as listed, else those the DBC names so."""
    if given.reserved is not None:
        return set(raw_codes(signal, given.reserved))
    if quantity.unit != "1" or quantity.name in _SHARES or known_unit(signal.unit) == "%":
        return no_value_codes(signal)
    if quantity.role == "command" and quantity.name.endswith(("_active", "_warning", "_ready")):
        explicit = getattr(given, "equals", None), given.above, given.below
        if explicit == (None, None, None):
            return off_codes(signal, f'{{ quantity = "{quantity.name}", equals = ... }}') - {0}
    return set()


def off_codes(signal: Signal, way_out: str) -> set[int]:
    """The raw values on which a received switch is not on: zero, and those named so."""
    codes = {0} | not_on_codes(signal)
    if len(codes) >= 1 << signal.width:
        raise InputError(f"no non-zero value of {signal.name} is named as on; write {way_out}")
    return codes


def choice_codes(signal: Signal, given: Conversion, quantity: Quantity) -> list[list[int]]:
    """The raw values of each of a quantity's choices. The first of each is the one sent."""
    choices = quantity.declared.choices
    if not choices:
        raise InputError(f"codes: {quantity.name} has no named choices")
    if given.codes is not None:
        for choice in given.codes.keys() - set(choices):
            raise InputError(f"codes.{choice}: unknown choice; {suggest(choice, choices)}")
        return [raw_codes(signal, given.codes.get(choice, [])) for choice in choices]
    if not signal.names:
        return [[raw_code(signal, number)] for number in range(len(choices))]
    found = [
        [raw for raw, name in signal.names.items() if _fold(name) in names]
        for names in ((choice, *_SAME_CHOICE.get(choice, ())) for choice in choices)
    ]
    if not all(found):
        example = ", ".join(f"{choice} = ..." for choice in choices)
        raise InputError(f"write codes = {{ {example} }}; the DBC has {value_table(signal)}")
    return found


def value_table(signal: Signal) -> str:
    return ", ".join(f"{raw} {name}" for raw, name in list(signal.names.items())[:16])


def _fold(name: str) -> str:
    return name.strip().casefold()
