"""The records that the world's compiled functions work on."""

import numpy as np

from hilbench.quantities import (
    ACTOR_KINDS,
    CELLS,
    GEARS,
    MAX_ACTORS,
    STEERING_MODES,
    VALUES,
    VALVES,
)
from hilbench.world.road import ROAD

HANDS, ROBOT, HANDS_OFF, LANE = map(STEERING_MODES.index, ("hands", "robot", "off", "lane"))
PARK, REVERSE, DRIVE = map(GEARS.index, ("park", "reverse", "drive"))
HOLD, RELEASE = map(VALVES.index, ("hold", "release"))
CAR_KIND, PEDESTRIAN, PLATE = map(ACTOR_KINDS.index, ("car", "pedestrian", "plate"))

# What a road user has besides its cells in the values.
BODY = np.dtype(
    [
        ("kind", "i8"),
        *[(name, "f8") for name in ("half_length", "half_width", "cos", "sin")],
        *[(name, "f8") for name in ("vx", "vy", "accel")],  # in world axes; along its heading
        *[(name, "f8") for name in ("last_speed", "last_lateral", "last_gap")],
    ],
    align=True,
)

# A scenario as arrays, apart from its script.
SCENE = np.dtype(
    [
        *[(name, "f8") for name in ("start_speed", "start_lateral", "start_heading")],
        *[(name, "f8") for name in ("radar_range", "radar_cos")],
        *[(name, "f8") for name in ("own_length", "own_width")],  # 0: the vehicle's
        ("actor_count", "i8"),
        ("bodies", BODY, (MAX_ACTORS,)),
        ("road", ROAD),
        ("initial", "f8", (CELLS,)),
    ],
    align=True,
)

WORLD = np.dtype(
    [
        ("values", VALUES),
        *[(name, "f8") for name in ("dt", "cos", "sin")],
        *[(name, "f8") for name in ("column_angle", "hold_integral", "last_hold")],
        ("line_pressure", "f8", (4,)),
        ("modulated", "i8", (4,)),  # the valves have held the wheel below its supply
        ("scene", SCENE),
    ],
    align=True,
)
