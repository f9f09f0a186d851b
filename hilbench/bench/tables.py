"""The tables of a config file. `docs/config.md` explains each key."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from hilbench.settings import Positive, Table
from hilbench.world.scenario import Scenario

Function = Literal["esc", "abs", "acc", "aeb", "lka"]


class BenchTable(Table, frozen=True):
    rate_hz: Annotated[float, Meta(ge=10, le=50_000)] = 1000.0
    substep_s: Annotated[float, Meta(ge=1e-6)] = 0.001
    duration_s: Annotated[float, Meta(ge=0, le=1e9)] = 20.0  # 0: until stopped
    spin_us: Annotated[float, Meta(ge=0, le=100_000)] | None = None
    core: Annotated[int, Meta(ge=0)] | None = None


class EcuTable(Table, frozen=True):
    stub: list[Function] | None = None
    calibration: str | None = None
    command: Annotated[list[str], Meta(min_length=1)] | None = None
    start_timeout_s: Annotated[Positive, Meta(le=1e6)] = 20.0
    step_timeout_s: Annotated[Positive, Meta(le=1e6)] = 10.0


class TelemetryTable(Table, frozen=True):
    endpoint: str = "tcp://127.0.0.1:5556"
    rate_hz: Annotated[float, Meta(ge=0.01)] = 100.0


class ConfigFile(Scenario, frozen=True):
    """The scenario's tables, and the rest. Those typed `dict` are checked by their own package."""

    bench: BenchTable = BenchTable()
    vehicle: dict[str, Any] = field(default_factory=dict)
    link: dict[str, Any] = field(default_factory=dict)
    ecu: EcuTable = EcuTable()
    send: dict[str, Any] = field(default_factory=dict)
    receive: dict[str, Any] = field(default_factory=dict)
    telemetry: TelemetryTable = TelemetryTable()
    procedure: dict[str, Any] = field(default_factory=dict)
    arming: dict[str, Any] = field(default_factory=dict)
