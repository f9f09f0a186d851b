"""Every named value of the bench, declared once.

Mapping, scenarios, telemetry, recordings and the manual's table all derive from this file. The
values live in one float64 record, `VALUES`, which reads by name (`values.wheel_speed[0]`) or by
position (`cells(values)[BY_NAME["wheel_speed_fl"].cell]`). Units are SI, axes ISO 8855.
NaN means "none": no radar object, no request.
"""

from typing import Literal, NamedTuple

import numpy as np

WHEELS = ("fl", "fr", "rl", "rr")
RADAR_OBJECTS = 8
MAX_ACTORS = 16
VARIABLES = 16
NONE = float("nan")

STEERING_MODES = ("hands", "robot", "off", "lane")
GEARS = ("park", "reverse", "neutral", "drive")
VALVES = ("build", "hold", "release")
ACTOR_KINDS = ("car", "pedestrian", "plate")

Role = Literal["state", "setting", "command", "books", "timing", "traffic"]


class Declaration(NamedTuple):
    name: str
    unit: str
    meaning: str
    each: tuple[str, ...] = ()  # one value per suffix
    neutral: float = 0.0  # a setting's start value; a command's value when nothing asks
    choices: tuple[str, ...] = ()  # names for 0, 1, 2...
    bounds: tuple[float, float] = (-1e9, 1e9)  # what a setting may be set to


class Quantity(NamedTuple):
    name: str
    cell: int
    role: Role
    declared: Declaration

    @property
    def unit(self) -> str:
        return self.declared.unit


_ = Declaration
_RADAR = tuple(map(str, range(RADAR_OBJECTS)))
_SPARE = ("0", "1", "2", "3")
_SHARE = (0.0, 1.0)
_SPEED = (-150.0, 150.0)

STATE = (
    _("time", "s", "Simulated time since the start"),
    _("scene_time", "s", "Simulated time since the scenario was loaded"),
    _("x", "m", "Centre of gravity, along the start of the road"),
    _("y", "m", "Centre of gravity, to the left of that"),
    _("yaw", "rad", "Heading, positive left"),
    _("speed", "m/s", "Forward speed, negative in reverse"),
    _("vy", "m/s", "Sideways speed"),
    _("yaw_rate", "rad/s", "Yaw rate, positive left"),
    _("ax", "m/s^2", "Forward acceleration as an IMU reads it, with gravity on a grade"),
    _("ay", "m/s^2", "Leftward acceleration as an IMU reads it"),
    _("accel", "m/s^2", "Forward acceleration without gravity"),
    _("sideslip", "rad", "Angle from the heading to the direction of travel"),
    _("odometer", "m", "Distance driven"),
    _("reversing", "1", "1 while moving backwards"),
    _("standstill", "1", "1 while slower than 0.05 m/s"),
    _("steer_angle", "rad", "Road-wheel angle"),
    _("steer_wheel_angle", "rad", "Hand-wheel angle"),
    _("steer_wheel_rate", "rad/s", "Hand-wheel rate"),
    _("driver_torque", "Nm", "Torque of the driver's hands on the wheel"),
    _("wheel_speed", "m/s", "Wheel spin times radius, signed", WHEELS),
    _("tire_use", "1", "Slip over the slip at peak grip", WHEELS),
    _("wheel_mu", "1", "Road friction under the wheel", WHEELS),
    _("wheel_pressure", "Pa", "Brake pressure at the wheel", WHEELS),
    _("master_pressure", "Pa", "Pressure from the driver's pedal"),
    _("brake_switch", "1", "1 while the driver brakes"),
    _("throttle", "1", "Accelerator position, scripted or from the speed hold"),
    _("drive_torque", "Nm", "Drive torque, summed over the wheels"),
    _("wheels_lifted", "1", "Wheels off the road; two are outside the model's range"),
    _("station", "m", "Distance along the road"),
    _("preview_station", "m", "Station that the lane-following driver looks at"),
    _("lateral", "m", "Offset to the left of the start lane's centre"),
    _("lane_offset", "m", "Camera: offset to the left of the current lane's centre"),
    _("lane_heading", "rad", "Camera: heading relative to the lane"),
    _("lane_curvature", "1/m", "Camera: curvature of the lane, positive left"),
    _("lane_width", "m", "Camera: width of the lane"),
    _("line_margin", "m", "Outermost tyre edge to the start lane's marking; negative across it"),
    _("gap", "m", "Bumper gap to the nearest road user in the car's path"),
    _("closing_speed", "m/s", "How fast that gap shrinks"),
    _("ttc", "s", "That gap over its closing speed"),
    _("clearance", "m", "Least distance between the car's outline and any other"),
    _("contact", "1", "1 once the car has touched another road user"),
    _("impact_speed", "m/s", "Relative speed at the first contact"),
    _("radar_count", "1", "Objects that the radar sees"),
    _("radar_valid", "1", "1 if this object exists; objects are listed nearest first", _RADAR),
    _("radar_id", "1", "Number that stays with a road user, from 1", _RADAR),
    _("radar_kind", "1", "What the object is", _RADAR, choices=ACTOR_KINDS),
    _("radar_range", "m", "Front bumper to the object's near end, along the heading", _RADAR),
    _("radar_lateral", "m", "The object's centre, to the left of the heading", _RADAR),
    _("radar_range_rate", "m/s", "Relative forward speed, negative when closing", _RADAR),
    _("radar_lateral_rate", "m/s", "Relative leftward speed", _RADAR),
    _("radar_accel", "m/s^2", "The object's own forward acceleration", _RADAR),
)

