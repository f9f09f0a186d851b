"""What a config's `[send]` and `[receive]` tables may say."""

from typing import Annotated, Any

from msgspec import Meta

from hilbench.settings import Table

Code = int | str  # a raw value, or its name in the DBC's value table
Value = float | str  # a physical value, or such a name
Word = Annotated[int, Meta(ge=0, le=0xFFFF_FFFF)]
Byte = Annotated[int, Meta(ge=0, le=255)]
Milliseconds = Annotated[float, Meta(ge=0, le=3_600_000)]
Pieces = str | Annotated[list[str], Meta(min_length=1, max_length=2)]  # signals, low bits first


class Counter(Table, frozen=True):
    signal: Pieces | None = None
    min: Word = 0
    max: Word | None = None
    max_step: Annotated[int, Meta(ge=1, le=0xFFFF_FFFF)] = 1


class Checksum(Table, frozen=True):
    scheme: str
    signal: Pieces | None = None
    data_id: Annotated[int, Meta(ge=0, le=0xFFFF)] | None = None
    data_ids: list[Byte] | str | None = None
    mode: str | None = None
    width: Annotated[int, Meta(ge=1, le=32)] | None = None
    polynomial: Word | None = None
    init: Word | None = None
    xor_out: Word | None = None
    reflected: bool | None = None
    prefix: list[Byte] | None = None
    suffix: Annotated[list[Byte], Meta(max_length=4)] | None = None
    bytes: tuple[Byte, Byte] | None = None
    function: str | None = None


class Conversion(Table, frozen=True):
    """What sent and received signals have in common."""

    quantity: str | None = None
    unit: str | None = None
    scale: float = 1.0
    offset: float = 0.0
    sign: str | None = None
    negative: Code = 1
    plus: str | None = None
    reserved: list[Code] | None = None
    above: float | None = None
    below: float | None = None
    codes: dict[str, Code | list[Code]] | None = None


class SentSignal(Conversion, frozen=True):
    value: Value | None = None
    raw: int | None = None
    magnitude: bool | None = None
    absent: Value | None = None
    absent_raw: int | None = None
    on: Code = 1
    off: Code = 0


class ReceivedSignal(Conversion, frozen=True):
    enable: str | list[str] | dict[str, Code | list[Code]] | None = None
    equals: Code | list[Code] | None = None


class Echo(Table, frozen=True):
    signal: str
    of: str


class MessageTable(Table, frozen=True):
    message: str | None = None
    link: str | None = None
    period_ms: Milliseconds | None = None
    fd: bool | None = None
    counter: bool | Pieces | Counter | None = None
    checksum: bool | str | Checksum | None = None
    signals: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)


class Send(MessageTable, frozen=True):
    offset_ms: Milliseconds | None = None


class Receive(MessageTable, frozen=True):
    timeout_ms: Annotated[float, Meta(ge=0.001, le=3_600_000)] | None = None
    echo: Echo | None = None
