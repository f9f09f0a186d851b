"""Units that may stand at the edge of the bench. Inside, everything is SI."""

import math
from typing import NamedTuple

GRAVITY = 9.81


class Unit(NamedTuple):
    si: str
    factor: float  # value in this unit * factor = value in `si`
    suffix: str  # how a config key names the unit: speed_kph


UNITS = {
    "1": Unit("1", 1.0, ""),
    "%": Unit("1", 0.01, "percent"),
    "s": Unit("s", 1.0, "s"),
    "ms": Unit("s", 1e-3, "ms"),
    "m": Unit("m", 1.0, "m"),
    "cm": Unit("m", 0.01, "cm"),
    "mm": Unit("m", 1e-3, "mm"),
    "km": Unit("m", 1e3, "km"),
    "1/m": Unit("1/m", 1.0, "per_m"),
    "1/km": Unit("1/m", 1e-3, "per_km"),
    "m/s": Unit("m/s", 1.0, "mps"),
    "km/h": Unit("m/s", 1 / 3.6, "kph"),
    "mph": Unit("m/s", 0.44704, "mph"),
    "m/s^2": Unit("m/s^2", 1.0, "mps2"),
    "g": Unit("m/s^2", GRAVITY, "g"),
    "%g": Unit("m/s^2", GRAVITY / 100, "percent_g"),
    "rad": Unit("rad", 1.0, "rad"),
    "deg": Unit("rad", math.pi / 180, "deg"),
    "rad/s": Unit("rad/s", 1.0, "radps"),
    "deg/s": Unit("rad/s", math.pi / 180, "degps"),
    "rpm": Unit("rad/s", math.pi / 30, "rpm"),
    "N": Unit("N", 1.0, "n"),
    "kN": Unit("N", 1e3, "kn"),
    "Nm": Unit("Nm", 1.0, "nm"),
    "cNm": Unit("Nm", 0.01, "cnm"),
    "Pa": Unit("Pa", 1.0, "pa"),
    "kPa": Unit("Pa", 1e3, "kpa"),
    "MPa": Unit("Pa", 1e6, "mpa"),
    "bar": Unit("Pa", 1e5, "bar"),
    "mbar": Unit("Pa", 100.0, "mbar"),
    "psi": Unit("Pa", 6894.757293168, "psi"),
    "J": Unit("J", 1.0, "j"),
}
