import json
from pathlib import Path

import can
import cantools
import numpy as np
import pytest

from hilbench import InputError, shipped
from hilbench.campaign.fit.estimate import fit_vehicle
from hilbench.campaign.fit.logs import read_log
from hilbench.plant.sensitivity import sensitivities
from hilbench.plant.simulate import Drive, simulate
from hilbench.plant.vehicle import load_vehicle

REFERENCE = Path(__file__).parents[2] / "benchmarks/validation/commonroad"
SEDAN = load_vehicle({})
TRUE = {
    "cornering_front_per_rad": 15.5,
    "cornering_rear_per_rad": 21.0,
    "yaw_inertia_kgm2": 2950,
    "cg_to_front_m": 1.25,
    "cg_to_rear_m": 1.42,
    "mu_front": 0.88,
}
NOISE = {"vx_mps": 0.05, "yaw_rate_radps": 0.003, "ay_mps2": 0.08}
THREE = ["cornering_front_per_rad", "cornering_rear_per_rad", "yaw_inertia_kgm2"]


def drive_log(changes, strength=1.0, seconds=60, seed=3):
    """A noisy log of weaving between 8 and 28 m/s, with an offset on the yaw rate."""
    t = np.arange(0, seconds, 0.01)
    speed = 18 + 10 * np.sin(0.2 * t)
    weave = np.sin(1.1 * t) + 0.5 * np.sin(4.3 * t) + 0.3 * np.sin(9.1 * t)
    steer = strength * 4.5 * (2.7 / speed**2 + 0.002) * weave * np.clip(t - 0.5, 0, 1)
    table = simulate([load_vehicle(changes)], Drive(t, {"steer": steer, "speed": speed}, 18))
    rng = np.random.default_rng(seed)
    log = {name: table[name][0] + rng.normal(0, size, len(t)) for name, size in NOISE.items()}
    log["yaw_rate_radps"] += 0.004
    return {"t_s": t, "delta_rad": steer, **log}


def save(path, log, keep=slice(None)):
    rows = np.column_stack(list(log.values()))[keep]
    np.savetxt(path, rows, "%.6f", ",", header=",".join(log), comments="")
    return path


def fit(path, parameters=(), mapping=None):
    findings, _ = fit_vehicle(SEDAN, read_log(path, mapping, 16, None), parameters=parameters)
    return findings, {estimate.name: estimate for estimate in findings.estimates}


def three_log(seconds=20):
    return drive_log({key: TRUE[key] for key in THREE}, 0.6, seconds)


def assert_three_recovered(vehicle):
    found = [getattr(vehicle, key) for key in THREE]
    assert found == pytest.approx([TRUE[key] for key in THREE], rel=0.03)


def test_sensitivities_match_the_linear_bicycles_derivative():
    car = load_vehicle({"drag_area_m2": 0, "rolling_resistance": 0})
    drive = Drive(np.array([0, 1, 6.0]), {"steer": np.array([0, 1e-3, 1e-3])}, 20)
    found = sensitivities(car, ["cornering_front_per_rad"], drive, ["yaw_rate_radps"])
    length = 2.7 + car.understeer * 400
    by_front = 20e-3 / length**2 * 400 / (9.81 * 13**2)
    assert found["yaw_rate_radps"].gradient[-1, 0] == pytest.approx(by_front, rel=2e-3)


def test_known_parameters_are_recovered_within_three_percent_from_a_noisy_log(cli, tmp_path):
    log, out = save(tmp_path / "log.csv", drive_log(TRUE)), tmp_path / "car.toml"
    found = json.loads(cli("fit", log, "--out", out, "--json").stdout)
    written = load_vehicle({"preset": str(out)})
    intervals = {estimate["name"]: estimate for estimate in found["estimates"]}
    for key, value in TRUE.items():
        assert getattr(written, key) == pytest.approx(value, rel=0.03)
    assert sum(intervals[k]["low"] <= v <= intervals[k]["high"] for k, v in TRUE.items()) >= 5
    yaw = found["scores"][0]
    assert yaw["held_out_percent"] < 2
    assert yaw["start_percent"] > 4 * yaw["held_out_percent"]
    assert yaw["offset"] == pytest.approx(0.004, abs=5e-4)
    assert "exists" in cli("fit", log, "--out", out, code=2).stderr


def test_a_gentle_log_leaves_the_friction_alone(tmp_path):
    log = save(
        tmp_path / "log.csv",
        drive_log({key: TRUE[key] for key in THREE} | {"mu_front": 0.88}, 0.1, 30),
    )
    findings, estimates = fit(log, [*THREE, "mu_front", "mu_rear", "drag_area_m2"])
    assert findings.undetermined == ["mu_front", "mu_rear", "drag_area_m2"]
    assert findings.vehicle.mu_front == SEDAN.mu_front
    assert estimates[THREE[0]].value == pytest.approx(TRUE[THREE[0]], rel=0.05)


