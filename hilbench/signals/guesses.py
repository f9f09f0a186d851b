"""Which signals of a DBC are likely to carry which quantities, judged by name and unit."""

import re
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from hilbench.quantities import BY_NAME, RADAR_OBJECTS, WHEELS
from hilbench.signals.database import Database, Message, Signal
from hilbench.signals.meanings import is_deceleration
from hilbench.signals.unit_names import known_unit
from hilbench.units import UNITS

# Patterns are for a name cut into lower-case words; each of a quantity's must be found.
_ASKED = r"cmd|command|req|soll|\banf|demand|target|desired|wunsch"
_NEVER = (
    r"qbit|qual|valid|status|fault|error|fehler|\bvz\b|\bsign\b|\bmax|\bmin\b|limit|offset|fraction"
    r"|grad\b|abw\b|\balt\b|checksum|counter"
)
_SPEED = r"speed|spd|geschw|\bvel"
_ACCEL = r"acc|beschl"
_STEER = r"steer|\bstr(g|ng)?\b|lenkrad|\bsw\b|\bswa\b|\bsas\b"
_RADAR = r"lead|radar|\bobj|target"
_RATE = r"rate|speed|spd|geschw|\bvel"
_SIDES = {
    "fl": r"\b(fl|lf|vl)\b|fro?nt le(ft)?\b|left front",
    "fr": r"\b(fr|rf|vr)\b|fro?nt ri(ght)?\b|right front",
    "rl": r"\b(rl|lr|hl)\b|\bre(ar)? le(ft)?\b|left rear",
    "rr": r"\b(rr|hr)\b|\bre(ar)? ri(ght)?\b|right rear",
}
_HINTS: dict[str, tuple[str, ...]] = {
    "aeb_accel_request": (r"aeb|\banb\b|collision|\bpcs\b", rf"{_ACCEL}|decel|verz"),
    "accel_request": (r"accel|beschl", _ASKED),
    "brake_force_request": (r"collision|brak", "force", rf"collision|{_ASKED}"),
    "steer_angle_request": (_STEER, r"\bang(le?)?\b|angle|winkel", _ASKED),
    "steer_torque": (rf"{_STEER}|lka|hca", r"torque|\bto?r?q\b|moment", _ASKED),
    **{f"brake_pressure_{w}": (r"press|druck", _SIDES[w], _ASKED) for w in WHEELS},
    **{f"wheel_speed_{w}": (rf"{_SPEED}|\bws\b", _SIDES[w]) for w in WHEELS},
    "yaw_rate": (r"yaw|gier",),
    "ax": (_ACCEL, r"\bx\b|\blon|laengs"),
    "ay": (_ACCEL, r"\by\b|\blat|quer"),
    "steer_wheel_rate": (rf"({_STEER}).*({_RATE})",),
    "steer_wheel_angle": (_STEER, r"\bang(le?)?\b|angle|winkel"),
    "driver_torque": (r"driver|fahrer", r"torque|\bto?r?q\b|moment", _STEER),
    "radar_range_rate_0": (_RADAR, rf"rel.*({_SPEED})|range rate|v rel"),
    "radar_lateral_0": (_RADAR, r"\blat"),
    "radar_range_0": (_RADAR, r"dist|range"),
    "acc_set_speed": (rf"set ({_SPEED})",),
    "speed": (rf"(^|\|)((veh\w*|car|ego|xmission) )?({_SPEED})\w*$|\bv signal|veh\w* ({_SPEED})",),
    "master_pressure": (r"(brake|master|brems).*(press|druck)",),
    "brake_switch": (r"brake (pressed|switch)|fahrer bremst",),
    "gear": (r"\bgear( pos\w*)?$|prnd|fahrstufe$",),
    "throttle": (r"(gas|acc\w*) pedal( pos\w*)?$|pedal gas$|throttle$|fahrpedal",),
}
_NEEDS_UNIT = (
    "aeb_accel_request",
    "brake_force_request",
    "master_pressure",
)  # names say too little
_COUNTER = re.compile(r"(?i)^_?counter$|_counter$|alive|alv|rolling|_bz$|(msg|message)_?co?u?nt")


class Guess(NamedTuple):
    message: Message
    signal: Signal
    entry: dict[str, Any]  # as in a `signals` table

    @property
    def is_command(self) -> bool:
        return BY_NAME[self.entry["quantity"]].role == "command"