SETTINGS = (
    _("steering", "1", "Who steers: see the manual's driver section", choices=STEERING_MODES),
    _("steer", "rad", "Hand-wheel angle that the driver or robot wants", bounds=(-30.0, 30.0)),
    _("lane_target", "m", "Offset from the start lane's centre that `lane` steering follows"),
    _("preview", "s", "How far ahead `lane` steering looks", neutral=0.8, bounds=(0.1, 5.0)),
    _("accelerator", "1", "Accelerator pedal", bounds=_SHARE),
    _("brake_pedal", "1", "Brake pedal, as a share of full pressure", bounds=_SHARE),
    _("speed_hold", "m/s", "Speed that the driver holds with the pedals", (), NONE, (), _SPEED),
    _("ignition", "1", "Ignition; off means no drive torque", neutral=1.0, bounds=_SHARE),
    _("gear", "1", "Gear selector", neutral=3.0, choices=GEARS),
    _("acc_on", "1", "ACC switch", bounds=_SHARE),
    _("acc_set", "1", "ACC set button", bounds=_SHARE),
    _("acc_resume", "1", "ACC resume button", bounds=_SHARE),
    _("acc_cancel", "1", "ACC cancel button", bounds=_SHARE),
    _("acc_set_speed", "m/s", "ACC set speed", bounds=(0.0, 150.0)),
    _("acc_time_gap", "s", "ACC time gap", neutral=1.8, bounds=(0.0, 10.0)),
    _("lka_on", "1", "Lane-keeping switch", bounds=_SHARE),
    _("mu", "1", "Road friction, as a share of the tyre's dry grip", (), 1.0, (), (0.01, 2.0)),
    _("grade", "1", "Rise over run, uphill along x", bounds=(-1.0, 1.0)),
    _("brake_health", "1", "Share of its torque that a brake delivers", WHEELS, 1.0, (), _SHARE),
    _("user", "1", "Free for a scenario to set and a mapping to send", _SPARE),
    _("variable", "1", "Free for a scenario to set and test", tuple(map(str, range(VARIABLES)))),
)

COMMANDS = (
    _("accel_request", "m/s^2", "Acceleration to reach with engine and brakes", neutral=NONE),
    _("aeb_accel_request", "m/s^2", "The same from AEB, if negative; the lower wins", (), NONE),
    _("brake_force_request", "N", "Braking force at the road, of either sign", neutral=NONE),
    _("torque_reduction", "1", "Share of the drive torque to take away"),
    _("steer_torque", "Nm", "Torque added at the hand wheel, positive left"),
    _("steer_angle_request", "rad", "Hand-wheel angle to steer to", neutral=NONE),
    _("brake_pressure", "Pa", "Wheel pressure, in place of the pedal's", WHEELS, NONE),
    _("brake_add", "Pa", "Wheel pressure added to the pedal's", WHEELS),
    _("brake_valve", "1", "Hydraulic valve state", WHEELS, choices=VALVES),
    _("aeb_warning", "1", "Flag: collision warning"),
    _("lka_warning", "1", "Flag: lane departure warning"),
    *(
        _(f"{f}_active", "1", f"Flag: {f.upper()} acts")
        for f in ("esc", "abs", "acc", "aeb", "lka")
    ),
    *(
        _(f"{f}_fault", "1", f"Flag: {f.upper()} failed")
        for f in ("esc", "abs", "acc", "aeb", "lka")
    ),
    _("ecu_ready", "1", "Flag: the ECU is ready to act"),
    _("ecu_fault", "1", "Flag: the ECU reports a fault"),
    _("ecu_value", "1", "Free for a mapping to receive and a scenario to read", _SPARE),
)

