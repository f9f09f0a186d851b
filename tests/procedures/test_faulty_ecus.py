"""Every criterion is seen to fail on an ECU with a deliberate flaw, and to pass without it."""

import pytest

KNOWN_A = "procedure.sine-with-dwell.a_deg=27.4"
RATIOS = ["yaw rate ratio at 1.00 s", "yaw rate ratio at 1.75 s"]
GAIN, OVERSHOOT, RESPONSE = (
    [f"yaw rate {figure} error", f"lateral acceleration {figure} error"]
    for figure in ("gain", "overshoot", "response time")
)
CAUGHT = [
    ("no esc", "sine-with-dwell/left-last", RATIOS),
    ("wrong wheel", "sine-with-dwell/right-6.0A", RATIOS),
    ("late brakes", "sine-with-dwell/left-last", RATIOS[:1]),
    ("locks the front in bends", "sine-with-dwell/left-5.0A", ["lateral displacement"]),
    ("no aeb", "aeb-r152/stopped-60", ["impact speed", "warning before braking", "braking demand"]),
    ("late aeb", "aeb-r152/slower-60", ["clearance"]),
    ("weak aeb", "aeb-r152/stopped-20", ["braking demand"]),
    ("weak aeb, firm hold", "aeb-r152/stopped-20", ["braking demand"]),
    ("late warning", "aeb-r152/stopped-42", ["warning before braking"]),
    ("late aeb", "aeb-fmvss127/child-40", ["clearance"]),
    ("only warns", "aeb-fmvss127/stopped-50", ["clearance", "automatic braking"]),
    ("no warning", "aeb-fmvss127/braking-50-12m-0.5g", ["warning"]),
    ("aeb sees a wide car", "aeb-fmvss127/pass-through-80", ["false braking"]),
    ("no aeb", "aeb-ncap/CPNA-40-25", ["clearance"]),
    ("late aeb", "aeb-ncap/CCRs-30-right50", ["clearance"]),
    ("late warning", "aeb-ncap/FCW-55-100", ["time to collision at the warning"]),
    ("no acc", "acc/speed-up", ["set speed error"]),
    ("harsh acc", "acc/speed-up", ["acceleration over 2 s"]),
    ("harsh acc", "acc/slow-down", ["deceleration over 2 s", "negative jerk over 1 s"]),
    ("acc of the wrong sign", "acc/cut-in-left", ["clearance"]),
    ("tailgates", "acc/follow-90-1.8s", ["steady time gap", "time gap error"]),
    ("acc sees the next lane", "acc/next-lane-right", ["speed lost"]),
    ("stops too near", "acc/stop-and-go", ["standstill clearance"]),
    ("creeps", "acc/stop-and-go", ["creep while held"]),
    ("never moves off", "acc/stop-and-go", ["time to move off"]),
    ("no lka", "lka/keep-72-0.2-left", ["distance to the line"]),
    ("lka of the wrong sign", "lka/keep-72-0.5-right", ["distance to the line"]),
    ("violent lka", "lka/keep-72-0.5-left", ["lateral acceleration", "lateral jerk over 0.5 s"]),
    ("stubborn lka", "lka/override-72-0.3-left", ["force to override"]),
    ("secret lka", "lka/keep-72-0.3-left", ["intervention shown"]),
    ("late lka", "lka/warn-70-0.5-left", ["distance at the warning"]),
    ("no abs", "abs/adhesion-0.3", ["longest wheel lock"]),
    ("timid abs", "abs/adhesion-0.8", ["adhesion use"]),
    ("timid abs", "abs/type-0", ["stopping distance", "mean deceleration"]),
    ("timid abs", "abs/split-low-left", ["braking rate"]),
    ("timid abs", "abs/low-to-high", ["time to use the new grip"]),
    ("brakes one side", "abs/high-to-low", ["distance to the line"]),
    (
        "brakes one side",
        "abs/split-low-left",
        ["steering in the first 2 s", "steering", "tyre to the friction boundary"],
    ),
    (
        "drags the left rear",
        "steady-circle/left",
        ["understeer gradient error", "sideslip gradient error"],
    ),
    ("drags late in bends", "step-steer/left", GAIN + OVERSHOOT),
    ("drags early in bends", "step-steer/left", RESPONSE),
    ("locks the front in bends", "lane-change/left-50", ["clearance to the cones"]),
    ("trusting", "robustness/yaw_rate-bias", ["unasked braking"]),
    ("trusting", "robustness/lane_offset-bias", ["unasked steering torque"]),
    ("steers by angle", "robustness/ay-bias", ["unasked steering angle", "distance to the line"]),
    ("hides faults", "robustness/IMU-bad_crc", ["time to report the fault"]),
    ("only an old fault", "robustness/IMU-bad_crc", ["time to report the fault"]),
    ("no brakes", "robustness/brake_fl-weak", ["share of the remaining braking"]),
]


