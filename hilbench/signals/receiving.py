"""A received message's `signals` table, as fields and rules of the codec."""

import math
from typing import Any

from hilbench.errors import InputError, located
from hilbench.quantities import Quantity
from hilbench.settings import convert
from hilbench.signals import conversions, tables
from hilbench.signals.config import Code, ReceivedSignal
from hilbench.signals.conversions import off_codes, raw_codes, refuse_others
from hilbench.signals.database import Message, Signal
from hilbench.signals.meanings import is_deceleration
from hilbench.signals.rows import Clause, Row, Rows, bits_of


class Reading:
    """The fields of a message, and the rules that make commands of them."""

    def __init__(self, rows: Rows, message: Message) -> None:
        self.rules: list[Row] = []
        self._rows, self._message = rows, message
        signals = message.usable
        self._at = {signal.name: at for at, signal in enumerate(signals, len(rows.fields))}
        self.fields = rows.extend(rows.fields, map(self._field_row, signals))

    def field(self, name: str) -> int:
        return self._at[self._message.signal(name).name]

    def add(self, key: str, name: str, entry: Any) -> Quantity:
        with located(key):
            signal = self._message.signal(name)
            if not isinstance(entry, str | dict):
                raise InputError("expected a command's name, a table, or a list of those")
        table = {"quantity": entry} if isinstance(entry, str) else entry
        given = convert(table, ReceivedSignal, key)
        with located(key):
            command = conversions.quantity_named(given.quantity, "command")
            self.rules.append(self._rule(signal, given, command))
        return command

    def _field_row(self, signal: Signal) -> Row:
        selected = [(self._at[signal.selector], low, high) for low, high in signal.selected_by]
        return {
            "bits": bits_of(signal),
            "signed": signal.signed,
            "is_float": signal.is_float,
            "factor": signal.factor,
            "offset": signal.offset,
            "selected": self._rows.condition([selected]),
        }

    def _rule(self, signal: Signal, given: ReceivedSignal, command: Quantity) -> Row:
        rule: Row = {
            "cell": command.cell,
            "field": self.field(signal.name),
            "plus_field": -1,
            "neutral": command.declared.neutral,
        }
        with located("enable"):
            enabled = self._enabling(given.enable, signal)
        if reserved := conversions.reserved_codes(signal, given, command):
            enabled.append(self._other_than(signal.name, reserved))
        common = "quantity enable reserved"
        if given.equals is not None:
            refuse_others(given, "a flag", f"{common} equals")
            enabled.append(self._one_of(signal.name, given.equals))
            rule |= {"kind": tables.LINEAR, "bias": 1.0}
        elif given.above is not None or given.below is not None:
            refuse_others(given, "a flag", f"{common} above below sign negative plus")
            low, high = conversions.threshold(given)
            rule |= {"kind": tables.THRESHOLD, "gain": 1.0, "low": low, "high": high}
        elif given.codes is not None or command.declared.choices:
            refuse_others(given, "a choice", f"{common} codes")
            codes = conversions.choice_codes(signal, given, command)
            ranges = [
                {"low": raw, "high": raw, "code": choice}
                for choice, raws in enumerate(codes)
                for raw in raws
            ]
            rule |= {"kind": tables.CODED, "codes": self._rows.extend(self._rows.ranges, ranges)}
        else:
            keys = f"{common} unit scale offset sign negative plus"
            refuse_others(given, "a measured value", keys)
            if given.scale == 0:
                raise InputError("scale must not be 0")
            gain = conversions.si_per_unit(command, signal, given.unit) / given.scale
            rule |= {"kind": tables.LINEAR, "gain": gain, "bias": -given.offset * gain}
            _require_braking(signal, given, command)
        if given.plus:
            with located("plus"):
                rule["plus_field"] = self._beside(given.plus, signal)
        if given.sign:
            with located("sign"):
                self._beside(given.sign, signal)
                negative = raw_codes(self._message.signal(given.sign), given.negative)
            rule["positive"] = self._rows.condition([self._other_than(given.sign, set(negative))])
        return rule | {"enabled": self._rows.condition(enabled)}

    def _beside(self, name: str, signal: Signal) -> int:
        other = self._message.signal(name)
        if other is signal:
            raise InputError(f"must be another signal than {name} itself")
        if other.selector and other.selected_by != signal.selected_by:
            raise InputError(f"{name} is not on the same multiplexer page as {signal.name}")
        return self.field(name)

    def _enabling(
        self, enable: str | list[str] | dict[str, Any] | None, signal: Signal
    ) -> list[Clause]:
        if enable is None:
            return []
        if not enable:
            raise InputError("name at least one signal")
        names = [enable] if isinstance(enable, str) else enable
        switches = [self._message.signal(name) for name in names]
        for switch in switches:
            if not self._message.meet(switch, signal):
                raise InputError(f"{switch.name} is on another multiplexer page than {signal.name}")
        if isinstance(enable, dict):
            return [self._one_of(name, codes) for name, codes in enable.items()]
        off = {s.name: off_codes(s, f"enable = {{ {s.name} = ... }}") for s in switches}
        return [[span for name, codes in off.items() for span in self._other_than(name, codes)]]

    def _one_of(self, name: str, codes: Code | list[Code]) -> Clause:
        if codes == []:
            raise InputError(f"list at least one value of {name}")
        return [
            (self.field(name), raw, raw) for raw in raw_codes(self._message.signal(name), codes)
        ]

    def _other_than(self, name: str, codes: set[int]) -> Clause:
        whole = not self._message.signal(name).is_float  # then nothing lies between neighbours
        firsts = sorted(raw for raw in codes if not (whole and raw - 1 in codes))
        lasts = sorted(raw for raw in codes if not (whole and raw + 1 in codes))
        lows = [-math.inf, *(math.nextafter(raw, math.inf) for raw in lasts)]
        highs = [*(math.nextafter(raw, -math.inf) for raw in firsts), math.inf]
        return [(self.field(name), low, high) for low, high in zip(lows, highs, strict=True)]


def _require_braking(signal: Signal, given: ReceivedSignal, command: Quantity) -> None:
    """A request to brake that cannot be negative would pass for an ECU that never brakes."""
    brakes = command.name == "aeb_accel_request" or (
        command.name == "accel_request" and is_deceleration(signal)
    )
    lowest = min((end - given.offset) / given.scale for end in signal.limits)
    if brakes and lowest >= 0 and not given.sign:
        raise InputError(
            f"{command.name} brakes when negative, which this never is; for a deceleration "
            f'write {{ quantity = "{command.name}", scale = -1 }}, or name its sign = signal'
        )
