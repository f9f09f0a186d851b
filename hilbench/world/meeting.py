"""The speed that takes a road user to a place just as another reaches its own."""

from hilbench.native import inner


@inner
def meeting_speed(speed: float, left_m: float, left_s: float, final: float, dt: float) -> float:
    """The speed `dt` later, to cover `left_m` in `left_s` and end at `final`, unless that is NaN.

    a = (6 s / t - 4 v - 2 v_final) / t has the least integral of a^2. With any final speed,
    a = 2 (s - v t) / t^2 is constant.
    """
    if not final >= 0.0:
        accel = 2.0 * (left_m / left_s - speed) / max(left_s, 0.1)
    elif speed <= 0.0 and 2.0 * left_m < final * left_s:
        return 0.0  # it waits until one even acceleration will do
    else:
        accel = (6.0 * left_m / left_s - 4.0 * speed - 2.0 * final) / max(left_s, 4.0 * dt)
    if 3.0 * left_m < speed * left_s:  # far too early: it stops halfway there, and waits
        accel = min(accel, -speed * speed / max(left_m, 1e-3))
    return max(speed + accel * dt, 0.0)
