import json
import math

import numpy as np
import pytest

from hilbench import InputError
from hilbench.campaign.openscenario.procedure import load_xosc
from hilbench.procedures.plan import Plan, load_test_config
from tests.campaign import xosc as x
from tests.campaign.xosc import after, event, lane, scenario, speed, tags, trigger

NCAP = "procedures/osc-ncap/OpenSCENARIO/NCAP/AEB_C2C_2023/Variations/NCAP_AEB_C2C_{}_2023.xosc"


def cases_of(path, *overrides):
    return Plan(load_test_config(None, overrides), [load_xosc(path)]).series[0].cases


@pytest.fixture
def play(drive, tmp_path):
    """The trace of a file's one run, with no ECU."""

    def run(source, seconds=8):
        path = x.save(tmp_path, source) if isinstance(source, str) else source
        drive.bench.restart(cases_of(path)[0].scenario)
        trace = drive.bench.trace()
        drive.bench.run(seconds)
        return trace

    return run


def at(trace, name, seconds):
    return np.interp(seconds, trace["scene_time"], trace[name])


def first(trace, holds):
    assert holds.any()
    return trace["scene_time"][holds.argmax()]


def test_the_published_files_have_their_run_counts(shared):
    counts = {"CCRs_Variation": 45, "CCRs_FCW_Variation": 30, "CCRm_Variation": 55}
    counts |= {"CCRb_Variation": 4, "CCRs_50kph": 1, "CCRm_50kph": 1, "CCRb_40m_2ms2": 1}
    assert {name: len(cases_of(shared / NCAP.format(name))) for name in counts} == counts


def test_the_published_overlaps_give_their_offsets(shared):
    cases = cases_of(shared / NCAP.format("CCRs_Variation"))
    offsets = {round(case.scenario["traffic"]["GVT"]["lateral_m"], 3) + 0.0 for case in cases}
    assert offsets == {-0.856, -0.402, 0.0, 0.402, 0.856}


def test_ccrs_starts_with_its_stated_gap_and_speeds(shared, play):
    run = play(shared / NCAP.format("CCRs_50kph"))
    assert run["speed"][0] == pytest.approx(13.889, abs=2e-3) and not run["GVT.speed"].any()
    assert run["clearance"][0] + 13.889 * run["scene_time"][0] == pytest.approx(65.233, abs=2e-3)
    assert run["impact_speed_kph"][-1] == pytest.approx(50, abs=0.2)  # the driver never brakes


def test_ccrb_takes_its_gap_and_brakes_after_three_seconds(shared, play):
    run = play(shared / NCAP.format("CCRb_40m_2ms2"))
    assert at(run, "clearance", 0.01) == pytest.approx(40, abs=2e-3)
    assert at(run, "GVT.speed", [0, 2.99, 5]) == pytest.approx([13.889, 13.889, 9.889], abs=0.02)


def test_contact_fails_and_reports_the_impact_speed(cli, tmp_path):
    path = x.save(tmp_path, scenario(place=lane(90), other_speed=0))
    arguments = "test", path, "--json", "--no-recordings"
    (saved,) = json.loads(cli(*arguments).stdout)["results"]
    assert saved["measurements"]["contact"] == 0 < saved["measurements"]["least_clearance_m"]
    blind = cli(*arguments, "--set", "radar.range_m=1", code=1)
    (hit,) = json.loads(blind.stdout)["results"]
    assert hit["measurements"]["impact_speed_kph"] == pytest.approx(36, abs=0.3)


def test_a_file_without_an_end_cannot_pass_while_the_car_closes_in(cli, tmp_path):
    path = x.save(tmp_path, scenario(other_speed=0, stop=None))
    done = cli("test", path, "--no-recordings", "--set", "procedure.base.duration_s=2", code=3)
    assert "still closing in" in done.stderr


@pytest.mark.parametrize(
    ("shape", "dimension", "value", "seconds", "quarter"),
    [
        ("linear", "rate", 2, 2, 0.25),
        ("linear", "distance", 36, 3, 0.25),
        ("cubic", "time", 4, 4, 0.15625),
        ("sinusoidal", "time", 4, 4, 0.5 - math.sqrt(2) / 4),
    ],
)
def test_a_speed_action_has_its_shape(play, shape, dimension, value, seconds, quarter):
    run = play(scenario(event(speed(14, shape, dimension, value), trigger(after(1)))))
    times = [1, 1 + seconds / 4, 1.01 + seconds]
    assert at(run, "Other.speed", times) == pytest.approx([10, 10 + 4 * quarter, 14], abs=0.02)


