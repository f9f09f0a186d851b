"""Pure pursuit: steer the rear axle along the arc that reaches a point ahead."""

import math

from hilbench.native import compiled


@compiled
def pursuit_steer(wheelbase: float, ahead: float, left: float) -> float:
    """The road-wheel angle for a goal in the frame of the rear axle: atan(2 L left / d^2)."""
    return math.atan2(2.0 * wheelbase * left, ahead * ahead + left * left)
