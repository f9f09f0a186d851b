"""Where the DBC and the example configs are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds them inside the package; a checkout, beside it.
ROOT = _PACKAGE if (_PACKAGE / "dbc").is_dir() else _PACKAGE.parent
DBC = ROOT / "dbc" / "hilbench.dbc"
MAPPING = ROOT / "dbc" / "hilbench.toml"
CONFIGS = ROOT / "configs"
