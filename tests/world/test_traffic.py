import math

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from hilbench.world.traffic import outline_distance

CRUISE = "start.speed_kph = 72\ndriver.speed_hold_kph = 72\n"


def test_contact_is_an_event_with_the_relative_speed(drive):
    trace = drive(CRUISE + "traffic.lead = { gap_m = 30, speed_kph = 36 }", 4)
    (contact,) = [event for event in drive.bench.events if event.kind == "contact"]
    assert contact.time_s == pytest.approx(3, abs=0.01)
    assert "36.0 km/h" in contact.text
    assert trace["ttc"][999] == pytest.approx(2, abs=0.01)
    assert drive.bench.summary().impact_speed_mps == pytest.approx(10, abs=0.02)


@pytest.mark.parametrize(
    ("actor", "touches"), [("lateral_m = 1.74", 1), ("lateral_m = 1.76", 0), ("kind = 'plate'", 0)]
)
def test_only_overlapping_outlines_touch(drive, actor, touches):
    assert drive(CRUISE + f"[traffic.other]\ngap_m = 10\n{actor}", 2)["contact"][-1] == touches


def test_the_radar_lists_what_is_in_range_and_view_nearest_first(drive):
    trace = drive(
        """
        start.speed_kph = 36
        radar = { range_m = 100, field_of_view_deg = 40 }
        [traffic]
        far = { gap_m = 101 }
        second = { gap_m = 60, lateral_m = -3, speed_kph = [[0, 72], [10, 0]] }
        beside = { gap_m = 2, lateral_m = 6 }
        first = { gap_m = 20 }
        behind = { gap_m = -30 }
        """,
        0.002,
    )
    assert trace["radar_count"][-1] == 2
    assert [trace[f"radar_id_{i}"][-1] for i in range(3)] == [4, 2, 0]
    seen = [trace[f"radar_{name}_1"][-1] for name in ("range", "lateral", "range_rate", "accel")]
    assert seen == pytest.approx([60.02, -3, 10, -2], abs=0.01)
    assert math.isnan(trace["radar_range_2"][-1])


def test_with_more_objects_than_slots_the_nearest_stay(drive):
    gaps = np.random.default_rng(1).permutation(16) * 10 + 10
    trace = drive("".join(f"traffic.c{i}.gap_m = {gap}\n" for i, gap in enumerate(gaps)), 0.001)
    assert [trace[f"radar_range_{i}"][0] for i in range(8)] == pytest.approx(range(10, 90, 10))


def test_a_parked_car_hides_a_pedestrian_until_they_step_out(drive):
    trace = drive(
        """
        traffic.parked = { gap_m = 20, lateral_m = -3 }
        [traffic.child]
        kind = "pedestrian"
        gap_m = 25
        lateral_m = -3
        course_deg = 90
        speed_kph = 3.6
        """,
        2,
    )
    appears = trace["child.lateral"][trace["radar_count"] == 2][0]
    assert appears == pytest.approx(-2.15 * 25.25 / 24, abs=0.002)  # past the far left corner


def test_an_event_can_change_lanes_and_set_a_gap(drive):
    trace = drive(
        CRUISE
        + """
        traffic.other = { gap_m = 80, lateral_m = 3.5, speed_kph = 72 }
        [[event]]
        at_s = 1
        set.other.gap_m = 25
        [[event]]
        at_s = 2
        set.other.lateral_m = 0
        over_s = 2
        """,
        5,
    )
    assert math.isnan(trace["gap"][1500])
    assert trace["radar_lateral_rate_0"][3000] == pytest.approx(-1.75)
    assert trace["gap"][-1] == pytest.approx(25, abs=0.05)


@numba.njit
def distance(x, y, cos, sin, sizes):
    return outline_distance(x, y, cos, sin, sizes)


@given(st.tuples(*[st.floats(-8, 8)] * 3), st.tuples(*[st.floats(0.2, 3)] * 4))
def test_outline_distance_is_the_least_between_any_two_points(pose, sizes):
    x, y, angle = pose
    cos, sin = math.cos(angle), math.sin(angle)
    spans = np.array([[cos, -sin, -1, 0], [sin, cos, 0, -1]])
    nearest = lsq_linear(spans, [-x, -y], (-np.array(sizes), np.array(sizes)), method="bvls")
    assert distance(x, y, cos, sin, sizes) == pytest.approx(math.sqrt(2 * nearest.cost), abs=1e-4)
