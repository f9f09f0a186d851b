"""What the control socket carries. `docs/service.md` describes the protocol."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from hilbench.settings import MAX_BYTES, Table

MAX_REQUEST_BYTES = MAX_BYTES  # whatever a config file can hold
LEASE_S = 5.0  # a controller that is silent for this long has gone
UPDATE_S = 0.5

State = Literal["idle", "running", "testing", "stopping", "failed"]


class Status(Struct):
    state: State
    config: str
    config_digest: str
    clock: Literal["realtime", "lockstep"]
    time_s: float
    speed_kph: float
    timing: Literal["ok", "degraded"]
    missed: int
    invalid: list[str]
    faults: list[str]  # waiting or at work
    case: str | None  # of the procedure that runs
    failure: str | None  # what last ended the bench, until a reset; or what ended the recording
    telemetry: str | None
    recording: str | None
    controller: str | None = None


class Request(Table, frozen=True, kw_only=True):
    id: int | None = None  # comes back in the reply
    who: Annotated[str, Meta(max_length=200)] = "a client"
    lease: str | None = None  # from `take`
    updates: bool = False  # whether messages may come before the reply


class Take(Request, frozen=True):
    stop_after: bool = True  # stop the car when control is released or lapses


class Read(Request, frozen=True):
    names: list[str]


class Set(Request, frozen=True):
    settings: dict[str, Any]


class Play(Request, frozen=True):
    event: dict[str, Any]


class Inject(Request, frozen=True):
    fault: dict[str, Any]


class Clear(Request, frozen=True):
    name: str | None = None


class Restart(Request, frozen=True):
    scenario: dict[str, Any] | None = None


class Swap(Request, frozen=True):
    scenario: dict[str, Any]
    place: bool = False


class Run(Request, frozen=True):
    seconds: float | None = None


class RunUntil(Request, frozen=True):
    condition: str
    timeout_s: float = 60.0


class Trace(Request, frozen=True):
    names: list[str] = field(default_factory=list)
    every: int = 1


class Procedure(Request, frozen=True):
    procedures: list[str] = field(default_factory=list)
    cases: list[str] = field(default_factory=list)
    overrides: dict[str, Any] = field(default_factory=dict)


class Op(Struct, frozen=True):
    """`needs` is nothing, that no other client has control, or that this one has."""

    request: type[Request]
    needs: Literal["nothing", "free", "lease"]


OPS = {
    "status": Op(Request, "nothing"),
    "summary": Op(Request, "nothing"),
    "events": Op(Request, "nothing"),
    "read": Op(Read, "nothing"),
    "stop": Op(Request, "nothing"),
    "take": Op(Take, "free"),
    "start": Op(Request, "free"),
    "reset": Op(Request, "free"),
    "set": Op(Set, "free"),
    "play": Op(Play, "free"),
    "inject": Op(Inject, "free"),
    "clear": Op(Clear, "free"),
    "swap": Op(Swap, "free"),
    "restart": Op(Restart, "lease"),
    "scene": Op(Restart, "lease"),
    "run": Op(Run, "lease"),
    "run_until": Op(RunUntil, "lease"),
    "trace": Op(Trace, "lease"),
    "collect": Op(Request, "lease"),
    "procedure": Op(Procedure, "lease"),
    "release": Op(Request, "lease"),
}


class TraceLayout(Struct):
    number: int
    names: list[str]
    width: int
    columns: dict[str, tuple[int, float]]  # each spelling's column, and its factor to SI


class TraceRows(Struct):
    number: int
    rows: bytes  # little-endian float64, row by row
    lost: int
