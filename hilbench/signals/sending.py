"""A sent message's `signals` table, as pages and outputs of the codec."""

import math
from typing import Any

from hilbench.errors import InputError, located, suggest
from hilbench.quantities import BY_NAME, Quantity
from hilbench.settings import convert
from hilbench.signals import conversions, tables
from hilbench.signals.carrier import Carrier
from hilbench.signals.config import SentSignal
from hilbench.signals.conversions import pattern, raw_code, raw_value, refuse_others
from hilbench.signals.database import Message, Signal
from hilbench.signals.meanings import not_on_codes, valid_name
from hilbench.signals.protection import Protection
from hilbench.signals.rows import Row, Rows, Span, as_int64, bits_of

MAX_PAGES = 4096

_SPEEDS = ("speed", "wheel_speed")  # an unsigned signal carries their magnitude
_DISTANCES = ("radar_range", "gap", "ttc", "clearance")  # with no target, zero would mean a crash
_TWO_SIDED = ("yaw_rate", "ax", "ay", "accel", "vy", "sideslip", "driver_torque", "lane_offset")
_TWO_SIDED_PREFIXES = ("steer_", "radar_lateral", "radar_range_rate", "radar_accel")
_SWITCHES = (
    *("brake_switch", "reversing", "standstill", "ignition", "radar_valid", "lka_on"),
    *("acc_on", "acc_set", "acc_resume", "acc_cancel"),
)
_ABSENT = "quantity absent absent_raw"