@pytest.mark.parametrize(
    ("target", "lateral"),
    [
        ('AbsoluteTargetLane value="1"', 3.25),
        ('RelativeTargetLane entityRef="Ego" value="0"', 0),
        ('RelativeTargetLane entityRef="Other" value="1"', 0),
    ],
)
def test_a_lane_change_ends_in_its_lane(play, target, lateral):
    how = x.dynamics("LaneChangeActionDynamics", "sinusoidal", "time", 2)
    change = tags("LateralAction/LaneChangeAction", how + tags(f"LaneChangeTarget/{target}"))
    run = play(scenario(event(change, trigger(after(1))), lane(150, -2)))
    expected = [-3.75, (lateral - 3.75) / 2, lateral]
    assert at(run, "Other.lateral", [1, 2, 4]) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("condition", "seconds"),
    [
        ('RelativeDistanceCondition entityRef="Other" value="76" freespace="true"', 2),
        ('RelativeDistanceCondition entityRef="Other" value="76" freespace="false"', 2.4),
        ('TimeHeadwayCondition entityRef="Other" value="6" freespace="true"', 3.6),
        ('TimeToCollisionCondition value="5" freespace="true"', 4.6),
    ],
)
def test_a_trigger_fires_when_its_closed_form_says(play, condition, seconds):
    inner = tags('TimeToCollisionConditionTarget/EntityRef entityRef="Other"')
    head = f'{condition} relativeDistanceType="longitudinal" rule="lessThan"'
    test = x.by_ego(tags(head, inner if "Collision" in condition else ""))
    run = play(scenario(event(speed(1), trigger(test, 0.5, "rising")), other_speed=0))
    assert first(run, run["Other.speed"] > 0) == pytest.approx(seconds + 0.5, abs=0.02)


def test_an_event_can_wait_for_the_end_of_another(play):
    state = 'storyboardElementType="event" storyboardElementRef="e" state="endTransition"'
    ended = trigger(tags(f"ByValueCondition/StoryboardElementStateCondition {state}"), 1)
    run = play(scenario(event(speed(14, "linear", "time", 2)) + event(speed(20), ended, "next")))
    assert first(run, run["Other.speed"] > 15) == pytest.approx(3, abs=0.01)


def test_a_continuous_distance_action_keeps_its_time_gap(play):
    keep = 'entityRef="Ego" timeGap="2" freespace="true" continuous="true"'
    keep += ' displacement="leadingReferencedEntity"'
    run = play(scenario(event(tags(f"LongitudinalAction/LongitudinalDistanceAction {keep}"))))
    assert at(run, "clearance", [1, 7]) == pytest.approx([20, 20], abs=0.05)


def trajectory(clock):
    corners = [(0, lane(120, -2)), (2, lane(120, -2, 4)), (5, lane(123, -2, 4))]
    vertices = "".join(tags(f'Vertex time="{time}"', place) for time, place in corners)
    path = tags('TrajectoryRef/Trajectory name="t" closed="false"/Shape/Polyline', vertices)
    mode = '<TrajectoryFollowingMode followingMode="position"/>'
    return tags(
        "RoutingAction/FollowTrajectoryAction", path + tags(f"TimeReference/{clock}") + mode
    )


@pytest.mark.parametrize(
    ("clock", "times"),
    [
        ("None", [2, 4, 6]),
        ('Timing domainAbsoluteRelative="relative" scale="1" offset="0"', [1, 2, 4]),
    ],
)
def test_a_pedestrian_follows_a_trajectory(play, clock, times):
    walk = event(trajectory(clock))
    run = play(scenario(walk, lane(120, -2, turn=1.5708), 1, 5, "Pedestrian"))
    assert at(run, "Other.lateral", times) == pytest.approx([-1.75, 0.25, 0.25], abs=0.02)
    ahead = at(run, "Other.station", times) - run["Other.station"][0]
    assert ahead == pytest.approx([0, 0, 2], abs=0.02)