def guess_signals(database: Database, ecu: str | None) -> list[Guess]:
    """At most one signal for each quantity. A message is sent or received, never both."""
    candidates = [
        (message, signal, _words(message.name), _words(signal.name))
        for message in database.messages
        if not message.fault and database.by_id[message.can_id] is message
        for signal in message.usable
    ]
    named = {name.replace("_", " "): name for name in BY_NAME if "." not in name}
    del named["steer angle"]  # a car's bus means the hand wheel by it
    exact: dict[str, list[Any]] = {}
    for candidate in candidates:
        if name := named.get(candidate[3]) or _radar_object(*candidate[2:], named):
            exact.setdefault(name, []).append(candidate)
    guesses: list[Guess] = []
    for name in sorted({**_HINTS, **exact}, key=lambda name: BY_NAME[name].role != "command"):
        command = BY_NAME[name].role == "command"
        received = {guess.message.name for guess in guesses if guess.is_command}
        taken = {id(guess.signal) for guess in guesses}
        ranked = [
            (score, message, signal)
            for message, signal, context, words in (exact.get(name) or candidates)
            if id(signal) not in taken
            and (ecu is None or (ecu in message.senders) == command)
            and (command or message.name not in received)
            and (score := _score(name, signal, context, words, name in exact))
        ]
        if ranked:
            _, message, signal = max(ranked, key=lambda item: (item[0], -item[1].can_id))
            guesses.append(Guess(message, signal, _entry(name, message, signal)))
    return guesses


def guess_counter(message: Message) -> Signal | None:
    return next((s for s in message.usable if _COUNTER.search(s.name) and s.width > 1), None)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()


def _radar_object(context: str, words: str, named: dict[str, str]) -> str | None:
    """RANGE in RADAR_3 is radar_range_3."""
    found = re.fullmatch(r"radar (?:\w+ )?(\d)", context)
    return (
        named.get(f"radar {words} {found[1]}") if found and int(found[1]) < RADAR_OBJECTS else None
    )


def _score(name: str, signal: Signal, context: str, words: str, exact: bool) -> float:
    """0 if the signal is not this quantity. A fitting unit counts most, then a short name."""
    quantity, unit = BY_NAME[name], known_unit(signal.unit)
    fits = unit is not None and UNITS[unit].si == quantity.unit
    spins = name.startswith("wheel_speed") and unit in ("rpm", "rad/s")  # it needs a scale
    if (unit and not fits and not spins) or (name in _NEEDS_UNIT and not fits):
        return 0
    if exact:
        return 1 + fits
    hints, whole = _HINTS[name], f"{context} |{words}"
    if not all(re.search(hint, whole) for hint in hints) or re.search(_NEVER, words):
        return 0
    if quantity.role != "command" and re.search(_ASKED, words):
        return 0
    if signal.width < 6 and quantity.unit != "1":
        return 0
    own = sum(bool(re.search(hint, words)) for hint in hints)
    return own and 10 * fits + own + 1 / len(words)


def _entry(name: str, message: Message, signal: Signal) -> dict[str, Any]:
    entry: dict[str, Any] = {"quantity": name}
    others = {_words(other.name): other for other in message.usable if other is not signal}
    if BY_NAME[name].unit == "1":
        return entry
    signs = [words for words in others if re.search(r"\b(vz|sign)\b", words)]
    if signal.limits[0] == 0 and (sign := _most_like(signal, signs)):
        entry["sign"] = others[sign].name
    elif name.endswith("accel_request") and is_deceleration(signal):
        entry["scale"] = -1
    fractions = [w for w, other in others.items() if "fraction" in w and other.unit == signal.unit]
    if fraction := _most_like(signal, fractions, 0.5):
        entry["plus"] = others[fraction].name
    if BY_NAME[name].role == "command":
        enabling = r"enable|freigabe|\bactive|\bactv\b|\bena?\b|\brequest\b"
        switches = [
            w for w, other in others.items() if _is_switch(other) and re.search(enabling, w)
        ]
        alike = [others[words].name for words in switches if _most_like(signal, [words], 0.4)]
        own = [n for n in alike if _words(n).split()[:1] == _words(signal.name).split()[:1]]
        only = [others[words].name for words in switches if len(switches) == 1]
        if enable := own or alike or only:
            entry["enable"] = enable
        if spare := _undeclared_top(signal):
            entry["reserved"] = spare
    return entry


def _is_switch(signal: Signal) -> bool:
    return signal.width == 1 or (signal.width == 2 and bool(signal.names))


def _most_like(signal: Signal, names: list[str], least: float = 0.8) -> str | None:
    words = _words(signal.name)
    ratio, name = max(
        ((SequenceMatcher(None, words, n).ratio(), n) for n in names), default=(0, "")
    )
    return name if ratio >= least else None


def _undeclared_top(signal: Signal) -> list[int]:
    """A declared range that stops a code or two short of the field's top leaves them reserved."""
    spare = (signal.limits[1] - signal.declared[1]) / signal.factor
    if signal.is_float or not 0.5 < spare < 3.5:
        return []
    top = int(signal.raw_limits[1])
    return list(range(top + 1 - round(spare), top + 1))
