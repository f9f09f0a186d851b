"""A scenario as users write it: the tables of a config that describe what happens."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from hilbench.settings import NonNegative, Positive, Table

Speed = Annotated[float, Meta(ge=-540, le=540)]
Distance = Annotated[float, Meta(ge=-1e7, le=1e7)]
Length = Annotated[float, Meta(gt=0, le=1e7)]


class Section(Table, frozen=True):
    length_m: Length
    radius_m: Distance = 0.0  # positive bends left; 0 is straight


class Patch(Table, frozen=True):
    """Other friction over a rectangle of the road. A later patch covers an earlier one."""

    mu: float | str
    from_m: Distance = -1e7
    to_m: Distance = 1e7
    right_m: Distance = -1e7
    left_m: Distance = 1e7


class Road(Table, frozen=True):
    mu: float | str = 1.0
    grade: float = 0.0
    lane_width_m: Annotated[float, Meta(ge=0.3, le=100)] = 3.5
    marking_width_m: Annotated[float, Meta(ge=0, le=1)] = 0.12
    sections: list[Section] = field(default_factory=list)
    patches: list[Patch] = field(default_factory=list)


class Start(Table, frozen=True):
    speed_kph: Speed = 0.0
    lateral_m: Distance = 0.0
    heading_deg: Annotated[float, Meta(ge=-180, le=180)] = 0.0
    length_m: Length | None = None  # of the car's outline, back from its front bumper
    width_m: Length | None = None


class Radar(Table, frozen=True):
    range_m: Positive = 200.0
    field_of_view_deg: Annotated[float, Meta(gt=0, le=360)] = 100.0


class Actor(Table, frozen=True):
    kind: Literal["car", "pedestrian", "plate"] = "car"
    gap_m: Distance = 50.0
    lateral_m: Distance = 0.0
    speed_kph: Speed | list[tuple[NonNegative, Speed]] = 0.0
    course_deg: float = 0.0
    length_m: Length | None = None
    width_m: Length | None = None


class Trigger(Table, frozen=True):
    """Fires once, `delay_s` after all that it names holds."""

    name: str = ""
    at_s: NonNegative | None = None
    when: str = ""
    after: str = ""
    delay_s: NonNegative = 0.0


class Meeting(Table, frozen=True):
    """Formulas for what each of two road users has left to go, and for the other's speed."""

    own_m: str
    other_m: str
    other_speed: str = "speed"
    steady_m: NonNegative = 0.0
    steady_s: NonNegative = 0.0


class Event(Trigger, frozen=True):
    set: dict[str, Any] = field(default_factory=dict)
    over_s: Positive | None = None
    rate: Positive | None = None
    over_m: Positive | None = None
    accel: Positive | None = None
    smooth: bool | Literal["cubic"] = False
    sine_hz: Positive | None = None
    for_s: Positive | None = None
    along: str = ""
    from_here: bool = False
    relative_to: str = ""
    follow: bool = False
    meet: Meeting | None = None
    end: tuple[str, ...] = ()
    watch: Literal["", "level", "rising", "falling", "either"] = ""
    held_s: NonNegative = 0.0
    stop: bool = False


class Fault(Trigger, frozen=True, kw_only=True):
    kind: Literal[
        "noise",
        "bias",
        "drift",
        "stuck",
        "delay",
        "drop",
        "silence",
        "bad_crc",
        "frozen_counter",
        "weak_brake",
    ]
    signal: str = ""
    message: str = ""
    wheel: Literal["", "fl", "fr", "rl", "rr"] = ""
    value: float | None = None
    delay_ms: Positive | None = None
    for_s: Positive | None = None
    until: str = ""
    seed: Annotated[int, Meta(ge=0, le=2**32)] = 0


class Scenario(Table, frozen=True):
    road: Road = Road()
    start: Start = Start()
    radar: Radar = Radar()
    driver: dict[str, Any] = field(default_factory=dict)
    traffic: dict[str, Actor] = field(default_factory=dict)
    event: list[Event] = field(default_factory=list)
    fault: list[Fault] = field(default_factory=list)
