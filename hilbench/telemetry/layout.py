"""What a recording holds. A change that an older reader would misread needs a new FORMAT."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from hilbench.frames import FRAME
from hilbench.quantities import ACTOR, BY_NAME, QUANTITIES
from hilbench.telemetry.columns import Field, Schema

FORMAT, PROFILE = 1, "hilbench"
RECEIVED, SENT = 1, 2  # a frame's direction

Count = Annotated[int, Meta(ge=0, lt=2**62)]


class Link(Struct, frozen=True):
    name: str
    restbus: str | list[str]
    fd: bool
    dbc_crc32: int


class Setup(Struct, frozen=True):
    """The config as it was resolved, and what ran it."""

    began_ns: Count  # Unix time
    software: dict[str, str]
    clock: Literal["realtime", "lockstep"]
    period_ns: Annotated[int, Meta(ge=1, le=10**9)]
    config: str
    config_digest: str
    tables: dict[str, Any]  # as the user wrote them; a replay reads none of it
    rate_hz: float
    substep_s: float
    vehicle: dict[str, Any]
    stub: list[str] | None
    links: list[Link]
    send: dict[str, Any]
    receive: dict[str, Any]


class Request(Struct, frozen=True):
    """It took effect at the start of `bus_tick`, which counts from the last restart."""

    kind: str
    bus_tick: Count
    body: dict[str, Any]
    run: Count = 0
    ticks_before: Count = 0  # bus ticks of the recording before that restart


TICKS: Schema = (
    *(Field(name, "<i8", 1) for name in ("bus_tick", "tick", "link_downs", "lost_frames")),
    *(Field(name, "<i8") for name in ("late_ns", "work_ns", "catch_up", "links_up")),
    Field("response_s", "<f8"),
    Field("digest", "<u8"),
)
FRAMES: Schema = (
    Field("bus_tick", "<i8", 1),
    Field("stamp_ns", "<i8", 1),
    Field("can_id", "<u4"),
    *(Field(name, "u1") for name in ("length", "flags", "link", "direction")),
    Field("status", "i1"),
    Field("data", "u1", width=64),
)
_EXACT = ("time", "scene_time", "tick", "missed", "degraded", "ecu_lost")


def state_layout(traffic: Sequence[str]) -> tuple[Schema, dict[str, list[int]]]:
    """The schema of the rows for these road users, and the cells that each field takes."""
    plotted = {
        q.name: q for q in QUANTITIES if q.role != "traffic" and q.name not in (*_EXACT, "digest")
    } | {
        f"{actor}.{declared.name}": BY_NAME[f"traffic.{index}.{declared.name}"]
        for index, actor in enumerate(traffic)
        for declared in ACTOR
    }
    exact = {name: BY_NAME[name] for name in _EXACT}
    schema = (
        Field("exact", "<f8", 2, len(exact), _EXACT, tuple(q.unit for q in exact.values())),
        Field(
            "plotted", "<f4", 2, len(plotted), (*plotted,), tuple(q.unit for q in plotted.values())
        ),
    )
    cells = {"exact": exact, "plotted": plotted}
    return schema, {name: [q.cell for q in group.values()] for name, group in cells.items()}


def frame_table(logged: np.ndarray) -> dict[str, np.ndarray]:
    """The loop's logged frames, without the stale bytes past their length."""
    frame = logged["frame"]
    table = {f.name: (frame if f.name in (FRAME.names or ()) else logged)[f.name] for f in FRAMES}
    return table | {"data": frame["data"] * (np.arange(64, dtype="u1") < frame["length"][:, None])}
