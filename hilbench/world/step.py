"""The world's two halves of a tick, before and after the plant, and its start."""

import math

from hilbench.native import Record, cells, inner
from hilbench.quantities import CELLS, QUANTITIES, RADAR_OBJECTS, TRAFFIC_CELL
from hilbench.world.actuators import actuate
from hilbench.world.driver import steer, work_pedals
from hilbench.world.radar import scan
from hilbench.world.road import lay
from hilbench.world.sensors import sense_motion, sense_road
from hilbench.world.traffic import move_traffic

_SETTINGS = [quantity.cell for quantity in QUANTITIES if quantity.role == "setting"]
_FIRST_SETTING, _LAST_SETTING = _SETTINGS[0], _SETTINGS[-1]


@inner
def act(world: Record, car: Record) -> None:
    work_pedals(world, car.spec)
    steer(world, car)
    actuate(world, car)


@inner
def sense(world: Record, car: Record, dt: float) -> None:
    """With dt = 0 this only reads the state, and puts the traffic at its start gaps."""
    sense_motion(world, car, dt)
    sense_road(world, car.spec)
    move_traffic(world, car.spec, dt)
    scan(world, car.spec)


@inner
def begin_scene(world: Record, x: float, y: float, yaw: float) -> None:
    """Take the scene's start values, and lay its road so that this pose is its start pose."""
    values, scene = world.values, world.scene
    flat = cells(values)
    for cell in range(CELLS):
        if _FIRST_SETTING <= cell <= _LAST_SETTING or cell >= TRAFFIC_CELL:
            flat[cell] = scene.initial[cell]
    values.station = values.preview_station = values.contact = values.impact_speed = 0.0
    values.radar_count = RADAR_OBJECTS  # so that the next scan clears every slot
    world.last_hold = values.speed_hold
    heading, offset = yaw - scene.start_heading, scene.start_lateral
    lay(scene.road, x + offset * math.sin(heading), y - offset * math.cos(heading), heading)
