"""What the procedures do not ask of the software ECU: its checks, its manners and its files."""

import subprocess
import sys

import numpy as np
import pytest

from firmware_stubs.calibration import load_calibration
from hilbench import Bench

FUNCTIONS = ["esc", "abs", "acc", "aeb", "lka"]
CRUISE = {
    "start": {"speed_kph": 80},
    "driver": {"speed_hold_kph": 80, "lka_on": True},
    "traffic": {"lead": {"gap_m": 40, "speed_kph": 80}},
}


@pytest.fixture(scope="module")
def bench(private):
    with Bench(private({"ecu": {"stub": FUNCTIONS}}), lockstep=True) as opened:
        yield opened


def failed(bench):
    names = {name for name in FUNCTIONS if bench[f"{name}_fault"]}
    assert bool(bench["ecu_fault"]) == bool(names)
    return names


@pytest.mark.parametrize(
    ("fault", "off"),
    [
        ({"kind": "bias", "signal": "yaw_rate_degps", "value": 10}, "esc acc aeb"),
        ({"kind": "bias", "signal": "steer_wheel_angle_deg", "value": 60}, "esc"),
        ({"kind": "stuck", "signal": "wheel_speed_rl", "value": 0}, "esc abs"),
        ({"kind": "bias", "signal": "radar_range_rate_0", "value": -20}, "acc aeb"),
        ({"kind": "drift", "signal": "lane_offset", "value": 0.4}, "lka"),
        ({"kind": "bad_crc", "message": "LANE"}, "lka"),
        ({"kind": "frozen_counter", "message": "RADAR_2"}, "acc aeb"),
        ({"kind": "silence", "message": "IMU"}, "esc abs acc aeb lka"),
        ({"kind": "silence", "message": "WHEEL_PRESSURES"}, ""),
    ],
)
def test_a_fault_switches_off_the_functions_that_need_the_input_until_it_heals(bench, fault, off):
    bench.restart(CRUISE | {"fault": [fault | {"at_s": 1, "for_s": 2}]})
    bench.run(1)
    assert not failed(bench)
    bench.run(1.9)
    assert failed(bench) == set(off.split())
    bench.run(11)
    assert not failed(bench) and bench["ecu_ready"]


def test_the_ignition_clears_a_failed_check(bench):
    bench.restart(CRUISE)
    bench.inject("bias", signal="yaw_rate_degps", value=10, at_s=0.5, for_s=1)
    bench.run(2)
    assert failed(bench)
    bench.play(set={"ignition": 0}, for_s=0.2)
    bench.run(0.5)
    assert not failed(bench)


@pytest.mark.parametrize("mu", ["dry", "snow", "ice"])
def test_a_real_slide_is_not_taken_for_a_sensor_fault(bench, mu):
    swerve = {"at_s": 1, "set": {"steer_deg": 140}, "sine_hz": 0.5, "over_s": 4}
    bench.restart({"road": {"mu": mu}, "start": {"speed_kph": 80}, "event": [swerve]})
    trace = bench.trace("ecu_fault", "esc_active", "sideslip")
    bench.run(8)
    assert not trace["ecu_fault"].any()
    assert np.abs(trace["sideslip_deg"]).max() < 10


def test_lka_holds_a_bend_hands_off_only_while_it_is_on(bench):
    def least_margin(is_on):
        road = {"sections": [{"length_m": 30}, {"length_m": 900, "radius_m": -900}]}
        driver = {"steering": "off", "speed_hold_kph": 90, "lka_on": is_on}
        bench.restart({"road": road, "start": {"speed_kph": 90}, "driver": driver})
        trace = bench.trace("line_margin", "lka_fault")
        bench.run(20)
        assert not trace["lka_fault"].any()
        return trace["line_margin"].min()

    assert least_margin(True) > -0.3 and least_margin(False) < -5


def test_a_calibration_file_is_laid_over_the_sedans(tmp_path):
    (tmp_path / "my.toml").write_bytes(b"\xef\xbb\xbf[aeb]\r\nmargin_m = 2\r\n")
    calibration = load_calibration(str(tmp_path / "my.toml"))
    assert (calibration.aeb.margin_m, calibration.car.wheelbase_m) == (2, 2.7)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[aeb]\nmargin = 2", "aeb.margin: unknown key"),
        ("[aeb]\nmargin_m = 'far'", "must be a number"),
        ("[car]\nsteering_ratio = 0", "must be above zero"),
        ("[aeb", "calibration"),
    ],
)
def test_a_wrong_calibration_is_refused_without_a_traceback(tmp_path, text, words):
    (tmp_path / "my.toml").write_text(text)
    command = [sys.executable, "-m", "firmware_stubs", "--calibration", tmp_path / "my.toml"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and words in done.stderr and "Traceback" not in done.stderr
