"""A hardware-in-the-loop bench for ESC, ACC and AEB ECUs.

Names load on first use, so that the bus plugin and `--help` never import numba.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Bench": "hilbench.bench.bench",
    "InputError": "hilbench.errors",
    "Plant": "hilbench.plant.plant",
    "RemoteBench": "hilbench.telemetry.remote",
    "Recording": "hilbench.telemetry.reader",
    "Replay": "hilbench.bench.replay",
    "RunError": "hilbench.errors",
    "load_config": "hilbench.bench.config",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hilbench' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