def test_the_part_scored_on_does_not_steer_the_fit(tmp_path):
    log = drive_log(TRUE, seconds=20)
    clean = fit(save(tmp_path / "clean.csv", log), THREE)[0]
    log["yaw_rate_radps"][1500:] *= 2
    spoiled = fit(save(tmp_path / "spoiled.csv", log), THREE)[0]
    assert spoiled.vehicle == clean.vehicle
    assert spoiled.scores[0].held_out_percent > 40


def test_gaps_and_uneven_times_fit_as_a_clean_log_does(tmp_path):
    log = three_log(40)
    keep = np.random.default_rng(0).random(4000) < 0.6
    keep[1000:1300] = keep[2400:2450] = False
    assert_three_recovered(fit(save(tmp_path / "log.csv", log, keep), THREE)[0].vehicle)


@pytest.mark.parametrize("seed", [0, 1])
def test_pedals_give_the_drag(tmp_path, seed):
    t = np.arange(0, 60, 0.02)
    pedal = np.where(t % 30 < 12, 0.7, 0)
    car = load_vehicle({"drag_area_m2": 0.9, "max_drive_torque_nm": 1500})
    table = simulate([car], Drive(t, {"accelerator": pedal}, 15))
    speed = table["vx_mps"][0] + np.random.default_rng(seed).normal(0, 0.03, len(t))
    speed[:3] += 0.4  # so that the start speed is read wrongly
    log = {
        "t_s": t,
        "delta_rad": 0 * t,
        "accelerator": pedal,
        "brake_pedal": 0 * t,
        "vx_mps": speed,
        "yaw_rate_radps": 0 * t,
    }
    findings, estimates = fit(save(tmp_path / "log.csv", log))
    assert estimates["drag_area_m2"].value == pytest.approx(0.9, rel=0.03)
    assert estimates["drag_area_m2"].low < 0.9 < estimates["drag_area_m2"].high
    assert estimates["max_drive_torque_nm"].value == pytest.approx(1500, rel=0.03)
    assert {"yaw_inertia_kgm2", "mu_front"} <= set(findings.undetermined)


def test_with_one_pedal_alone_the_logged_speed_is_held(tmp_path):
    log = three_log()
    findings, _ = fit(save(tmp_path / "log.csv", log | {"throttle": 0.2 + 0 * log["t_s"]}), THREE)
    assert_three_recovered(findings.vehicle)


def test_an_offset_of_the_steering_sensor_is_found_and_bends_nothing(tmp_path):
    log = three_log()
    log["delta_rad"] = log["delta_rad"] + np.radians(5) / 16
    findings, _ = fit(save(tmp_path / "log.csv", log), THREE)
    assert_three_recovered(findings.vehicle)
    assert findings.steer_offset_rad == pytest.approx(np.radians(5) / 16, rel=0.05)


def test_the_start_vehicles_limits_do_not_cut_the_log(tmp_path):
    weak = {"max_steer_rate_radps": 0.05, "max_steer_rad": 0.02, "max_power_kw": 10}
    start = load_vehicle(weak)
    stretches = read_log(save(tmp_path / "log.csv", three_log()), None, 16, None)
    vehicle = fit_vehicle(start, stretches, parameters=THREE)[0].vehicle
    assert_three_recovered(vehicle)
    assert {key: getattr(vehicle, key) for key in weak} == weak


def test_a_log_that_starts_at_rest_is_fitted_and_its_signs_are_checked(tmp_path):
    t = np.arange(0, 20, 0.01)
    steer = 0.03 * (np.sin(1.1 * t) + 0.5 * np.sin(6 * t))
    inputs = {"steer": steer, "speed": np.clip(2 * (t - 0.3), 0, 18)}
    table = simulate([load_vehicle({key: TRUE[key] for key in THREE})], Drive(t, inputs, 0))
    log = {"t_s": t, "delta_rad": steer} | {name: table[name][0] for name in NOISE}
    assert_three_recovered(fit(save(tmp_path / "log.csv", log), THREE)[0].vehicle)
    with pytest.raises(InputError, match="runs against the steering"):
        fit(save(tmp_path / "log.csv", log | {"delta_rad": -steer}), THREE)


def test_a_value_given_with_set_is_not_fitted(cli, tmp_path):
    measured = {"cg_to_front_m": 1.25, "cg_to_rear_m": 1.42}
    options = [f"--set=vehicle.{key}={value}" for key, value in measured.items()]
    log = save(tmp_path / "log.csv", drive_log(TRUE, seconds=10))
    found = json.loads(cli("fit", log, *options, "--json").stdout)
    assert {key: found["vehicle"][key] for key in measured} == measured
    assert not measured.keys() & {*found["undetermined"], *(e["name"] for e in found["estimates"])}


