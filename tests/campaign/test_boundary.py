import json
import math

import pytest

from hilbench.campaign.axes import parse_axis
from hilbench.campaign.boundary import Probe, search

AEB = "aeb-ncap", "--case", "CCRs-*-100", "--set", "procedure.aeb-ncap.friction=1.3", "--json"
AEB += "--set", 'ecu.stub=["aeb"]'  # without ABS, which would not hold the deceleration constant


def searched(verdict_at, lockstep=True, values="0:100"):
    return search(
        parse_axis(f"x={values}"), lambda x: Probe(x, verdict_at(x), "", "", ""), lockstep
    )


def test_the_aeb_speed_limit_agrees_with_its_closed_form(cli):
    """A short-sighted radar: range = v t + v^2 / 2a, where the ECU asks for a = 9 m/s^2.

    t is two to three radar periods of 40 ms to confirm the target, up to 30 ms to the next
    command, and the brakes' lag of 30 ms.
    """

    def limit_kph(t):
        return 3.6 * (math.sqrt((9 * t) ** 2 + 2 * 9 * 25) - 9 * t)

    done = cli(
        "boundary", *AEB, "--vary", "ccrs_kph=40:120:0.5", "--set", "radar.range_m=25", "--scan", 2
    )
    found = json.loads(done.stdout)
    assert found["outcome"] == "once" and found["flips"][0]["fails_at"] == found["limit"] + 0.5
    assert limit_kph(0.18) - 0.5 <= found["limit"] <= limit_kph(0.11)


def test_the_latency_margin_is_the_clearance_over_the_speed(cli):
    case = *AEB, "--set", "procedure.aeb-ncap.ccrs_kph=50"
    (result,) = json.loads(cli("test", *case, "--no-recordings").stdout)["results"]
    spare_ms = 1e3 * result["measurements"]["least_clearance_m"] / (50 / 3.6)
    found = json.loads(cli("boundary", *case, "--vary", "latency_ms=0:400:10", "--scan", 2).stdout)
    assert found["limit"] == spare_ms // 20 * 20  # a late frame waits for AEB's next 20 ms cycle


def test_real_time_takes_few_runs():
    found = searched(lambda x: "pass" if x > 63 else "fail", lockstep=False)
    assert (found.limit, found.flips[0].fails_at) == (65, 60) and len(
        found.runs
    ) <= 7 + 2  # each side again
    assert "down to x = 65" in found.conclusion and found.exit_code == 0


def test_a_range_that_is_no_multiple_of_the_step_is_searched_to_its_end():
    assert searched(lambda x: "pass" if x < 1 else "fail", values="0:1:0.3").limit == 0.9


@pytest.mark.parametrize(
    ("verdict_at", "outcome", "limit", "code"),
    [
        (lambda x: "pass", "never", None, 0),
        (lambda x: "fail", "never", None, 1),
        (lambda x: "fail" if 20 < x < 40 else "pass", "several", None, 1),
        (lambda x: "invalid", "unknown", None, 3),
        (lambda x: "pass" if x < 80 else "invalid", "unknown", None, 3),
        (lambda x: "pass" if x < 30 else "invalid" if x < 32 else "fail", "unknown", None, 3),
        (lambda x: "pass" if x < 30 else "fail" if x < 80 else "invalid", "once", 29.5, 0),
    ],
)
def test_only_one_clean_flip_is_a_limit(verdict_at, outcome, limit, code):
    found = searched(verdict_at)
    assert (found.outcome, found.limit, found.exit_code) == (outcome, limit, code)


def test_one_stray_failure_in_real_time_is_no_limit():
    stray = iter(["fail"])
    found = searched(lambda x: next(stray, "pass") if x == 100 else "pass", lockstep=False)
    assert (found.outcome, found.limit, found.exit_code) == ("unknown", None, 3)
    assert "x = 100 gave fail, and then pass" in found.conclusion


def test_a_quantity_that_never_has_a_value_makes_no_boundary(cli, tmp_path):
    """Behind a faster car there is no time to collision, which is no failure."""
    text = 'bench.duration_s = 0.5\necu.stub = ["aeb"]\ntraffic.lead = {gap_m = 90, speed_kph = 50}'
    (config := tmp_path / "bench.toml").write_text(text)
    search = "--vary", "start.speed_kph=40:60:20", "--require", "ttc > 2", "--lockstep", "--json"
    found = json.loads(cli("boundary", "--config", config, *search, code=3).stdout)
    assert found["limit"] is None and "ttc had no value" in found["conclusion"]


def test_a_run_that_ends_before_the_car_arrives_is_no_pass(cli, tmp_path):
    text = "bench.duration_s = 2\necu.stub = ['abs']\ntraffic.wall.gap_m = 30\n"
    (config := tmp_path / "bench.toml").write_text(text)
    search = "--vary", "start.speed_kph=20:80:30", "--lockstep", "--json"
    found = json.loads(cli("boundary", "--config", config, *search, code=3).stdout)
    assert found["limit"] is None and "from contact" in found["conclusion"]
