"""Running cases on a bench: independence, choosing, config, and what makes a case invalid."""

import os
import pickle
import re
import signal
import sys
from pathlib import Path

import pytest

from hilbench import Bench, InputError
from hilbench.procedures.catalogue import NAMES
from hilbench.procedures.findings import Findings
from hilbench.procedures.plan import Plan, load_test_config, parked
from hilbench.procedures.procedure import Case, Procedure
from hilbench.procedures.session import TestSession
from hilbench.procedures.suite import run_plan, run_procedures

GUIDE = Path(__file__).parents[2] / "docs" / "own-procedure.md"


@pytest.fixture(scope="module")
def bench():
    with Bench(parked(load_test_config()).private(), lockstep=True) as opened:
        yield opened


def run(bench, procedure, *overrides, cases=(), start_at=""):
    plan = Plan(load_test_config(None, overrides), [procedure], cases, start_at)
    return list(run_plan(bench, plan))


def stands(run):
    found = Findings()
    found.require("speed", run["speed"].max(), "<", 1)
    return found


def own(judge=stands, **changes):
    case = {"scenario": {"event": [{"at_s": 0.5, "stop": True}]}, "trace": ["speed"]} | changes
    return Procedure("own", "", lambda setup: [Case("only", judge=judge, **case)])


@pytest.mark.parametrize("car", ["sedan", "bmw320i"])
def test_the_software_ecu_passes_everything(car):
    config = load_test_config(None, [f"vehicle.preset={car}", f"ecu.calibration={car}"])
    with Bench(parked(config).private(), lockstep=True) as bench:
        results = list(run_procedures(bench))
    assert [f"{r.title}: {r.why}" for r in results if r.verdict != "pass"] == []
    assert {result.procedure for result in results} == set(NAMES) and len(results) > 430
    assert all(abs(r.books["residual"]) < 1e-9 * r.books["flow"] for r in results)


def test_a_result_does_not_depend_on_the_cases_before_it(bench):
    (alone,) = run(bench, "aeb-r152", cases=["stopped-42"])
    run(bench, "abs", cases=["adhesion-0.3"])
    run(bench, "robustness", cases=["IMU-delay"])
    after = run(bench, "aeb-r152", cases=["stopped-4*"])[-1]
    assert (after.digest, after.criteria) == (alone.digest, alone.criteria)
    assert pickle.loads(pickle.dumps(alone)) == alone


def test_a_car_that_is_driven_to_the_start_takes_the_same_line_as_one_put_there(bench):
    """Arming steps make lockstep take the run-up of real time."""
    put, driven = (
        run(bench, "lane-change", f"arming.steps={steps}", cases=["left-50"])[0]
        for steps in ("[]", "[{set.user_0=1}]")
    )
    assert driven.tightest.value == pytest.approx(put.tightest.value, abs=0.02)


def test_a_series_can_begin_at_any_case_after_its_preliminaries(bench):
    results = run(bench, "step-steer", start_at="right")
    assert [result.case for result in results] == ["find-angle", "right"]


@pytest.mark.parametrize(
    ("procedure", "case", "start_at"), [("step-steer", "left", "right"), ("abs", "adh*", "type-0")]
)
def test_a_choice_that_leaves_no_case_is_refused(bench, procedure, case, start_at):
    with pytest.raises(InputError, match=f"no case from {start_at} on matches"):
        run(bench, procedure, cases=[case], start_at=start_at)


def test_a_procedure_of_which_only_the_preliminaries_ran_says_so():
    session = TestSession(Plan(load_test_config(), ["abs", "step-steer"], ["type-*"]), True)
    assert [result.case for result in session.run(print, print)] == ["type-0", "find-angle"]
    assert [n.partition(":")[0] for n in session.suite.notes if "preliminary" in n] == [
        "step-steer"
    ]


def test_running_one_case_leaves_the_journal_of_an_interrupted_series(tmp_path):
    def session(pattern):
        plan = Plan(load_test_config(), ["abs"], [pattern])
        return TestSession(plan, True, tmp_path / "journal").run(print, print)

    interrupted = session("*")
    finished = next(interrupted)
    interrupted.close()
    assert [result.verdict for result in session("type-0")] == ["pass"]
    assert next(session("*")).work_us == finished.work_us


@pytest.mark.parametrize(
    "override",
    [
        "radar.range_m=8",
        "fault=[{kind='silence', message='RADAR_0', at_s=1}]",
        "fault=[{kind='silence', message='receive.*', at_s=1}]",
        "fault=[{kind='delay', message='receive.*', delay_ms=600, at_s=1}]",
    ],
)
def test_the_configs_radar_and_faults_reach_every_case(bench, override):
    results = run(bench, "aeb-ncap", override, cases=["CCRs-50-100", "CCRm-80-100"])
    assert [result.verdict for result in results] == ["fail", "fail"]