def test_a_preset_given_with_set_replaces_the_configs_vehicle(cli, tmp_path):
    (tmp_path / "bench.toml").write_text("vehicle.mass_kg = 1700")
    log = save(tmp_path / "log.csv", drive_log({"preset": "bmw320i"}, 0.3, seconds=5))
    options = "--config", tmp_path / "bench.toml", "--parameter", "steer_lag_s", "--json"
    found = json.loads(cli("fit", log, "--set=vehicle.preset=bmw320i", *options).stdout)
    assert found["vehicle"]["cg_to_front_m"] == load_vehicle({"preset": "bmw320i"}).cg_to_front_m


def test_a_wheelbase_that_outgrows_the_car_points_to_the_logs_units(tmp_path):
    log = drive_log({}, 0.3, seconds=10)
    log["delta_rad"] = 3 * log["delta_rad"]
    with pytest.raises(InputError, match=r"wheelbase of .* check the units"):
        fit(save(tmp_path / "log.csv", log), ["cg_to_front_m", "cg_to_rear_m"])


def test_a_can_log_is_read_through_the_configs_mapping(cli, tmp_path):
    log = three_log()
    (tmp_path / "car.dbc").write_text(
        'VERSION ""\nBU_: A\nBO_ 1 M: 8 A\n SG_ Yaw : 0|15@1+ (0.01,0) [0|0] "deg/s" A\n'
        ' SG_ Left : 15|1@1+ (1,0) [0|0] "" A\n SG_ Ay : 16|16@1- (0.001,0) [0|0] "g" A\n'
        ' SG_ V : 32|16@1+ (0.01,0) [0|0] "km/h" A\n SG_ Hand : 48|16@1- (0.1,0) [0|0] "deg" A\n'
    )
    (tmp_path / "car.toml").write_text(
        "vehicle.steering_ratio = 13\n"
        'link.dbc = "car.dbc"\n[send.M]\nperiod_ms = 10\n[send.M.signals]\nAy = "ay"\nV = "speed"\n'
        'Yaw = { quantity = "yaw_rate", sign = "Left", negative = 0 }\n'
        'Hand = { quantity = "steer_wheel_angle", scale = -1 }'
    )
    (message,) = cantools.database.load_file(tmp_path / "car.dbc").messages
    with can.Logger(tmp_path / "drive.log") as logger:
        for t, steer, speed, yaw, ay in zip(*log.values(), strict=True):
            signals = {"Yaw": abs(np.degrees(yaw)), "Left": int(yaw > 0), "Ay": ay / 9.81}
            data = message.encode(
                signals | {"V": 3.6 * speed, "Hand": -13 * np.degrees(steer)}, strict=False
            )
            logger(can.Message(1.7e9 + t, 1, is_extended_id=False, data=data))
    options = [word for key in THREE for word in ("--parameter", key)]
    done = cli("fit", tmp_path / "drive.log", "--config", tmp_path / "car.toml", "--json", *options)
    assert_three_recovered(load_vehicle(json.loads(done.stdout)["vehicle"]))
    with (tmp_path / "drive.log").open("a") as file:
        file.write("(1700000020.0) can7 001#0000000000000000\n")
    done = cli("fit", tmp_path / "drive.log", "--config", tmp_path / "car.toml", code=2)
    assert "on the channels can7, " in done.stderr
    assert "needs --config" in cli("fit", tmp_path / "drive.log", code=2).stderr
    (tmp_path / "junk.blf").write_text("junk")
    assert (
        "CAN log"
        in cli(
            "fit", tmp_path / "junk.blf", "--config", shipped.CONFIGS / "demo.toml", code=2
        ).stderr
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda log: log.update(t_s=1000 * log["t_s"]), "is t_s in seconds"),
        (lambda log: log.update(ay_mps2=-log["ay_mps2"]), "ay_mps2 runs against the steering"),
        (lambda log: log.pop("yaw_rate_radps"), "no yaw rate"),
    ],
)
def test_a_log_that_cannot_be_right_is_named(tmp_path, change, cause):
    log = drive_log({}, seconds=10)
    change(log)
    with pytest.raises(InputError, match=cause):
        fit(save(tmp_path / "log.csv", log))


@pytest.mark.parametrize(
    ("unseen", "limits"), [("step_80kmh_2deg", (4, 5)), ("swd_80kmh_1p5deg", (4, 6))]
)
def test_fitted_from_the_sedan_it_predicts_an_unseen_commonroad_trace(
    cli, tmp_path, unseen, limits
):
    traces = {path.stem: path for path in REFERENCE.glob("*deg.csv")}
    check = traces.pop(unseen)
    cli("fit", *sorted(traces.values()), "--check", check, "--out", tmp_path / "car.toml")
    reference = np.genfromtxt(check, delimiter=",", names=True)
    inputs = {"steer": reference["delta_rad"], "speed": reference["vx_mps"]}
    drive = Drive(reference["t_s"], inputs, reference["vx_mps"][0])
    table = simulate([load_vehicle({"preset": str(tmp_path / "car.toml")})], drive)
    for name, limit in zip(("yaw_rate_radps", "ay_mps2"), limits, strict=True):
        assert (
            100 * np.linalg.norm(table[name][0] - reference[name]) / np.linalg.norm(reference[name])
            < limit
        )
