import math

import numpy as np
import pytest

from hilbench import InputError, Plant
from hilbench.plant.follower import PurePursuit
from hilbench.plant.pursuit import pursuit_steer
from hilbench.plant.vehicle import MODELS


def test_a_goal_on_a_circle_gives_that_circles_steering():
    for radius in (20.0, -8.0):
        ahead, left = abs(radius) * math.sin(0.7), radius * (1 - math.cos(0.7))
        assert pursuit_steer(2.7, ahead, left) == pytest.approx(math.atan(2.7 / radius))
    assert pursuit_steer(2.7, 0.0, 0.0) == 0


@pytest.mark.parametrize("model", MODELS)
def test_three_vehicles_reach_goals_120_m_away_and_stop_there(model):
    plant = Plant(["humvee", "roboracer", "sedan"], model=model, speed=5.0)
    goals = np.array([(120 * math.cos(a), 120 * math.sin(a)) for a in (0.5, -1.5, math.pi)])
    assert PurePursuit(plant, goals, speed=12.0).drive(timeout_s=40, dt=0.05)
    plant.step(2.0)
    now = plant.states()
    assert np.hypot(now.rear_x - goals[:, 0], now.rear_y - goals[:, 1]).max() < 0.5
    assert abs(now.vx).max() < 0.01


def test_a_goal_inside_the_turning_circle_is_reached():
    assert PurePursuit(Plant(), [(0.0, 3.0)], speed=5.0).drive(timeout_s=30, dt=0.05)


@pytest.mark.parametrize("mu", [1.0, 0.3])
def test_a_closed_path_that_crosses_itself_is_followed_all_the_way(mu):
    angle = np.linspace(0, 2 * math.pi, 400)
    circle = 30 * np.column_stack([np.sin(angle), 1 - np.cos(angle)])
    path = np.vstack([circle, circle * [1, -1]])
    plant, misses, sides = Plant(), [], []
    plant.command(mu=mu)
    driver = PurePursuit(plant, [path], speed=25.0)
    while not driver.drive(timeout_s=0.5, dt=0.05):
        state = plant.state()
        misses.append(np.hypot(*(path - [state.rear_x, state.rear_y]).T).min())
        sides.append(state.y)
        assert plant.time < 120
    assert max(misses) < 1.0
    assert max(sides) > 59 and min(sides) < -59


def test_running_out_of_time_is_reported():
    driver = PurePursuit(Plant(), [(500, 0)], speed=5.0)
    assert not driver.drive(timeout_s=1) and driver.arrived == [False]


@pytest.mark.parametrize("routes", [[], [(1, 2, 3)], [(math.nan, 0)], [[]]])
def test_bad_routes_are_refused(routes):
    with pytest.raises(InputError, match="route"):
        PurePursuit(Plant(), routes, speed=5.0)
