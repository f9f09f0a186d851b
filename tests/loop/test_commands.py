"""What each command does to the car, and what keeps a bad one from it."""

import numpy as np
import pytest

from tests.scripted_ecu import scripted

WHEELS = ("fl", "fr", "rl", "rr")


def pressures(bench):
    return [bench[f"wheel_pressure_{wheel}_bar"] for wheel in WHEELS]


def test_a_held_braking_request_stops_the_car_and_never_drives_it_backwards(private):
    with scripted(private("start.speed_kph = 36")) as (bench, ecu):
        ecu.sends["ACCEL_COMMAND"] = {"AccRequest": -8, "AccActive": 1}
        trace = bench.trace()
        bench.run(5)
    stop = np.argmax(trace["speed"] <= 0)
    assert trace["time"][stop] == pytest.approx(1.25 + 0.04, abs=0.03)  # a cycle and the lag
    assert trace["x"].max() == pytest.approx(6.25 + 0.4, abs=0.3)
    assert trace["x"].max() - trace["x"][-1] < 0.015
    assert not trace["wheel_speed_fl"][stop + 10 :].any()
    assert [trace["speed"][-1], trace["ax"][-1]] == pytest.approx([0, 0], abs=1e-6)


@pytest.mark.parametrize(("wanted", "grade"), [(1.5, 0.05), (-2, -0.08), (0, 0.1)])
def test_an_acceleration_request_is_met_on_a_grade(private, wanted, grade):
    with scripted(private(f"start.speed_kph = 50\nroad.grade = {grade}")) as (bench, ecu):
        ecu.sends["ACCEL_COMMAND"] = {"AccRequest": wanted, "AccActive": 1}
        bench.run(2)
        assert bench["accel"] == pytest.approx(wanted, abs=0.02)


def test_torque_reduction_takes_its_share(private):
    with scripted(private("start.speed_kph = 20\ndriver.accelerator = 0.4")) as (bench, ecu):
        ecu.sends["BRAKE_COMMAND"] = {"TorqueReduction": 75}
        bench.run(2)
        assert bench["drive_torque"] == pytest.approx(0.4 * 2500 * 0.25, rel=1e-3)


def test_wheel_pressures_can_be_absolute_added_or_switched(private):
    with scripted(private("driver.brake_pedal = 0.2")) as (bench, ecu):
        ecu.sends["BRAKE_COMMAND"] = {"PressureFL": 10}
        ecu.sends["BRAKE_VALVES"] = {"AddFR": 15, "ValveRL": 1, "ValveRR": 2}
        bench.run(0.1)
        bench.set(brake_pedal=0.4)
        bench.run(0.5)
        assert pressures(bench) == pytest.approx([10, 75, 30, 0], abs=0.01)
        ecu.sends["BRAKE_VALVES"] = {}
        trace = bench.trace("wheel_pressure_rr")
        bench.run(0.5)
        assert pressures(bench) == pytest.approx([10, 60, 60, 60], abs=0.01)
        assert np.diff(trace["wheel_pressure_rr_bar"]).max() <= 6 * 150 / 1000


def test_steering_by_angle_and_by_torque(private):
    with scripted(private('start.speed_kph = 72\n[driver]\nsteering = "off"\nspeed_hold = 20')) as (
        bench,
        ecu,
    ):
        ecu.sends["STEER_COMMAND"] = {"Angle": -12, "AngleEnable": 1}
        bench.run(1)
        assert bench["steer_wheel_angle_deg"] == pytest.approx(-12)
        ecu.sends["STEER_COMMAND"] = {"Torque": 2}
        bench.run(5)
        assert bench["ay"] == pytest.approx(2, rel=0.02)


def test_a_time_out_gives_the_drivers_braking_back(private):
    with scripted(private("driver.brake_pedal = 0.5")) as (bench, ecu):
        ecu.sends["BRAKE_COMMAND"] = {f"Pressure{wheel.upper()}": 0 for wheel in WHEELS}
        bench.run(0.5)
        assert max(pressures(bench)) < 0.01
        del ecu.sends["BRAKE_COMMAND"]
        summary = bench.run(0.5)
        assert pressures(bench) == pytest.approx([75] * 4, abs=0.01)
        (timeout,) = [event for event in bench.events if event.kind == "timeout"]
        assert timeout.time_s == pytest.approx(0.6, abs=0.011)
        assert "BRAKE_COMMAND timed out" in summary.invalid[0]


@pytest.mark.parametrize(
    ("fault", "spoil"),
    [
        ("bad_checksum", lambda data: data.__setitem__(0, data[0] ^ 1)),
        ("bad_length", lambda data: data.pop()),
    ],
)
def test_a_damaged_command_never_reaches_the_plant(private, fault, spoil):
    with scripted(private("start.speed_kph = 50")) as (bench, ecu):

        def damage(name, frame):
            if name == "BRAKE_COMMAND":
                spoil(frame.data)
                frame.dlc = len(frame.data)

        ecu.sends["BRAKE_COMMAND"], ecu.spoil = {"PressureFL": 100}, damage
        trace = bench.trace("wheel_pressure_fl")
        summary = bench.run(1)
    assert not trace["wheel_pressure_fl"].any()
    assert (
        getattr(summary.received[0], fault) == summary.frames.rejected == pytest.approx(100, abs=1)
    )


def test_an_ecu_that_falls_silent_makes_the_run_invalid_unless_its_ignition_is_off(private):
    with scripted(private("")) as (bench, ecu):
        sends, ecu.sends = ecu.sends, {}
        bench.set(ignition=False)
        bench.run(1)
        bench.set(ignition=True)
        bench.run(1)  # it may take its time to boot
        ecu.sends = sends
        assert not bench.run(1).invalid
        ecu.sends = {}
        assert "the ECU was silent" in bench.run(1).invalid[0]
