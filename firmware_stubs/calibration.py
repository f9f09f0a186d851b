"""The ECU's calibration: the sedan's, with another file's values laid on top."""

import math
import tomllib
from pathlib import Path
from types import SimpleNamespace

Calibration = SimpleNamespace  # calibration.abs.gain_per_s
FOLDER = Path(__file__).parent / "calibrations"
_DIVISORS = ("wheelbase_m", "steering_ratio", "track_m", "reference_lag_s", "reachable_decel_mps2")


def load_calibration(name: str = "sedan") -> Calibration:
    """`name` is a shipped calibration or a file. Raises OSError or ValueError."""
    shipped = FOLDER / f"{name}.toml"
    path = shipped if shipped.is_file() else Path(name)
    tables = tomllib.loads((FOLDER / "sedan.toml").read_text("utf-8"))
    for group, values in tomllib.loads(path.read_text("utf-8-sig")).items():
        if group not in tables or not isinstance(values, dict):
            raise ValueError(f"{group}: unknown table; choose from {', '.join(tables)}")
        for key, value in values.items():
            if key not in tables[group]:
                raise ValueError(
                    f"{group}.{key}: unknown key; choose from {', '.join(tables[group])}"
                )
            if type(value) not in (int, float) or not math.isfinite(value):
                raise ValueError(f"{group}.{key} = {value!r}: must be a number")
            if key in _DIVISORS and value <= 0:
                raise ValueError(f"{group}.{key} = {value!r}: must be above zero")
            tables[group][key] = value
    return SimpleNamespace(
        **{
            group: SimpleNamespace(**{key: float(value) for key, value in values.items()})
            for group, values in tables.items()
        }
    )
