"""What a recording keeps of a config, and the config that a replay makes of it."""

import platform
import tempfile
import time
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import msgspec

from hilbench.bench.config import Config
from hilbench.native import cache_folder
from hilbench.telemetry.layout import Link, Setup


def software() -> dict[str, str]:
    """All that the last bit of a result can depend on."""
    return {
        "hilbench": version("hilbench"),
        "loop build": cache_folder("loop").name.removeprefix("loop-"),
        "numba": version("numba"),
        "C library": " ".join(platform.libc_ver()),
        "CPU": f"{platform.machine()} {llvm.get_host_cpu_name()}",
    }


def describe(config: Config, lockstep: bool) -> Setup:
    return Setup(
        began_ns=time.time_ns(),
        software=software(),
        clock="lockstep" if lockstep else "realtime",
        period_ns=config.period_ns,
        config=config.name,
        config_digest=config.digest,
        tables=config.tables,
        rate_hz=config.bench.rate_hz,
        substep_s=config.bench.substep_s,
        vehicle=msgspec.to_builtins(config.vehicle),
        stub=None if config.ecu.stub is None else list(config.ecu.stub),
        links=[
            Link(name, link.restbus, link.fd, zlib.crc32(config.dbcs[name]))
            for name, link in config.links.items()
        ],
        send=config.send,
        receive=config.receive,
    )


class RecordedConfig(Config):
    """It names no path, interface, endpoint or command of the recording's, and loads no code."""

    loads_code = False

    def __init__(self, setup: Setup, dbcs: list[bytes], telemetry: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            links = {}
            for index, (link, dbc) in enumerate(zip(setup.links, dbcs, strict=True)):
                Path(folder, f"link{index}.dbc").write_bytes(dbc)
                links[link.name] = {"dbc": f"link{index}.dbc", "bitrate": 0}
                links[link.name] |= {"restbus": link.restbus, "fd": link.fd}
            tables = {
                "bench": {"rate_hz": setup.rate_hz, "substep_s": setup.substep_s},
                "vehicle": setup.vehicle | {"preset": "sedan"},
                "ecu": {"stub": setup.stub},  # it decides which vehicle models are allowed
                "link": links,
                "send": setup.send,
                "receive": setup.receive,
                "telemetry": telemetry,
            }
            super().__init__(tables, Path(folder), setup.config)
        self.digest = setup.config_digest