@pytest.mark.parametrize("ego_speed", [8, 12])
def test_a_synchronised_pedestrian_arrives_with_the_car(play, ego_speed):
    steady = '<TargetDistanceSteadyState distance="2"/>'
    inner = tags("TargetPositionMaster", lane(110)[10:-11]) + tags(
        "TargetPosition", lane(130)[10:-11]
    )
    inner += tags('FinalSpeed/AbsoluteSpeed value="1.5"', steady)
    meet = event(tags('SynchronizeAction masterEntityRef="Ego"', inner))
    run = play(scenario(meet, lane(130, -2, turn=1.5708), 0, ego_speed, "Pedestrian"))
    assert at(run, "Other.lateral", 60 / ego_speed) == pytest.approx(0, abs=0.05)
    assert at(run, "Other.speed", 60 / ego_speed - 0.5) == pytest.approx(1.5)


def ranged(name, low, high, step):
    limits = f'<Range lowerLimit="{low}" upperLimit="{high}"/>'
    head = f'DeterministicSingleParameterDistribution parameterName="{name}"'
    return tags(f'{head}/DistributionRange stepWidth="{step}"', limits)


def varied(tmp_path, distributions, *overrides):
    head = x.parameters(a=1, b=1, c=1, total="${$a + $b * $c}")
    x.save(tmp_path, scenario(other_speed="$total", head=head))
    cases = cases_of(x.save(tmp_path, x.variation(distributions), "v.xosc"), *overrides)
    return [round(case.scenario["traffic"]["Other"]["speed_kph"] / 3.6, 9) for case in cases]


def test_distributions_multiply_and_reach_derived_parameters(tmp_path):
    def values(b, c):
        given = f'<ParameterAssignment parameterRef="b" value="{b}"/>'
        return tags(
            "ParameterValueSet", given + given.replace(f'"b" value="{b}', f'"c" value="{c}')
        )

    both = "DeterministicMultiParameterDistribution/ValueSetDistribution"
    grid = tags(
        "Deterministic", ranged("a", 0.1, 0.3, 0.1) + tags(both, values(2, 3) + values(4, 5))
    )
    assert varied(tmp_path, grid) == [6.1, 20.1, 6.2, 20.2, 6.3, 20.3]
    assert varied(tmp_path, grid, "procedure.v.a=1") == [7, 21]


def test_a_stochastic_variation_repeats_and_keeps_to_its_range(tmp_path):
    path = (
        'Stochastic numberOfTestRuns="20" randomSeed="4"/StochasticDistribution parameterName="a"'
    )
    normal = 'NormalDistribution expectedValue="5" variance="4"/Range lowerLimit="4" upperLimit="7"'
    drawn = varied(tmp_path, tags(f"{path}/{normal}"))
    assert drawn == varied(tmp_path, tags(f"{path}/{normal}"))
    assert len(set(drawn)) == 20 and 5 <= min(drawn) < max(drawn) <= 8


@pytest.mark.parametrize("steps", [("1e-300",), (0.01, 0.01, 0.01)])
def test_too_many_runs_are_refused_before_they_are_made(tmp_path, steps):
    grid = "".join(ranged(name, 0, 1, step) for name, step in zip("abc", steps, strict=False))
    with pytest.raises(InputError, match="over the limit of 10,000"):
        varied(tmp_path, tags("Deterministic", grid))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            '<Maneuver name="m">',
            '<Maneuver name="m">' + event(tags("RoutingAction/AssignRouteAction"), name="r"),
            "line 6: AssignRouteAction: not supported",
        ),
        (
            '<AbsoluteTargetSpeed value="3"',
            '<AbsoluteTargetSpeed wobble="1" value="3"',
            "line 6: .* wobble is not supported",
        ),
        ("<Entities>", "<Entities><Gremlin/>", "line 4: Gremlin: not supported"),
        ('maximumExecutionCount="1"', 'maximumExecutionCount="2"', "maximumExecutionCount"),
        ('value="3"', 'value="3,5"', "line 6: .*'3,5' is not a number"),
        ('value="3"', 'value="$sped"', "no parameter sped"),
        ('value="3"', "value=\"${__import__('os')}\"", "__import__ is unknown"),
        ('laneId="-1" s="150"', 'laneId="-7" s="150"', "no lane -7"),
        ("road.xodr", "gone.xodr", "gone.xodr: No such file"),
        (
            "<OpenSCENARIO>",
            '<!DOCTYPE a [<!ENTITY b SYSTEM "road.xodr">]><OpenSCENARIO>',
            "DOCTYPE",
        ),
        ("<Entities>", "<Entities>" + "<a>" * 99, "nested deeper"),
        ("</Storyboard>", "", "not valid XML"),
    ],
    ids=lambda text: text[-24:],
)
def test_what_cannot_be_played_is_refused_by_name_and_line(tmp_path, old, new, message):
    text = scenario(event(speed(3)))
    assert old in text
    with pytest.raises(InputError, match=message):
        cases_of(x.save(tmp_path, text.replace(old, new)))


