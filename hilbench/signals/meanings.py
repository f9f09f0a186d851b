"""What a DBC says of a signal's raw codes: which are no measurement, and which mean "not on"."""

import re

from hilbench.signals.database import Signal

_NO_VALUE = re.compile(
    r"init|error|fehler|fault(?<!default)|fail|invalid|ung(ue|ü)ltig|plausib|\bsn[av]\b|unavail"
    r"|neutral|not?.?(req|val|data|target|obj|avail|used)|reserv|unknown|undefined|\bn/?a\b|kein"
    r"|nicht.?verf|\bvoid\b"
)
# Whole names only: a state such as "initial braking" or "no fault" is none of these.
_NOT_ON = re.compile(
    r"(signal )?(off|false|aus|inactive?|inaktiv|deactivated|disabled|released|stand ?by|passive?"
    r"|(not? ?|nicht |keine? )(active?|aktiv|pressed|request(ed)?|anforderung|warning|warnung"
    r"|available|verf(ue|ü)gbar|valid|used)"
    r"|init|initiali[sz](ing|ation)|error( indicator)?|fehler|fault|fail(ed|ure)|invalid"
    r"|ung(ue|ü)ltig|sna|n/?a|unavailable|unknown|undefined|reserved( ?\d+)?)"
)
_VALID = re.compile(r"(signal )?(valid|g(ue|ü)ltig)")
_DECELERATION = re.compile(r"(?i)decel|retard|verz")


def is_deceleration(signal: Signal) -> bool:
    """Whether it counts braking as positive: it is named so, and cannot be negative."""
    return bool(_DECELERATION.search(signal.name)) and signal.limits[0] >= 0


def _named(signal: Signal) -> list[tuple[int, str]]:
    return [(raw, name.replace("_", " ").strip().lower()) for raw, name in signal.names.items()]


def no_value_codes(signal: Signal) -> set[int]:
    """Codes that stand for no measurement. One that means zero is a measurement."""
    named = {raw for raw, name in _named(signal) if _NO_VALUE.search(name)}
    return {
        raw
        for raw in named | _named_beyond(signal) | _j1939_codes(signal)
        if not signal.means_zero(raw)
    }


def not_on_codes(signal: Signal) -> set[int]:
    """The codes of a switch or state that are named as off, or as no state at all."""
    return {raw for raw, name in _named(signal) if _NOT_ON.fullmatch(name)}


def valid_name(signal: Signal) -> str | None:
    """The name of "valid", for a validity signal that starts as something else."""
    valid = [raw for raw, name in _named(signal) if _VALID.fullmatch(name)]
    return signal.names[valid[0]] if valid and signal.start_value not in valid else None


def _named_beyond(signal: Signal) -> set[int]:
    """Codes named in words that the declared range leaves out, unless it is a mere placeholder."""
    low, high = sorted((end - signal.offset) / signal.factor for end in signal.declared)
    if signal.width < 6 or high - low < 2**signal.width / 4:
        return set()
    worded = (raw for raw, name in _named(signal) if not re.search(r"\d", name))
    return {raw for raw in worded if not low - 0.5 < raw < high + 0.5}


def _j1939_codes(signal: Signal) -> set[int]:
    """J1939 keeps the codes from 0xFB in the top byte, and its DBCs end the range just below."""
    if signal.signed or signal.width not in (8, 16):
        return set()
    first = 0xFB << signal.width - 8
    top = (signal.declared[1] - signal.offset) / signal.factor
    return set(range(first, 1 << signal.width)) if abs(top - (first - 1)) < 0.5 else set()
