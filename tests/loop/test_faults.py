"""Each fault, as the ECU sees it on the wire."""

import numpy as np
import pytest
from e2e.p11 import e2e_p11_check

from hilbench import InputError
from tests.scripted_ecu import scripted

WEAVE = "start.speed_kph = 60\n[[event]]\nset.steer_deg = 30\nsine_hz = 0.5\n"
DURING = slice(101, 200)  # the frames of the second second


@pytest.fixture(scope="module")
def rig(private):
    with scripted(private(WEAVE)) as pair:
        yield pair


@pytest.fixture
def run(rig):
    """Three seconds with a fault in the second. Returns the ECU."""

    def play(kind=None, **fault):
        bench, ecu = rig
        ecu.sends["ACCEL_COMMAND"] = {}
        bench.restart()
        if kind:
            bench.inject(kind, at_s=1, for_s=1, **fault)
        play.digest = bench.run(3).digest
        return ecu

    return play


def yaw_rates(ecu):
    return np.array(ecu.values("IMU", "YawRate"))[:295]


@pytest.mark.parametrize(
    ("kind", "fault", "expected"),
    [
        ("bias", {"value": 5}, lambda clean: clean[DURING] + 5),
        ("drift", {"value": 2}, lambda clean: clean[DURING] + 2 * np.arange(1, 100) / 100),
        ("stuck", {"value": -3}, lambda clean: np.full(99, -3)),
        ("delay", {"delay_ms": 200}, lambda clean: clean[81:180]),
    ],
)
def test_signal_faults_change_the_frames_and_not_the_truth(run, kind, fault, expected):
    clean, digest = yaw_rates(run()), run.digest
    faulty = yaw_rates(run(kind, signal="yaw_rate_degps", **fault))
    assert faulty[DURING] == pytest.approx(expected(clean), abs=0.011)
    assert (faulty[:101] == clean[:101]).all() and (faulty[201:] == clean[201:]).all()
    assert run.digest == digest


def test_a_stuck_signal_keeps_the_value_it_had(run):
    clean, stuck = yaw_rates(run()), yaw_rates(run("stuck", signal="yaw_rate"))
    assert np.ptp(stuck[DURING]) == 0
    assert clean[101] < stuck[150] < clean[100]


def test_noise_has_its_deviation_and_follows_its_seed(run):
    def noise(seed):
        return yaw_rates(run("noise", signal="yaw_rate_degps", value=2, seed=seed))

    added = (noise(1) - yaw_rates(run()))[DURING]
    assert added.std() == pytest.approx(2, rel=0.2) and abs(added.mean()) < 0.6
    assert (noise(1) == noise(1)).all() and (noise(1) != noise(2)).any()


@pytest.mark.parametrize(
    ("fault", "lost"), [({"kind": "silence"}, 100), ({"kind": "drop", "value": 0.3}, 30)]
)
def test_frames_go_missing_from_that_message_alone(run, fault, lost):
    ecu = run(message="IMU", **fault)
    missing = len(ecu.frames("WHEEL_SPEEDS")) - len(ecu.frames("IMU"))
    assert missing == pytest.approx(lost, abs=0 if lost == 100 else 12)


def test_delayed_frames_arrive_late_whole_and_in_order(run):
    clean = run().frames("IMU")[:295]
    delayed = run("delay", message="IMU", delay_ms=35).frames("IMU")[:295]
    assert [data for _, data in delayed] == [data for _, data in clean]
    lags = np.array([late[0] - early[0] for late, early in zip(delayed, clean, strict=True)])
    assert lags[DURING] == pytest.approx(0.035) and not lags[210:].any()


def test_a_bad_crc_and_a_frozen_counter_are_only_that(run):
    def inspect(kind):
        frames = [bytearray(data) for _, data in run(kind, message="IMU").frames("IMU")[DURING]]
        return {e2e_p11_check(data, 0x100) for data in frames}, len(
            {data[1] & 15 for data in frames}
        )

    assert inspect("bad_crc") == ({False}, 15)
    assert inspect("frozen_counter") == ({True}, 1)


def test_a_delay_on_the_way_in_delays_the_command(rig):
    bench, ecu = rig

    def first_braking(delay_ms):
        ecu.sends["ACCEL_COMMAND"] = {}
        bench.restart()
        if delay_ms:
            bench.inject("delay", message="receive.*", delay_ms=delay_ms)
        bench.run(1)
        ecu.sends["ACCEL_COMMAND"] = {"AebRequest": -3, "AebActive": 1}
        assert bench.run_until("aeb_active", 1)
        assert not bench.summary().invalid
        return bench.time_s

    assert first_braking(250) - first_braking(0) == pytest.approx(0.25)


def test_a_weak_brake_lasts_until_its_condition_or_until_cleared(drive):
    drive("driver.brake_pedal = 0.5", 0)
    bench = drive.bench
    bench.inject("weak_brake", wheel="fl", value=0.4, until="time > 1")
    dead = bench.inject("weak_brake", wheel="rr")
    bench.run(0.9)
    assert [bench["wheel_pressure_fl_bar"], bench["wheel_pressure_rr_bar"]] == pytest.approx(
        [30, 0], abs=0.01
    )
    bench.clear(dead)
    bench.run(0.9)
    assert [bench["wheel_pressure_fl_bar"], bench["wheel_pressure_rr_bar"]] == pytest.approx(
        [75, 75], abs=0.01
    )


def test_cleared_faults_make_room_for_more(drive):
    drive("", 0)
    for _ in range(600):
        drive.bench.clear(drive.bench.inject("bias", signal="ay", value=1))
        drive.bench.run(0.001)
    for _ in range(32):
        drive.bench.inject("bias", signal="ay", value=1)
    with pytest.raises(InputError, match="limit of 32"):
        drive.bench.inject("bias", signal="ay", value=1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"kind": "bias", "signal": "odometer", "value": 1}, "no message sends odometer"),
        ({"kind": "silence", "message": "imu"}, "did you mean IMU"),
        ({"kind": "bias", "signal": "ay"}, "needs value"),
        ({"kind": "bad_crc", "message": "BRAKE_COMMAND"}, "only to messages that the bench sends"),
        ({"kind": "drop", "message": "IMU", "value": 30}, "0 to 1"),
    ],
)
def test_a_fault_that_would_do_nothing_is_refused(rig, fault, cause):
    with pytest.raises(InputError, match=cause):
        rig[0].inject(**fault)