def test_a_bent_road_is_refused(tmp_path):
    path = x.save(tmp_path, scenario())
    (tmp_path / "road.xodr").write_text(x.ROAD.replace("<line/>", '<arc curvature="0.01"/>'))
    with pytest.raises(InputError, match=r"road\.xodr, line 2: arc: only straight"):
        cases_of(path)


@pytest.mark.parametrize(("minor", "course"), [(2, 1 - 0.5), (3, 1)])
def test_an_orientation_without_a_type_is_relative_from_version_1_3(tmp_path, minor, course):
    text = scenario(place=lane(150, turn=1)).replace('type="relative" h="1"', 'h="1"')
    (case,) = cases_of(x.save(tmp_path, text.replace('revMinor="2"', f'revMinor="{minor}"')))
    assert case.scenario["traffic"]["Other"]["course_deg"] == pytest.approx(math.degrees(course))


def test_a_text_parameter_is_ordered_as_the_number_that_it_holds(play):
    head = x.parameters(n=10).replace("double", "string")
    test = tags('ByValueCondition/ParameterCondition parameterRef="n" rule="greaterThan" value="9"')
    assert play(scenario(event(speed(14), trigger(test)), head=head), 1)["Other.speed"][-1] == 14
    with pytest.raises(InputError, match=r"line 6: .*'ten' is not a number"):
        play(scenario(event(speed(14), trigger(test)), head=head.replace("10", "ten")))


@pytest.mark.parametrize(("other_speed", "final"), [(0, 1), (20, 20)])
def test_time_to_collision_is_the_same_from_the_one_ahead(play, other_speed, final):
    head = 'TimeToCollisionCondition value="5" freespace="true" rule="lessThan"'
    test = x.by_ego(tags(f'{head}/TimeToCollisionConditionTarget/EntityRef entityRef="TARGET"'))
    test = test.replace("Ego", "Other").replace("TARGET", "Ego")
    run = play(scenario(event(speed(1), trigger(test)), other_speed=other_speed))
    assert at(run, "Other.speed", [4.58, 4.62]) == pytest.approx([other_speed, final])


@pytest.mark.parametrize("edge", ["none", "rising"])
def test_a_time_between_two_ticks_is_met(play, edge):
    start = trigger(after(1.0005).replace("greaterThan", "equalTo"), edge=edge)
    run = play(scenario(event(speed(14), start)), 2)
    assert first(run, run["Other.speed"] > 10) == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize(
    "condition",
    [
        'RelativeDistanceCondition entityRef="Other" freespace="true"',
        'TimeHeadwayCondition entityRef="Other" freespace="true"',
        "SpeedCondition",
    ],
)
def test_an_equality_that_no_tick_would_meet_is_refused(tmp_path, condition):
    start = trigger(x.by_ego(tags(f'{condition} value="5" rule="equalTo"')))
    with pytest.raises(InputError, match=r"line 6: .*would miss its value"):
        cases_of(x.save(tmp_path, scenario(event(speed(14), start))))


def test_a_car_that_reverses_along_a_trajectory_is_refused(tmp_path):
    """Turned round about its rear axle, its outline would lie metres from where the file has it."""
    forwards = trajectory("None").replace('s="120" offset="0"', 's="110" offset="4"')
    assert cases_of(x.save(tmp_path, scenario(event(forwards))))
    with pytest.raises(InputError, match="line 6: Vertex: a heading backwards"):
        cases_of(x.save(tmp_path, scenario(event(forwards.replace('s="123"', 's="113"')))))


def test_a_lane_with_its_own_friction_is_refused(tmp_path):
    path = x.save(tmp_path, scenario())
    icy = '<lane id="-1" type="driving"><material sOffset="0" friction="0.1"/>'
    (tmp_path / "road.xodr").write_text(x.ROAD.replace('<lane id="-1">', icy))
    with pytest.raises(InputError, match=r"road\.xodr, line 4: material: a lane's own friction"):
        cases_of(path)


def test_an_object_overhead_is_not_put_on_the_road(tmp_path):
    gantry = '<Center x="0" y="0" z="5"/>'.join(scenario().rsplit('<Center x="0" y="0" z="0"/>', 1))
    with pytest.raises(InputError, match=r"line 4: .*Other, which the car would pass under"):
        cases_of(x.save(tmp_path, gantry))


