import io
import json

import numpy as np
import pytest

from benchmarks.validation.multibody import FOLDER

TRACE = FOLDER / "step_80kmh_2deg.csv"
AS_REFERENCE = [
    f"--set=vehicle.{key}=0" for key in ("drag_area_m2", "rolling_resistance", "steer_lag_s")
]


def test_a_reference_trace_is_an_input_and_comes_back_under_its_own_names(cli):
    done = cli("simulate", TRACE, "--vehicle", "bmw320i", *AS_REFERENCE)
    ours = np.genfromtxt(io.StringIO(done.stdout), delimiter=",", names=True)
    theirs = np.genfromtxt(TRACE, delimiter=",", names=True)
    assert ours.dtype.names[:6] == theirs.dtype.names
    assert np.array_equal(ours["t_s"], theirs["t_s"])
    assert ours["yaw_rate_radps"][-1] == pytest.approx(theirs["yaw_rate_radps"][-1], rel=0.04)
    assert abs(ours["residual_j"][-1]) < 1e-12 * ours["flow_j"][-1]
    assert done.stderr == "Ignored columns: vy_mps, yaw_rate_radps, ay_mps2\n"


def test_json_holds_the_columns_under_the_options(cli):
    options = "--model", "single-track", "--speed-kph", 72, "--mu", "ice", "--json"
    document = json.loads(cli("simulate", TRACE, *options).stdout)
    assert document["columns"]["vx_mps"][0] == pytest.approx(20)
    assert 0.8 < max(document["columns"]["ay_mps2"]) < 1
    assert "vx_mps" in document["ignored"]


def test_a_car_that_tips_makes_the_run_invalid(cli):
    done = cli("simulate", TRACE, "--vehicle=bmw320i", "--set=vehicle.cg_height_m=1.5", code=3)
    assert "two wheels left the road" in done.stderr


def test_tipping_between_two_rows_is_not_missed(cli, tmp_path):
    (tmp_path / "in.csv").write_text("t_s,delta_deg,vx_mps\n0,0,25\n0,4,25\n3,-0.5,25\n")
    done = cli("simulate", tmp_path / "in.csv", "--set=vehicle.cg_height_m=1.5", code=3)
    assert "left the road by t_s = 3" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: No such file"),
        ([TRACE, "--substep-s", 0.05], "too long for the vehicle sedan"),
        ([TRACE, "--set", "road.mu=1"], "only --set vehicle.KEY"),
        ([TRACE, "--mu", 0], "mu = 0"),
    ],
)
def test_bad_input_prints_no_rows(cli, arguments, message):
    done = cli("simulate", *arguments, code=2)
    assert message in done.stderr and done.stdout == ""
