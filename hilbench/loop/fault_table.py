"""Fills a plan's fault table from `[[fault]]` tables."""

import math
import zlib
from typing import Any

from hilbench.errors import InputError, located, suggest
from hilbench.loop import state as st
from hilbench.native import Record
from hilbench.signals.codec import BAD_CRC, FROZEN_COUNTER
from hilbench.signals.mapping import Mapping
from hilbench.world import script as sc
from hilbench.world.program import Label, Program, started
from hilbench.world.scenario import Fault

MAX_DELAY_MS = 10_000
_ON_SIGNALS = {"noise": st.NOISE, "bias": st.BIAS, "drift": st.DRIFT, "stuck": st.STUCK}
_NEEDS = {  # the keys that each kind needs, and those it may have besides
    "noise": ("signal value", ""),
    "bias": ("signal value", ""),
    "drift": ("signal value", ""),
    "stuck": ("signal", "value"),
    "delay": ("delay_ms", "signal message"),
    "drop": ("message value", ""),
    "silence": ("message", ""),
    "bad_crc": ("message", ""),
    "frozen_counter": ("message", ""),
    "weak_brake": ("wheel", "value"),
}
_EVERY = {"*": st.INBOUND | st.OUTBOUND, "send.*": st.OUTBOUND, "receive.*": st.INBOUND}


