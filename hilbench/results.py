"""What a run reports. `--json` prints these structs as they are."""

from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct


class Event(Struct, frozen=True):
    time_s: float
    kind: str
    text: str


class Percentiles(Struct):
    """In microseconds. All but `max` are rounded up, by at most 1.6%."""

    p50: float
    p99: float
    p999: float
    max: float


class FrameCounts(Struct):
    sent: int
    received: int
    rejected: int
    dropped: int


class SentMessage(Struct):
    name: str
    frames: int
    saturated: int
    saturated_signals: tuple[str, ...] = ()


class ReceivedMessage(Struct):
    name: str
    accepted: int
    bad_length: int
    bad_checksum: int
    bad_counter: int
    timeouts: int
    timed_out: bool
    age_ms: float | None
    period_min_ms: float | None
    period_max_ms: float | None
    bad_value: int = 0

    @property
    def faults(self) -> dict[str, int]:
        """Rejected frames, by what was wrong."""
        kinds = ("length", "checksum", "counter", "value")
        return {kind: getattr(self, f"bad_{kind}") for kind in kinds}


class Rights(Struct):
    """What the kernel granted the loop."""

    fifo: bool = False
    core: int | None = None
    memory_locked: bool = False


class Summary(Struct):
    clock: Literal["realtime", "lockstep"]
    ticks: int
    missed: int
    sim_s: float
    wall_s: float
    timing: Literal["ok", "degraded"]
    invalid: list[str]  # why the run proves nothing; empty if it is valid
    digest: str
    config_digest: str
    lateness_us: Percentiles | None
    work_us: Percentiles | None
    response_us: Percentiles | None
    frames: FrameCounts
    books: dict[str, float]
    impact_speed_mps: float | None
    rights: Rights
    sent: list[SentMessage]
    received: list[ReceivedMessage]


class Batch(NamedTuple):
    """What the loop has written since the last batch."""

    rows: np.ndarray  # one per tick, with a column per quantity
    events: list[Event]
    frames: np.ndarray  # empty unless frames are logged
    lost: int  # rows that were overwritten before they could be read
    ticks: np.ndarray = np.empty(0)  # each tick's inputs and digest, when frames are logged