BOOKS = (
    _("kinetic", "J", "Change of kinetic energy, body and wheels"),
    _("stored", "J", "Change of the energy in the tyres' springs"),
    _("drive", "J", "Work of the drive torque"),
    _("brake", "J", "Heat in the brakes"),
    _("dissipated", "J", "Tyre slip, rolling resistance and drag"),
    _("floor", "J", "Work of a speed floor; the plant has none"),
    _("grade", "J", "Work of gravity"),
    _("limiter", "J", "Energy of states flushed to zero"),
    _("residual", "J", "What the other lines leave unexplained"),
    _("flow", "J", "Summed magnitudes of drive to limiter"),
)

TIMING = (
    _("tick", "1", "Number of this tick"),
    _("lateness", "s", "How long after its deadline the tick began"),
    _("work", "s", "How long the tick's work took"),
    _("response", "s", "Sensor frame out to the command that echoes it, if one came in this tick"),
    _("missed", "1", "Ticks so far that were not done before the next was due"),
    _("degraded", "1", "Ticks so far that fell in a stall or lost a frame"),
    _("ecu_lost", "1", "Ticks so far with a link down, or every cyclic command timed out"),
    _("digest", "1", "The low 52 bits of the digest of the state trace so far"),
)

ACTOR = (
    _("x", "m", "Centre of the outline"),
    _("y", "m", "Centre of the outline"),
    _("yaw", "rad", "Heading"),
    _("station", "m", "Centre, along the road"),
    _("lateral", "m", "Centre, to the left of the start lane's centre"),
    _("speed", "m/s", "Speed along its course", bounds=_SPEED),
    _("course", "rad", "Direction of travel relative to the road; 90 deg crosses to the left"),
    _("gap", "m", "The car's front bumper to its near end, along the road"),
    _("ttc", "s", "That gap over its closing speed"),
    _("clearance", "m", "Distance between its outline and the car's"),
    _("odometer", "m", "Distance covered at its speed"),
)

_GROUPS: dict[Role, tuple[Declaration, ...]] = {
    "state": STATE,
    "setting": SETTINGS,
    "command": COMMANDS,
    "timing": TIMING,
}


def _fields(declarations: tuple[Declaration, ...]) -> list[tuple]:
    return [(d.name, "f8", (len(d.each),)) if d.each else (d.name, "f8") for d in declarations]


def _list() -> tuple[Quantity, ...]:
    named: list[tuple[str, Role, Declaration]] = []
    for role, group in _GROUPS.items():
        for d in group:
            named += [(name, role, d) for name in [f"{d.name}_{s}" for s in d.each] or [d.name]]
    named += [(f"books.{d.name}", "books", d) for d in BOOKS]
    named += [(f"traffic.{i}.{d.name}", "traffic", d) for i in range(MAX_ACTORS) for d in ACTOR]
    return tuple(Quantity(name, cell, role, d) for cell, (name, role, d) in enumerate(named))


QUANTITIES = _list()
BY_NAME = {quantity.name: quantity for quantity in QUANTITIES}
CELLS = len(QUANTITIES)
TRAFFIC_CELL = BY_NAME["traffic.0.x"].cell
LEDGER = np.dtype(_fields(BOOKS), align=True)
VALUES = np.dtype(
    [
        *(field for group in _GROUPS.values() for field in _fields(group)),
        ("books", LEDGER),
        ("traffic", np.dtype(_fields(ACTOR), align=True), (MAX_ACTORS,)),
    ],
    align=True,
)
NEUTRAL = np.array([quantity.declared.neutral for quantity in QUANTITIES])
