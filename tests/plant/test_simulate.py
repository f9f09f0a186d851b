import numpy as np
import pytest

from benchmarks.validation import NO_LAG, NO_RESISTANCE
from hilbench import InputError
from hilbench.plant.simulate import read_drive, remarks, simulate
from hilbench.plant.vehicle import load_vehicle


@pytest.fixture
def run(tmp_path):
    def run(text, speed=None, mu=None, **table):
        (tmp_path / "in.csv").write_text(text)
        result = simulate([load_vehicle(table)], read_drive(tmp_path / "in.csv", speed, mu))
        return {name: values[0] for name, values in result.items()}

    return run


def test_it_coasts_and_writes_at_uneven_times(run):
    out = run("t_s,vx_mps\n100,10\n100.0004,99\n100.0004,99\n101.23456,99\n", **NO_RESISTANCE)
    assert out["t_s"].tolist() == [100, 100.0004, 100.0004, 101.23456]
    assert out["x_m"] == pytest.approx([0, 0.004, 0.004, 12.3456])


def test_the_start_speed_is_the_option_or_the_first_vx_or_rest(run):
    assert run("t_s,vx_mps\n0,10\n", speed=4.0)["vx_mps"][0] == 4
    assert run("t_s,vx_mps\n0,-10\n")["vx_mps"][0] == -10
    assert run("t_s\n0\n5\n")["x_m"].tolist() == [0, 0]


def test_inputs_are_linear_between_rows_and_a_repeated_time_makes_a_step(run):
    table = NO_LAG | NO_RESISTANCE | {"model": "kinematic"}
    full = 2500 / 0.32 / (1500 + 4 * 1.2 / 0.32**2)
    assert run("t_s,accelerator\n0,0\n2,0.5\n", **table)["vx_mps"][-1] == pytest.approx(0.5 * full)
    stepped = run("t_s,throttle\n0,0\n1,0\n1,0.5\n2,0.5\n", **table)
    assert stepped["vx_mps"] == pytest.approx([0, 0, 0, 0.5 * full])


def test_a_target_speed_is_followed_up_and_down(run):
    times = np.arange(0, 30.0)
    target = np.interp(times, [0, 10, 15, 25], [0, 72, 72, 0])
    rows = "".join(f"{t},{kph}\n" for t, kph in zip(times, target, strict=True))
    out = run(f"t_s,target_speed_kph\n{rows}")
    assert out["vx_mps"] == pytest.approx(target / 3.6, abs=0.15)
    assert out["drive_j"][-1] > out["brake_j"][-1] > 0


def test_mu_comes_from_its_column_unless_the_option_is_given(run):
    text = "t_s,brake_pedal,mu,vx_mps\n0,1,0.2,20\n1,1,0.2,20\n"
    assert 18 < run(text)["vx_mps"][-1] < 18.5
    assert run(text, mu=1.0)["vx_mps"][-1] < 12.5


def test_a_fleets_lanes_may_differ_in_their_parameters(tmp_path, run):
    text = "t_s,delta_deg,vx_mps\n0,0,20\n1,2,20\n2,2,20\n"
    masses = range(1000, 2000, 100)
    alone = [run(text, mass_kg=mass)["yaw_rad"] for mass in masses]
    vehicles = [load_vehicle({"mass_kg": mass}) for mass in masses]
    together = simulate(vehicles, read_drive(tmp_path / "in.csv"), outputs=["yaw_rad"])
    assert np.array_equal(together["yaw_rad"], alone) and alone[0][-1] != alone[1][-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t_s,brake_pedal\n0,0\n1,50\n", "row 3: brake_pedal = 50: must be from 0 to 1"),
        ("t_s,mu\n0,0\n", "row 2: mu = 0"),
        ("t_s,vx_mps\n0,900\n", "row 2: vx_mps = 900"),
        ("t_s,delta_rad,delta_deg\n0,0,0\n", "say the same"),
        ("t_s,brake,target_speed_mps\n0,0,0\n", "both work a pedal"),
        ("t_s\n0\n1e9\n", "limit of"),
    ],
)
def test_impossible_inputs_are_refused(run, text, message):
    with pytest.raises(InputError, match=message):
        run(text)


def test_steering_past_the_lock_and_a_file_without_inputs_are_pointed_out(tmp_path):
    for text, remark in (("t_s,delta_rad\n0,2\n", "cut to"), ("t_s,steer\n0,0\n", "coasts")):
        (tmp_path / "in.csv").write_text(text)
        assert remark in remarks(load_vehicle({}), read_drive(tmp_path / "in.csv"))[-1]


def test_steering_a_car_that_nothing_moves_is_pointed_out(tmp_path):
    (tmp_path / "in.csv").write_text("t_s,delta_rad\n0,0.02\n5,0.02\n")
    assert "at rest" in remarks(load_vehicle({}), read_drive(tmp_path / "in.csv"))[0]
    assert remarks(load_vehicle({}), read_drive(tmp_path / "in.csv", speed=20)) == []