def test_a_files_own_friction_is_the_one_that_its_key_sets(tmp_path):
    path = x.save(tmp_path, scenario(other_speed="$friction", head=x.parameters(friction=1)))
    (usual,), (changed,) = cases_of(path), cases_of(path, "procedure.base.friction=0.5")
    assert changed.scenario["traffic"]["Other"]["speed_kph"] == 1.8
    assert changed.scenario["road"] == usual.scenario["road"]


def into_the_cars_lane(shape, dimension, value):
    how = x.dynamics("LaneChangeActionDynamics", shape, dimension, value)
    target = tags('LaneChangeTarget/AbsoluteTargetLane value="-1"')
    return tags("LateralAction/LaneChangeAction", how + target)


@pytest.mark.parametrize(
    ("shape", "dimension", "value", "seconds"),
    [
        ("linear", "distance", 30, 3),
        ("linear", "rate", 1.25, 3),
        ("sinusoidal", "rate", 2, math.pi * 3.75 / 4),
    ],
)
def test_a_lane_change_takes_its_distance_or_rate(play, shape, dimension, value, seconds):
    run = play(scenario(event(into_the_cars_lane(shape, dimension, value)), lane(150, -2)))
    assert at(run, "Other.lateral", [seconds / 2, seconds]) == pytest.approx([-1.875, 0], abs=0.02)


def test_a_lane_offset_keeps_to_its_acceleration(play):
    how = '<LaneOffsetActionDynamics dynamicsShape="sinusoidal" maxLateralAcc="0.5"/>'
    target = tags('LaneOffsetTarget/AbsoluteTargetLaneOffset value="1"')
    run = play(scenario(event(tags('LateralAction/LaneOffsetAction continuous="0"', how + target))))
    assert at(run, "Other.lateral", [math.pi / 2, math.pi]) == pytest.approx([0.5, 1], abs=0.01)


def test_a_speed_profiles_times_add_up(play):
    pairs = (0, 10), (2, 14), (2, 6)
    entries = "".join(f'<SpeedProfileEntry time="{t}" speed="{v}"/>' for t, v in pairs)
    profile = tags('LongitudinalAction/SpeedProfileAction followingMode="position"', entries)
    run = play(scenario(event(profile)))
    assert at(run, "Other.speed", [1, 3, 5]) == pytest.approx([12, 10, 6], abs=0.02)


def test_a_stopped_act_ends_its_actions_and_starts_no_more(play):
    text = scenario(event(speed(20, "linear", "rate", 1)) + event(speed(0), trigger(after(3)), "b"))
    run = play(text.replace("</Act>", trigger(after(2), tag="StopTrigger") + "</Act>"))
    assert at(run, "Other.speed", 5) == pytest.approx(12, abs=0.02)


@pytest.mark.parametrize(
    ("priority", "speeds", "lateral"),
    [("parallel", [11, 14], 0), ("override", [11, 12], 0), ("skip", [11, 14], -3.75)],
)
def test_an_events_priority_settles_which_runs(play, priority, speeds, lateral):
    second = event(into_the_cars_lane("linear", "time", 1), trigger(after(2)), "b")
    events = event(speed(20, "linear", "rate", 1)) + second.replace("parallel", priority)
    run = play(scenario(events, lane(150, -2)))
    assert at(run, "Other.speed", [1, 4]) == pytest.approx(speeds, abs=0.02)
    assert at(run, "Other.lateral", 4) == pytest.approx(lateral, abs=0.02)


@pytest.mark.parametrize(
    ("place", "ahead", "left"),
    [
        ('RelativeObjectPosition dx="30" dy="2"', 30, 2),
        ('RelativeRoadPosition ds="30" dt="-1"', 30, -1),
        ('RelativeLanePosition ds="30" dLane="1" offset="0.5"', 30, 3.75),
        ('RelativeWorldPosition dx="30" dy="0"', 30 * math.cos(0.5), -30 * math.sin(0.5)),
    ],
)
def test_a_relative_position_is_where_the_car_is_by_then(play, place, ahead, left):
    jump = tags(f'TeleportAction/Position/{place} entityRef="Ego"')
    run = play(scenario(event(jump, trigger(after(2)))))
    assert at(run, "Other.lateral", 3) == pytest.approx(left, abs=0.02)
    assert at(run, "Other.gap", 3) == pytest.approx(ahead - 4, abs=0.05)