class Layout:
    """Collects what a message's signals carry, then writes one page per multiplexer value."""

    def __init__(self, rows: Rows, message: Message, protection: Protection) -> None:
        self.quantities: set[str] = set()
        self.carriers: dict[str, Carrier] = {}
        self.notes: list[str] = []
        self._rows, self._message, self._protection = rows, message, protection
        self._claimed = {signal.name for signal in protection.signals}
        self._constants: dict[str, float] = {}
        self._outputs: dict[str, list[Row]] = {}

    def add(self, key: str, name: str, entry: Any) -> None:
        with located(key):
            signal = self._claim(name)
        if isinstance(entry, dict):
            given = convert(entry, SentSignal, key)
        with located(key):
            if not isinstance(entry, dict):
                given = _shorthand(signal, entry)
            if given.quantity is None and given.raw is not None:
                refuse_others(given, "a constant", "raw")
                self._constants[name] = raw_code(signal, given.raw)
            elif given.quantity is None and given.value is not None:
                refuse_others(given, "a constant", "value")
                self._constants[name] = raw_value(signal, given.value)
            else:
                outputs = self._varying(key, signal, given)
                self._outputs[name] = [row | {"signal": name} for row in outputs]

    def not_valid(self) -> list[str]:
        """Validity signals that nothing sets, so that the ECU would distrust the message."""
        return [
            s.name for s in self._message.usable if s.name not in self._claimed and valid_name(s)
        ]

    def pages(self) -> Span:
        rows, pages, unsent = self._rows, [], {*self._outputs, *self._constants}
        for chosen in self._selections():
            present = [
                signal for signal in self._message.beside(chosen) if _selected(signal, chosen)
            ]
            payload = 0
            started = {s.name: s.start_value for s in present if s.start_value}
            fixed = {s.name: self._constants[s.name] for s in present if s.name in self._constants}
            for name, raw in (*started.items(), *fixed.items(), *chosen.items()):
                signal = self._message.by_name[name]
                payload = payload & ~signal.mask | signal.placed(pattern(signal, raw))
            unsent -= {signal.name for signal in present}
            for signal in self._protection.signals:
                payload &= ~signal.mask
            outputs = [row for signal in present for row in self._outputs.get(signal.name, ())]
            pages.append(
                {
                    "template": list((payload | self._protection.constant).to_bytes(64, "little")),
                    "outputs": rows.extend(rows.outputs, outputs),
                    "unsent": True,
                }
            )
        if unsent:
            raise InputError(f"{min(unsent)} is on no page that is sent; free its multiplexer")
        return rows.extend(rows.pages, pages)

    def _selections(self) -> list[dict[str, float]]:
        """The multiplexers' values on each page: enough to send every signal."""
        below: dict[str, set[float]] = {}
        for signal in self._message.usable:
            if signal.selector:
                below.setdefault(signal.selector, set()).update(s[0] for s in signal.selected_by)
        pages: list[dict[str, float]] = [{}]
        for selector in (signal for signal in self._message.usable if signal.name in below):
            name = selector.name
            fitting = sorted(raw for raw in below[name] if raw <= selector.raw_limits[1]) or [0]
            values = [self._constants[name]] if name in self._constants else fitting
            pages = [
                grown
                for page in pages
                for grown in (
                    [page | {name: raw} for raw in values] if _selected(selector, page) else [page]
                )
            ]
            if len(pages) > MAX_PAGES:
                raise InputError(f"more than the limit of {MAX_PAGES} multiplexer pages")
        return pages

    def _claim(self, name: str, beside: Signal | None = None) -> Signal:
        signal = self._message.signal(name)
        if name in self._claimed:
            raise InputError(f"{name} is written twice; map it once")
        near = self._message.beside(signal.page) if signal.overlaps else []
        for other in (*self._protection.signals, *(s for s in near if s.name in self._claimed)):
            if self._message.collide(signal, other):
                raise InputError(f"{name} shares bits with {other.name}; only one can be sent")
        if beside and signal.selector and signal.selected_by != beside.selected_by:
            raise InputError(f"{name} is not on the same multiplexer page as {beside.name}")
        self._claimed.add(name)
        return signal

    def _varying(self, key: str, signal: Signal, given: SentSignal) -> list[Row]:
        quantity = conversions.quantity_named(given.quantity)
        self.quantities.add(quantity.name)
        if self._message.is_selector(signal):
            raise InputError("a multiplexer takes a constant; left out, its pages go in turn")
        if given.above is not None or given.below is not None:
            refuse_others(given, "a flag", f"{_ABSENT} unit above below on off")
            factor = conversions.si_per_unit(quantity, signal, given.unit or quantity.unit)
            off, on = raw_code(signal, given.off), raw_code(signal, given.on)
            row = _flag(signal, quantity, conversions.threshold(given, factor), off, on)
            return [row | _absent(signal, given, off)]
        if given.codes is not None or quantity.declared.choices:
            refuse_others(given, "a choice", f"{_ABSENT} codes")
            return [self._coded(signal, given, quantity)]
        as_it_is = quantity.declared.name in _SWITCHES and (given.scale, given.offset) == (1, 0)
        if as_it_is and 1 in not_on_codes(signal):
            raise InputError(
                f'raw 1 is not "on" here; write {{ quantity = "{quantity.name}", above = 0.5, '
                f"on = ..., off = ... }}; the DBC has {conversions.value_table(signal)}"
            )
        keys = "unit scale offset sign negative plus reserved magnitude"
        refuse_others(given, "a measured value", f"{_ABSENT} {keys}")
        return self._measured(key, signal, given, quantity)

    def _coded(self, signal: Signal, given: SentSignal, quantity: Quantity) -> Row:
        codes = conversions.choice_codes(signal, given, quantity)
        for choice, raws in zip(quantity.declared.choices, codes, strict=True):
            if not raws:
                raise InputError(f"codes: add one for {choice}")
        ranges = [{"code": _bits(signal, raws[0])} for raws in codes]
        return {
            **_output(signal, quantity, tables.CODED),
            **_absent(signal, given, signal.start_value),
            "codes": self._rows.extend(self._rows.ranges, ranges),
        }

    def _measured(
        self, key: str, signal: Signal, given: SentSignal, quantity: Quantity
    ) -> list[Row]:
        if given.scale == 0:
            raise InputError("scale = 0 leaves a constant; write the constant itself")
        if given.sign and given.magnitude is False:
            raise InputError("a signal with a sign bit is a magnitude; remove magnitude = false")
        gain = given.scale / conversions.si_per_unit(quantity, signal, given.unit)
        name, unsigned = quantity.declared.name, signal.limits[0] > -abs(signal.factor) / 2
        magnitude = given.magnitude
        if magnitude is None:
            magnitude = bool(given.sign) or (unsigned and name in _SPEEDS and not given.offset)
            two_sided = name in _TWO_SIDED or name.startswith(_TWO_SIDED_PREFIXES)
            if unsigned and two_sided and not (magnitude or given.offset):
                self.notes.append(f"{key}: saturates at 0 when negative; is sign = missing?")
        reserved = conversions.reserved_codes(signal, given, quantity)
        absent = _absent_raw(signal, given)
        if absent is not None and not signal.means_zero(absent):
            reserved.add(round(absent))
        limits, holes = _clear_of(reserved, signal)
        row = _scaled(signal, quantity, tables.MAGNITUDE if magnitude else tables.LINEAR, limits)
        row["codes"] = self._rows.extend(self._rows.ranges, holes)
        far = row["high"] if signal.factor > 0 else row["low"]
        default = far if name in _DISTANCES else _nearest_zero(signal, row)
        row |= {"gain": gain, "bias": given.offset, **_absent(signal, given, default)}
        outputs, negative = [row], 1
        if given.plus:
            with located("plus"):
                fine = self._claim(given.plus, signal)
            if abs(fine.factor) > abs(signal.factor):
                raise InputError(f"plus names the finer signal; map {fine.name} and add this one")
            rest = _scaled(fine, quantity, tables.REMAINDER, fine.raw_limits)
            row |= {"summed": True, "lean": _lean(signal, fine)}
            outputs.append(rest | {"absent_bits": _bits(fine, _nearest_zero(fine, rest))})
        if given.sign:
            with located("sign"):
                sign = self._claim(given.sign, signal)
                negative = raw_code(sign, given.negative)
            zero, positive = -given.offset / gain, int(negative == 0)
            when = (-math.inf, zero) if gain > 0 else (zero, math.inf)
            outputs.append(_flag(sign, quantity, when, positive, negative))
        self.carriers[quantity.name] = Carrier(
            signal.name, gain, given.offset, reserved, given.plus, given.sign, negative
        )
        return outputs