class FaultTable:
    def __init__(self, plan: Record, program: Program, mapping: Mapping, period_ns: int) -> None:
        self.plan, self.program, self.mapping, self.period_ns = plan, program, mapping, period_ns
        self.rows: dict[int, str] = {}  # each unfinished fault's action, and its name

    def add(self, fault: Fault) -> str:
        """Stage a fault. Returns the name that clears it."""
        _check_keys(fault)
        for row in [row for row in self.rows if self.program.is_done(row)]:
            self.program.named.pop(self.rows.pop(row), None)
        subject = fault.signal or fault.message or fault.wheel
        title = f"{fault.kind} {subject}"
        duration = fault.for_s or math.inf
        if fault.kind == "weak_brake":
            health = self.program.names.settable(f"brake_health_{fault.wheel}")
            with located("value"):
                share = health.to_setting(fault.value or 0.0)
            row = self.program.add_trigger(
                fault, sc.PULSE, target=health.cell, value=share, duration=duration, high=1.0
            )
        else:
            fields = self._on_signal(fault) if fault.signal else self._on_frames(fault)
            entry = self._free_entry()
            row = self.program.add_trigger(fault, duration=duration)
            # Faults that share a seed must not share their random numbers.
            fields |= {"seed": fault.seed << 30 ^ zlib.crc32(title.encode()), "action": row}
            for key, value in ({"age": 0, "amount": 0} | fields).items():
                entry[key] = value  # `action` comes last: until then the entry is off
        if fault.until:
            with located("until"):
                groups = self.program.names.condition(fault.until)
            ends = [started(row)[0] + group for group in groups]
            self.program.add(ends, shape=sc.CANCEL, target=row)
        self.program.name(fault.name, row)
        self.program.kept.add(row)
        self.program.labels[row] = Label("fault", f"{title} begins", f"{title} ends")
        self.rows[row] = fault.name or title
        return self.rows[row]

    def clear(self, name: str | None) -> None:
        """Stage the end of the faults of that name, or of all."""
        if name is not None and name not in self.rows.values():
            raise InputError(f"no fault is called {name}; {suggest(name, self.rows.values())}")
        for row in (row for row, known in self.rows.items() if name in (None, known)):
            self.program.add([], shape=sc.CANCEL, target=row)

    def discard_staged(self) -> None:
        """Switch off the entries whose actions the program has taken back."""
        states = self.program.script["actions"]["state"]
        for row in [row for row in self.rows if states[row] == sc.FREE]:
            del self.rows[row]
        for entry in self.plan["faults"][: self.plan["fault_count"]]:
            if states[entry["action"]] == sc.FREE:
                entry["kind"], entry["directions"] = st.DROP, 0

    def _free_entry(self) -> Record:
        faults, count = self.plan["faults"], int(self.plan["fault_count"])
        for entry in faults[:count]:
            unused = entry["kind"] == st.DROP and not entry["directions"]
            if unused or self.program.is_done(entry["action"]):
                self.program.kept.discard(int(entry["action"]))
                return entry
        if count == st.MAX_FAULTS:
            raise InputError(f"more than the limit of {st.MAX_FAULTS} faults at once")
        faults[count]["kind"], faults[count]["action"] = st.DROP, sc.MAX_ACTIONS - 1
        self.plan["fault_count"] += 1
        return faults[count]

    def _on_signal(self, fault: Fault) -> dict[str, Any]:
        with located("signal"):
            name = self.program.names.readable(fault.signal)
        if name.quantity.name not in self.mapping.quantities:
            hint = suggest(name.quantity.name, sorted(self.mapping.quantities))
            raise InputError(f"signal: no message sends {name.quantity.name}; {hint}")
        ticks = round((fault.delay_ms or 0) * 1e6 / self.period_ns)
        if ticks >= st.HISTORY:
            raise InputError(f"delay_ms: over the limit of {st.HISTORY - 1} ticks")
        return {
            "target": name.cell,
            "kind": _ON_SIGNALS.get(fault.kind, st.LAG),
            "value": math.nan if fault.value is None else fault.value * name.factor,
            "amount": ticks,
        }

    def _on_frames(self, fault: Fault) -> dict[str, Any]:
        sent, received = self.mapping.sent_names, self.mapping.received_names
        if fault.message in _EVERY:
            target, directions = -1, _EVERY[fault.message]
        elif fault.message in sent:
            target, directions = sent.index(fault.message), st.OUTBOUND
        elif fault.message in received:
            target, directions = received.index(fault.message), st.INBOUND
        else:
            hint = suggest(fault.message, [*sent, *received, *_EVERY])
            raise InputError(f"message: {fault.message} is neither sent nor received; {hint}")
        fields: dict[str, Any] = {"target": target, "directions": directions}
        if fault.kind in ("drop", "silence"):
            share = 1.0 if fault.value is None else fault.value
            if not 0 <= share <= 1:
                raise InputError(f"value = {share}: the share of frames to drop is 0 to 1")
            return fields | {"kind": st.DROP, "value": share}
        if fault.delay_ms:
            if fault.delay_ms > MAX_DELAY_MS:
                raise InputError(f"delay_ms: over the limit of {MAX_DELAY_MS}")
            return fields | {"kind": st.DELAY, "amount": round(fault.delay_ms * 1e6)}
        if directions == st.INBOUND:
            raise InputError(f"message: {fault.kind} applies only to messages that the bench sends")
        bit, part = (
            (BAD_CRC, "checksum") if fault.kind == "bad_crc" else (FROZEN_COUNTER, "counter")
        )
        if not any(
            _has(self.mapping.codec.sent[i], part) for i in range(len(sent)) if target in (-1, i)
        ):
            raise InputError(f"message: {fault.message} has no {part} to spoil")
        return fields | {"directions": st.OUTBOUND, "kind": st.CORRUPT, "amount": bit}


def _check_keys(fault: Fault) -> None:
    needed, optional = (keys.split() for keys in _NEEDS[fault.kind])
    for key in ("signal", "message", "wheel", "value", "delay_ms"):
        given = getattr(fault, key) not in (None, "")
        if key in needed and not given:
            raise InputError(f"a {fault.kind} fault needs {key}")
        if given and key not in needed + optional:
            raise InputError(f"{key} does not apply to a {fault.kind} fault")
    if fault.kind == "delay" and bool(fault.signal) == bool(fault.message):
        raise InputError("a delay fault needs either signal or message")


def _has(message: Record, part: str) -> bool:
    protection = message["protection"]
    return bool(protection["counter_states"] > 1 if part == "counter" else protection["method"])
