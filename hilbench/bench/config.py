"""Loads a config and proves it, so that every mistake is found before the first frame."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from hilbench import frames, shipped
from hilbench.bench.tables import ConfigFile
from hilbench.errors import InputError, located
from hilbench.links.config import LOCAL, UART, LinkConfig, check_interface, load
from hilbench.loop.priority import default_spin_ns
from hilbench.loop.rig import Rig, Timing
from hilbench.plant.vehicle import load_vehicle
from hilbench.settings import convert, merge, parse_overrides, read_toml
from hilbench.signals.mapping import Bus, Mapping, build_mapping
from hilbench.world.scenario import Scenario

DEMO = shipped.CONFIGS / "demo.toml"
_SINGLE_WHEEL = ("brake_pressure_", "brake_add_", "brake_valve_")

Source = str | os.PathLike[str] | dict[str, Any] | None
Overrides = Iterable[str] | dict[str, Any] | None


def load_config(source: Source = None, overrides: Overrides = None) -> Config:
    """Load a TOML file, or its tables as a dict; with neither, the demo.

    `overrides` are strings like `--set` takes ("road.mu=0.5"), or tables to lay on top.
    """
    if isinstance(source, dict):
        tables, name, folder = source, "config", Path.cwd()
    else:
        path = DEMO if source is None else Path(source)
        tables, name, folder = read_toml(path), str(source or path.name), path.resolve().parent
    if not isinstance(overrides, dict):
        overrides = parse_overrides(overrides or ())
    with located(name):
        tables = merge(tables, overrides)
    return Config(tables, folder, name)


class Config:
    """A proven config. `tables` is what the user wrote; paths in it start at `folder`."""

    loads_code = True  # the checksum functions that it names

    def __init__(self, tables: dict[str, Any], folder: Path, name: str) -> None:
        self.tables, self.folder, self.name = tables, folder, name
        with located(name):
            self._file = file = convert(tables, ConfigFile)
            self.bench, self.ecu, self.telemetry = file.bench, file.ecu, file.telemetry
            self.scenario = Scenario(*(getattr(file, key) for key in Scenario.__struct_fields__))
            self.vehicle = load_vehicle(file.vehicle, folder)
            self.links = _links(file.link)
            self.period_ns = round(1e9 / self.bench.rate_hz)
            self.mapping = self._build_mapping()
            self._check_ecu()
            self._check_model()
            self.bus_loads = {name: self._bus_load(name) for name in self.links}
            if self.bench.core is not None and self.bench.core not in os.sched_getaffinity(0):
                raise InputError(f"bench.core = {self.bench.core}: this process cannot use it")
            Rig(self.vehicle, self.mapping, self.timing(lockstep=False)).prepare(self.scenario)
        self.digest = self._digest()

    def __reduce__(self) -> tuple:
        return Config, (self.tables, self.folder, self.name)

    def replace(self, overrides: dict[str, Any]) -> Config:
        return Config(merge(self.tables, overrides), self.folder, self.name)

    def private(self) -> Config:
        """For benches that run side by side: no telemetry unless asked, and a local bus each.

        A channel that an outside ECU must find keeps its name.
        """
        changes: dict[str, Any] = {
            "telemetry": {"endpoint": "", **self.tables.get("telemetry", {})}
        }
        name, first = next(iter(self.links.items()))
        named = _is_named(self._file.link)
        written = self._file.link[name] if named else self._file.link
        movable = self.ecu.stub is not None or (self.ecu.command and "channel" not in written)
        if first.interface == LOCAL and movable:
            channel = {"channel": f"private-{uuid.uuid4().hex[:12]}"}
            changes["link"] = {name: channel} if named else channel
        config = self.replace(changes)
        config.digest = self.digest
        return config

    def timing(self, lockstep: bool) -> Timing:
        spin_us = self.bench.spin_us
        spin_ns = default_spin_ns(self.period_ns) if spin_us is None else round(spin_us * 1e3)
        return Timing(self.period_ns, self.bench.substep_s, lockstep, spin_ns)

    def dbc_paths(self) -> dict[str, Path]:
        return {
            name: self.folder / link.dbc if link.dbc else shipped.DBC
            for name, link in self.links.items()
        }

    def overview(self) -> dict[str, Any]:
        codec = self.mapping.codec
        return {
            "config": self.name,
            "config_digest": self.digest,
            "links": [
                {"name": name, "load": self.bus_loads[name]}
                | {key: getattr(link, key) for key in ("interface", "channel", "bitrate")}
                | {
                    way: int((getattr(codec, way)["link"] == i).sum())
                    for way in ("sent", "received")
                }
                for i, (name, link) in enumerate(self.links.items())
            ],
            "quantities": sorted(self.mapping.quantities),
            "commands": sorted(self.mapping.commands),
            "notes": self.mapping.notes,
        }

    def check_installed(self) -> None:
        """What a run needs of this machine. A replay, or a sweep on other machines, does not."""
        with located(self.name):
            for name, link in self.links.items():
                with located(self.link_key(name)):
                    check_interface(link)
            for program in (self.ecu.command or [])[:1]:
                if not shutil.which(self.folder / program if "/" in program else program):
                    raise InputError(f"ecu.command: {program} is missing or not executable")

    def link_key(self, name: str) -> str:
        return f"link.{name}" if _is_named(self._file.link) else "link"

    def _build_mapping(self) -> Mapping:
        tables = {"send": self._file.send, "receive": self._file.receive}
        on_shipped = [name for name, link in self.links.items() if not link.dbc]
        if len(on_shipped) > 1:
            raise InputError(f"link.{on_shipped[1]}: needs dbc =; only one link can go without")
        if on_shipped:
            tables = merge(read_toml(shipped.MAPPING), tables)
        buses = [
            Bus(name, path, tuple([restbus] if isinstance(restbus, str) else restbus), link.fd)
            for (name, link), path in zip(
                self.links.items(), self.dbc_paths().values(), strict=True
            )
            for restbus in [link.restbus]
        ]
        send, receive = (
            {name: table for name, table in tables[way].items() if table is not False}
            for way in ("send", "receive")
        )
        mapping = build_mapping(buses, send, receive, self.folder if self.loads_code else None)
        self.send, self.receive = send, receive  # with the shipped mapping laid under them
        self.dbcs = {name: path.read_bytes() for name, path in self.dbc_paths().items()}
        if not mapping.sent_names:
            raise InputError("send: no message to send; `hilbench init DBC` drafts a mapping")
        return mapping

    def _check_ecu(self) -> None:
        ecu, (name, first) = self.ecu, next(iter(self.links.items()))
        if ecu.stub is not None and ecu.command:
            raise InputError("ecu: has both stub and command; keep one")
        if ecu.calibration and ecu.stub is None:
            raise InputError("ecu.calibration: belongs to the software ECU; add ecu.stub")
        if ecu.stub is not None and first.interface == UART:
            raise InputError(
                f"ecu.stub: the software ECU needs CAN, and {self.link_key(name)} is a uart"
            )

    def _check_model(self) -> None:
        single = sorted(name for name in self.mapping.commands if name.startswith(_SINGLE_WHEEL))
        stub_never_does = self.ecu.stub is not None and not {"esc", "abs"} & set(self.ecu.stub)
        if single and self.vehicle.model != "two-track" and not stub_never_does:
            raise InputError(
                f"vehicle.model = {self.vehicle.model!r} cannot brake single wheels, as "
                f"{single[0]} asks; use two-track, or drop that command or the stub's esc and abs"
            )

    def _bus_load(self, name: str) -> float:
        index, link = list(self.links).index(name), self.links[name]
        sent, received = (
            table[table["link"] == index][["can_id", "length", "flags", "period_ns"]].tolist()
            for table in (self.mapping.codec.sent, self.mapping.codec.received)
        )
        share = load(link, sent, received)
        if share > 1:
            fd = any(flags & frames.FD for _, _, flags, _ in sent)
            raise InputError(
                f"{self.link_key(name)}.bitrate = {link.bitrate}: the messages need {share:.0%} of "
                f"it; lengthen their periods or raise {'data_bitrate' if fd else 'the bit rate'}"
            )
        return share

    def _digest(self) -> str:
        """Of all that was written, the vehicle it came to, and the DBCs."""
        digest = hashlib.sha256(
            msgspec.json.encode([self.tables, self.vehicle], order="sorted", enc_hook=str)
        )
        for dbc in self.dbcs.values():
            digest.update(dbc)
        return digest.hexdigest()[:16]


def _is_named(table: dict[str, Any]) -> bool:
    return any(isinstance(value, dict) and key != "options" for key, value in table.items())


def _links(table: dict[str, Any]) -> dict[str, LinkConfig]:
    if _is_named(table):
        return convert(table, dict[str, LinkConfig], "link")
    return {"link": convert(table, LinkConfig, "link")}
