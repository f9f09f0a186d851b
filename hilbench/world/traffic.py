"""Other road users: their motion along the road, and their distance from the car."""

import math

from hilbench.native import Record, inner
from hilbench.world.road import section_at, to_world
from hilbench.world.state import PLATE

# A script that changes a value faster than this has put it there; it has not driven it there.
_JUMP_SPEED, _JUMP_ACCEL = 20.0, 50.0


@inner
def _corner_distance(x: float, y: float, cos: float, sin: float, sizes: tuple) -> float:
    """Least squared distance from a rectangle's corners to one at the origin, along the axes."""
    length, width, own_length, own_width = sizes
    least = math.inf
    for corner in range(4):
        along, across = length * (1 - (corner & 2)), width * (1 - 2 * (corner & 1))
        dx = max(abs(x + cos * along - sin * across) - own_length, 0.0)
        dy = max(abs(y + sin * along + cos * across) - own_width, 0.0)
        least = min(least, dx * dx + dy * dy)
    return least


@inner
def outline_distance(x: float, y: float, cos: float, sin: float, sizes: tuple) -> float:
    """Between a rectangle at (x, y), turned by (cos, sin), and one at the origin; 0 if they touch.

    `sizes` holds half the length and width of the first, then of the second.
    """
    length, width, own_length, own_width = sizes
    back_x, back_y = -(cos * x + sin * y), sin * x - cos * y
    c, s = abs(cos), abs(sin)
    if (
        abs(x) <= own_length + c * length + s * width
        and abs(y) <= own_width + s * length + c * width
        and abs(back_x) <= length + c * own_length + s * own_width
        and abs(back_y) <= width + s * own_length + c * own_width
    ):
        return 0.0
    theirs = _corner_distance(x, y, cos, sin, sizes)
    ours = _corner_distance(back_x, back_y, cos, -sin, (own_length, own_width, length, width))
    return math.sqrt(min(theirs, ours))


@inner
def move_traffic(world: Record, spec: Record, dt: float) -> None:
    """Advance every road user by dt (0 at the start), and find gaps and contact."""
    values, scene = world.values, world.scene
    nose = values.station + spec.cg_to_nose
    half_length = 0.5 * (scene.own_length if scene.own_length else spec.length)
    half_width = 0.5 * (scene.own_width if scene.own_width else spec.width)
    centre = spec.cg_to_nose - half_length
    own_vx = world.cos * values.speed - world.sin * values.vy
    own_vy = world.sin * values.speed + world.cos * values.vy
    values.gap = values.closing_speed = values.ttc = values.clearance = math.nan
    for i in range(scene.actor_count):
        actor, body = values.traffic[i], scene.bodies[i]
        cos, sin = math.cos(actor.course), math.sin(actor.course)
        reach = abs(cos) * body.half_length + abs(sin) * body.half_width
        if dt == 0.0:
            body.last_speed, body.last_lateral = actor.speed, actor.lateral
        drift = (actor.lateral - body.last_lateral) / world.dt
        accel = (actor.speed - body.last_speed) / world.dt
        drift = drift if abs(drift) < _JUMP_SPEED else 0.0
        body.accel = accel if abs(accel) < _JUMP_ACCEL else 0.0
        bend = scene.road.sections[section_at(scene.road, actor.station)].curvature
        stretch = max(1.0 - bend * actor.lateral, 0.1)  # an outer lane is longer than the station
        actor.station += cos * actor.speed * dt / stretch
        actor.lateral += sin * actor.speed * dt
        actor.odometer += abs(actor.speed) * dt
        if dt == 0.0 or actor.gap != body.last_gap:  # the script has set the gap
            actor.station = nose + actor.gap + reach
        actor.gap = actor.station - reach - nose
        body.last_speed, body.last_lateral, body.last_gap = actor.speed, actor.lateral, actor.gap

        actor.x, actor.y, heading = to_world(scene.road, actor.station, actor.lateral)
        slant = math.atan(cos * drift / actor.speed) if drift and abs(actor.speed) > 1.0 else 0.0
        actor.yaw = heading + actor.course + slant
        body.cos, body.sin = math.cos(actor.yaw), math.sin(actor.yaw)
        along, across = cos * actor.speed, sin * actor.speed + drift
        road_cos, road_sin = math.cos(heading), math.sin(heading)
        body.vx, body.vy = (
            road_cos * along - road_sin * across,
            road_sin * along + road_cos * across,
        )
        closing = values.speed - along
        actor.ttc = actor.gap / closing if closing > 0.0 and actor.gap >= 0.0 else math.nan

        dx, dy = actor.x - values.x, actor.y - values.y
        actor.clearance = outline_distance(
            world.cos * dx + world.sin * dy - centre,
            world.cos * dy - world.sin * dx,
            body.cos * world.cos + body.sin * world.sin,
            body.sin * world.cos - body.cos * world.sin,
            (body.half_length, body.half_width, half_length, half_width),
        )
        if body.kind == PLATE:
            continue
        if not actor.clearance > values.clearance:
            values.clearance = actor.clearance
        if actor.clearance == 0.0 and not values.contact:
            values.contact = 1.0
            values.impact_speed = math.hypot(own_vx - body.vx, own_vy - body.vy)
        breadth = abs(sin) * body.half_length + abs(cos) * body.half_width + half_width
        in_path = abs(actor.lateral - values.lateral) < breadth and actor.station > values.station
        if in_path and not actor.gap > values.gap:
            values.gap, values.closing_speed, values.ttc = actor.gap, closing, actor.ttc
