"""The many ways in which DBCs spell a unit."""

import re
import unicodedata
from functools import lru_cache

from hilbench.units import UNITS

_SPELLINGS = {
    "1": "- -- none nounit unitless n/a na bit bool boolean flag enum count counts cnt",
    "%": "percent pct prozent",
    "s": "sec secs second seconds secon",
    "ms": "msec millisecon",
    "m": "meter metre meters metres",
    "cm": "centimeter",
    "mm": "millimeter",
    "km": "kilometer",
    "1/m": "m-1 /m",
    "m/s": "mps m/sec meterpersecon ms-1",
    "km/h": "kph kmh kmph km/hr kilometerperhour",
    "mph": "mi/h",
    "m/s^2": "m/s2 m/s/s m/ss mps2 m/sec2 ms-2 meterperseconsquar",
    "g": "forceofgravi",
    "rad": "radian radians",
    "deg": "° degree degrees degs grad degreofarc",
    "rad/s": "rad/sec radps",
    "deg/s": "°/s °/sec deg/sec degrees/s degree/s degrees/sec degps dps grad/s degreofarcpersecon",
    "rpm": "1/min u/min min-1 minutinver",
    "N": "newton newto",
    "kN": "kilonewto",
    "Nm": "newtometer",
    "cNm": "centinewtometer",
    "bar": "bars",
    "mbar": "millibar",
    "%g": "percentofforceofgravi",
}


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).casefold().replace("\u2212", "-")
    return re.sub(r"^unit_|[\s^*·.()\[\]]", "", text)


_KNOWN = {_folded(name): name for name in UNITS} | {
    _folded(spelling): name for name, others in _SPELLINGS.items() for spelling in others.split()
}
_LOOK_ALIKE = ("mPa", "nm", "Mm", "Ms", "S")  # other units than their letters in another case


@lru_cache(1024)
def known_unit(text: str) -> str | None:
    """The name in `units.UNITS` that a DBC's unit stands for."""
    return None if text in _LOOK_ALIKE else _KNOWN.get(_folded(text))
