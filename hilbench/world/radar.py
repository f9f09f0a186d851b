"""The radar: an exact list of the objects in range and in view, nearest first."""

import math

from hilbench.native import Record, inner
from hilbench.quantities import RADAR_OBJECTS
from hilbench.world.state import CAR_KIND, PEDESTRIAN


@inner
def _is_hidden(world: Record, target: Record, x: float, y: float) -> bool:
    """Whether a car's outline cuts the line from (x, y) to the target's centre."""
    for i in range(world.scene.actor_count):
        actor, body = world.values.traffic[i], world.scene.bodies[i]
        mid_x, mid_y = 0.5 * (x + target.x) - actor.x, 0.5 * (y + target.y) - actor.y
        half_x, half_y = 0.5 * (target.x - x), 0.5 * (target.y - y)
        along = abs(body.cos * half_x + body.sin * half_y)
        across = abs(body.cos * half_y - body.sin * half_x)
        if (
            body.kind == CAR_KIND
            and abs(body.cos * mid_x + body.sin * mid_y) < body.half_length + along
            and abs(body.cos * mid_y - body.sin * mid_x) < body.half_width + across
            and abs(mid_x * half_y - mid_y * half_x)
            < body.half_length * across + body.half_width * along
        ):
            return True
    return False


@inner
def _describe(world: Record, slot: int, x: float, y: float) -> None:
    values = world.values
    index = int(values.radar_id[slot]) - 1
    actor, body = values.traffic[index], world.scene.bodies[index]
    values.radar_valid[slot], values.radar_kind[slot] = 1.0, body.kind
    values.radar_lateral[slot] = world.cos * (actor.y - y) - world.sin * (actor.x - x)
    values.radar_range_rate[slot] = world.cos * body.vx + world.sin * body.vy - values.speed
    values.radar_lateral_rate[slot] = world.cos * body.vy - world.sin * body.vx - values.vy
    values.radar_accel[slot] = body.accel * (body.cos * world.cos + body.sin * world.sin)


@inner
def scan(world: Record, spec: Record) -> None:
    values, scene = world.values, world.scene
    x, y = values.x + world.cos * spec.cg_to_nose, values.y + world.sin * spec.cg_to_nose
    count = 0
    for i in range(scene.actor_count):
        actor, body = values.traffic[i], scene.bodies[i]
        cos = abs(body.cos * world.cos + body.sin * world.sin)
        sin = abs(body.sin * world.cos - body.cos * world.sin)
        ahead = world.cos * (actor.x - x) + world.sin * (actor.y - y)
        left = world.cos * (actor.y - y) - world.sin * (actor.x - x)
        depth = cos * body.half_length + sin * body.half_width
        aside = max(abs(left) - sin * body.half_length - cos * body.half_width, 0.0)
        near, far = ahead - depth, ahead + depth
        in_view = far >= scene.radar_cos * math.sqrt(far * far + aside * aside)
        in_range = near * near + aside * aside <= scene.radar_range * scene.radar_range
        if not (in_view and in_range) or (
            body.kind == PEDESTRIAN and _is_hidden(world, actor, x, y)
        ):
            continue
        slot = count
        while slot > 0 and abs(near) < abs(values.radar_range[slot - 1]):
            if slot < RADAR_OBJECTS:
                values.radar_range[slot] = values.radar_range[slot - 1]
                values.radar_id[slot] = values.radar_id[slot - 1]
            slot -= 1
        if slot < RADAR_OBJECTS:
            values.radar_range[slot], values.radar_id[slot] = near, i + 1
        count = min(count + 1, RADAR_OBJECTS)
    for slot in range(max(count, int(values.radar_count))):
        if slot < count:
            _describe(world, slot, x, y)
        else:
            values.radar_valid[slot] = values.radar_id[slot] = values.radar_kind[slot] = 0.0
            values.radar_range[slot] = values.radar_lateral[slot] = math.nan
            values.radar_range_rate[slot] = values.radar_lateral_rate[slot] = math.nan
            values.radar_accel[slot] = math.nan
    values.radar_count = count