def test_a_parameter_takes_one_value_for_a_list(bench):
    settings = ["stopped_kph=33", "slower_kph=[]", "friction=0.3"]
    (result,) = run(bench, "aeb-r152", *(f"procedure.aeb-r152.{each}" for each in settings))
    assert result.case == "stopped-33"
    assert result.measurements["peak_deceleration_mps2"] == pytest.approx(0.3 * 9.81, rel=0.1)


def test_a_run_outside_its_tolerances_is_retried_twice_and_never_judged(bench):
    def judge(run):
        found = stands(run)
        found.tolerate("speed error", run["speed_kph"] - 50, 2, "km/h")
        return found

    (result,) = run_procedures(bench, [own(judge)])
    assert (result.verdict, result.criteria, len(result.retried)) == ("invalid", [], 2)
    assert "speed error: 50 km/h" in result.reason


def test_a_case_that_never_stops_is_invalid(bench):
    endless = own(scenario={"event": [{"when": "contact", "stop": True}]}, timeout_s=0.3)
    (result,) = run_procedures(bench, [endless])
    assert result.verdict == "invalid" and "did not come to its end" in result.reason


def test_lifting_two_wheels_is_invalid():
    tall = ["vehicle.cg_height_m=1.3", "procedure.sine-with-dwell.a_deg=27"]
    with Bench(load_test_config(None, tall).private(), lockstep=True) as bench:
        (result,) = run_procedures(bench, ["sine-with-dwell"], ["left-last"])
    assert result.verdict == "invalid" and "two wheels" in result.reason


def test_an_ecu_that_dies_leaves_the_finished_cases_and_makes_the_rest_invalid():
    with Bench(load_test_config().private(), lockstep=True) as bench:
        results = run_procedures(bench, ["aeb-r152"])
        assert next(results).verdict == "pass"
        os.kill(bench.session.ecu.pid, signal.SIGKILL)
        rest = list(results)
    assert len(rest) == 10 and all(r.verdict == "invalid" and "signal 9" in r.reason for r in rest)


def test_the_reset_command_runs_before_each_case_and_its_failure_is_invalid(bench, tmp_path):
    def reset(code):
        program = f"open({str(tmp_path / 'log')!r}, 'a').write('x'); raise SystemExit({code})"
        config = load_test_config(None, {"arming": {"reset": [sys.executable, "-Sc", program]}})
        return list(run_plan(bench, Plan(config, ["abs"], ["adhesion*"])))

    assert [result.verdict for result in reset(0)] == ["pass", "pass"]
    assert (tmp_path / "log").read_text() == "xx"
    assert all("status 1" in result.reason for result in reset(1))


@pytest.mark.parametrize(
    ("procedure", "message"),
    [
        (own(lambda run: Findings()), "must return Findings that require"),
        (own(lambda run: 1 / 0), r"ZeroDivisionError.*test_suite.py, line \d+"),
        (own(lambda run: run["ay"]), "own/only: ay is not in this trace"),
        (own(trace=["sped"]), "did you mean speed"),
        (own(scenario={}), "needs an event with stop"),
    ],
)
def test_a_mistake_in_a_procedure_is_named(bench, procedure, message):
    with pytest.raises(InputError, match=message):
        list(run_procedures(bench, [procedure]))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["road.mu=0.5"], "road.mu: has no effect"),
        (["procedure.abs.frictons=[1]"], "did you mean frictions"),
        (["procedure.aeb-ncp.friction=1"], "did you mean aeb-ncap"),
        (["procedure.acc.friction=9"], "procedure.acc.friction = 9"),
        (["procedure.abs=1"], "procedure.abs = 1"),
        (["arming.ready=ecu_redy"], "arming.ready: .* did you mean ecu_ready"),
        (["arming.steps=[{set.ignitoin=1}]"], "arming.steps.0: .* did you mean ignition"),
        (["receive.BRAKE_COMMAND=false", "receive.BRAKE_VALVES=false"], "map: brake_pressure_fl"),
        (["fault=[{kind='silence', message='IMU', when='lead.gap < 3'}]"], "lead.gap"),
    ],
)
def test_a_wrong_config_is_refused_before_the_bench_opens(overrides, message):
    with pytest.raises(InputError, match=message):
        Plan(load_test_config(None, overrides), ["abs"])


def test_with_none_named_the_procedures_that_lack_signals_are_listed():
    plan = Plan(load_test_config(None, ["receive.STEER_COMMAND=false"]))
    assert list(plan.left_out) == ["lka"] and "steer_torque" in plan.left_out["lka"]
    assert len(plan.series) == len(NAMES) - 1


def test_the_guides_example_runs_and_can_fail(tmp_path, monkeypatch, capsys, bench):
    procedure, script = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    (tmp_path / "downhill.py").write_text(procedure)
    monkeypatch.chdir(tmp_path)
    exec(script, {})
    assert re.findall(r"(\S+) pass", capsys.readouterr().out) == ["downhill/30", "abs/type-0"]
    assert [result.verdict for result in run(bench, "downhill.py")] == ["pass", "pass"]
    assert run(bench, "downhill.py", "radar.range_m=5")[1].verdict == "fail"