def _selected(signal: Signal, chosen: dict[str, float]) -> bool:
    raw = chosen.get(signal.selector, math.nan)
    return not signal.selector or any(low <= raw <= high for low, high in signal.selected_by)


def _shorthand(signal: Signal, entry: Any) -> SentSignal:
    if isinstance(entry, int | float):
        return SentSignal(value=entry)
    if not isinstance(entry, str):
        raise InputError("expected a quantity's name, a constant or a table")
    if entry in BY_NAME:
        return SentSignal(quantity=entry)
    if entry.strip().casefold() in (name.strip().casefold() for name in signal.names.values()):
        return SentSignal(value=entry)
    hint = suggest(entry, [*BY_NAME, *signal.names.values()])
    raise InputError(f"{entry!r} is no quantity, nor a named value of the signal; {hint}")


def _bits(signal: Signal, raw: float) -> int:
    return as_int64(pattern(signal, raw) & (1 << signal.width) - 1)


def _output(signal: Signal, quantity: Quantity, kind: int) -> Row:
    return {"bits": bits_of(signal), "cell": quantity.cell, "kind": kind}


def _flag(signal: Signal, quantity: Quantity, when: tuple[float, float], off: int, on: int) -> Row:
    return {
        **_output(signal, quantity, tables.THRESHOLD),
        "low": when[0],
        "high": when[1],
        "low_bits": _bits(signal, off),
        "high_bits": _bits(signal, on),
        "absent_bits": _bits(signal, off),
    }


def _scaled(signal: Signal, quantity: Quantity, kind: int, limits: tuple[float, float]) -> Row:
    low, high = limits
    return {
        **_output(signal, quantity, kind),
        "float_width": signal.width if signal.is_float else 0,
        "factor": signal.factor,
        "offset": signal.offset,
        "low": float(low),
        "high": float(high) if float(high) <= high else math.nextafter(high, 0),
        "low_bits": _bits(signal, low),
        "high_bits": _bits(signal, high),
    }


def _clear_of(reserved: set[int], signal: Signal) -> tuple[tuple[float, float], list[Row]]:
    """The raw limits short of reserved codes at the field's ends, and the runs of them within."""
    low, high = signal.raw_limits
    holes: list[Row] = []
    for raw in sorted(raw for raw in reserved if low <= raw <= high and not signal.is_float):
        if holes and holes[-1]["high"] == raw - 1:
            holes[-1]["high"] = raw
        else:
            holes.append({"low": raw, "high": raw})
    if holes and holes[0]["low"] == low:
        low = holes.pop(0)["high"] + 1
    if holes and holes[-1]["high"] == high:
        high = holes.pop()["low"] - 1
    if low > high:
        raise InputError("every value of the signal is reserved")
    return (low, high), holes


def _lean(coarse: Signal, fine: Signal) -> float:
    """The middle of the rest that the coarse signal leaves: zero if the fine one allows it."""
    reach = (abs(coarse.factor) - abs(fine.factor)) / 2
    return min(max(0.0, fine.limits[0] + reach), fine.limits[1] - reach)


def _nearest_zero(signal: Signal, row: Row) -> float:
    return min(max(-signal.offset / signal.factor, row["low"]), row["high"])


def _absent_raw(signal: Signal, given: SentSignal) -> float | None:
    if given.absent is not None and given.absent_raw is not None:
        raise InputError("give absent or absent_raw, not both")
    with located("absent"):
        if given.absent_raw is not None:
            return raw_code(signal, given.absent_raw)
        return None if given.absent is None else raw_value(signal, given.absent)


def _absent(signal: Signal, given: SentSignal, default: float) -> Row:
    raw = _absent_raw(signal, given)
    return {"absent_bits": _bits(signal, default if raw is None else raw)}