@pytest.mark.parametrize(
    ("flaw", "title", "names"), CAUGHT, ids=[f"{f}: {t}" for f, t, _ in CAUGHT]
)
def test_a_flaw_fails_its_criteria(flawed, flaw, title, names):
    result = flawed(flaw, title, KNOWN_A)[-1]
    assert (result.title, result.verdict) == (title, "fail"), result.why
    failed = {criterion.name: criterion for criterion in result.criteria if not criterion.passed}
    assert set(names) <= set(failed), list(map(str, result.criteria))
    assert all(c.margin is None or c.margin <= 0 for c in failed.values())


def test_without_a_flaw_those_cases_pass_and_no_criterion_of_theirs_goes_untried(flawed):
    results = [
        flawed("none", title, KNOWN_A)[-1] for title in dict.fromkeys(t for _, t, _ in CAUGHT)
    ]
    assert [result.why for result in results if result.verdict != "pass"] == []
    judged = {(r.procedure, criterion.name) for r in results for criterion in r.criteria}
    assert judged == {(t.partition("/")[0], name) for _, t, names in CAUGHT for name in names}


@pytest.mark.parametrize(
    ("flaw", "title", "reason"),
    [
        ("hangs", "robustness/IMU-drop", "the ECU was silent"),
        ("stops one message", "aeb-fmvss127/pass-through-80", "the ECU was silent"),
        ("always warns", "aeb-r152/stopped-42", "already on"),
        ("always warns", "aeb-fmvss127/stopped-50", "already on"),
        ("always warns", "aeb-ncap/FCW-55-100", "already on"),
        ("always warns", "lka/warn-70-0.3-left", "already on"),
        ("no lka", "lka/override-72-0.3-left", "nothing to override"),
    ],
)
def test_a_flaw_that_would_meet_the_limits_for_nothing_is_invalid(flawed, flaw, title, reason):
    result = flawed(flaw, title)[-1]
    assert (result.title, result.verdict) == (title, "invalid") and reason in result.reason


@pytest.mark.parametrize("flaw", ["inert", "inert, with a steady request"])
def test_an_inert_ecu_cannot_pass_robustness(flawed, flaw):
    results = flawed(flaw, "robustness/IMU-*")
    assert {result.verdict for result in results} == {"invalid"}
    assert "commanded nothing" in results[0].reason


def test_an_ecu_that_is_never_ready_makes_every_case_invalid(flawed):
    results = flawed("never ready", "abs/*", "arming.timeout_s=0.5")
    assert len(results) == 7 and {result.verdict for result in results} == {"invalid"}
    assert all("never ready" in result.reason and not result.criteria for result in results)
    assert [len(result.retried) for result in results[:2]] == [2, 0]


def test_an_ecu_that_does_not_come_back_with_the_ignition_is_not_ready(flawed):
    steps = "arming.steps=[{at_s=0.2, set.ignition=0, for_s=0.5}]"
    options = "aeb-fmvss127/plate-80", steps, "arming.timeout_s=1", "arming.ready=ignition"
    assert flawed("none", *options)[0].verdict == "pass"
    (result,) = flawed("hangs with the ignition off", *options)
    assert result.verdict == "invalid" and "still silent" in result.reason


def test_arming_steps_make_an_ecu_ready_and_what_they_set_stays_set(flawed):
    assert flawed("ready once armed", "abs/type-0", "arming.timeout_s=1")[0].verdict == "invalid"
    steps = "arming.steps=[{set.brake_pedal=0.3, for_s=0.5}, {delay_s=0.2, set.lka_on=true}]"
    (result,) = flawed("ready once armed", "abs/type-0", "arming.timeout_s=1", steps)
    assert result.verdict == "pass"
    assert "ecu_ready off" not in [event.text for event in result.events]
