import math
import struct

import cantools
import numpy as np
import pytest

from hilbench import frames
from hilbench.signals import codec
from hilbench.signals.codec import ACCEPTED, BAD_LENGTH, BAD_VALUE
from tests.signals.rig import MS, Rig, message, signal

NONE = pytest.approx(math.nan, nan_ok=True)
BYTES = message(
    signal("A", "0|8@1+", "0.1,-10", "m/s2"),
    signal("B", "8|8@1+"),
    signal("C", "16|8@1+"),
    length=3,
)


def commands(bench, name, *payloads):
    found = []
    for payload in payloads:
        assert bench.receive(payload) == ACCEPTED
        found.append(bench[name])
    return found


@pytest.mark.parametrize(
    ("enable", "on", "off"),
    [
        ('"B"', (2, 0), (0, 1)),
        ('["B", "C"]', (0, 1), (0, 0)),
        ("{ B = [3, 4], C = 1 }", (4, 1), (4, 0)),
        ("{ B = [3, 4], C = 1 }", (3, 1), (2, 1)),
    ],
)
def test_a_disabled_command_is_neutral(rig, enable, on, off):
    bench = rig(
        BYTES, f'[receive.M]\nsignals.A = {{ quantity = "accel_request", enable = {enable} }}'
    )
    assert commands(bench, "accel_request", [80, *on], [80, *off]) == [-2, NONE]


def test_vws_no_request_code_is_not_three_metres_per_second_squared(vw):
    entry = '{ quantity = "accel_request", reserved = [2046, 2047] }'
    bench = Rig(vw, f"[receive.ACC_06]\nsignals.ACC_Sollbeschleunigung_02 = {entry}")
    payloads = map(bytes.fromhex, ("1800001404000030", "690F00FE07000020"))
    assert commands(bench, "accel_request", *payloads) == [pytest.approx(-2), NONE]


def test_codes_that_the_dbc_names_as_no_value_are_reserved_by_default(rig):
    text = BYTES + 'VAL_ 256 A 0 "Full braking" 255 "SNA";'
    bench = rig(text, '[receive.M]\nsignals.A = "accel_request"')
    assert commands(bench, "accel_request", [0, 0, 0], [255, 0, 0]) == [-10, NONE]
    bench = rig(text, '[receive.M]\nsignals.A = { quantity = "accel_request", reserved = [] }')
    assert commands(bench, "accel_request", [255, 0, 0]) == [15.5]


def test_sign_and_fraction_are_joined_and_converted(rig):
    text = message(
        signal("A", "0|8@1+", "1.5,0", "deg"),
        signal("F", "8|4@1-", "0.1,0"),
        signal("S", "12|1@1+"),
        length=2,
    )
    entry = '{ quantity = "steer_angle_request", plus = "F", sign = "S" }'
    bench = rig(text, f"[receive.M]\nsignals.A = {entry}")
    angles = commands(bench, "steer_angle_request", [10, 0x03], [10, 0x1F])
    assert np.degrees(angles) == pytest.approx([15.3, -14.9])


def test_scale_and_offset_undo_what_they_do_when_sending(rig):
    entry = '{ quantity = "accel_request", unit = "g", scale = -10, offset = 100 }'
    bench = rig(BYTES, f"[receive.M]\nsignals.B = {entry}")
    assert commands(bench, "accel_request", [0, 90, 0]) == [pytest.approx(9.81)]


def test_one_signal_can_set_several_flags(rig):
    bench = rig(
        BYTES + 'VAL_ 256 B 3 "active" 7 "failed";',
        """[receive.M.signals]
        A = { quantity = "aeb_active", below = -0.5 }
        B = [
            { quantity = "acc_active", equals = ["active", 4] },
            { quantity = "acc_fault", equals = 7 },
        ]""",
    )
    for payload, flags in (([90, 3, 0], [1, 1, 0]), ([100, 7, 0], [0, 0, 1])):
        bench.receive(payload)
        assert [bench["aeb_active"], bench["acc_active"], bench["acc_fault"]] == flags
    assert bench.mapping.commands == {"aeb_active", "acc_active", "acc_fault"}


def test_an_unknown_valve_code_rejects_the_whole_frame(rig):
    valve = '{ quantity = "brake_valve_fl", codes = { build = [0, 9], hold = 5, release = 3 } }'
    bench = rig(BYTES, f'[receive.M]\nsignals = {{ A = "accel_request", B = {valve} }}')
    assert commands(bench, "brake_valve_fl", [80, 5, 0], [80, 9, 0], [80, 3, 0]) == [1, 0, 2]
    assert bench.receive([0, 4, 0]) == BAD_VALUE
    assert (bench["accel_request"], bench["brake_valve_fl"]) == (-2, 2)
    assert bench.codec.latest.tolist() == [-2, 3, 0]


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_non_finite_command_is_rejected_but_not_an_unmapped_one(rig, bad):
    text = message(signal("A", "0|32@1-", unit="m/s2"), signal("B", "32|32@1-"))
    text += "SIG_VALTYPE_ 256 A : 1;\nSIG_VALTYPE_ 256 B : 1;\n"
    bench = rig(text, '[receive.M]\nsignals.A = "accel_request"')
    assert bench.receive(struct.pack("<ff", -1.5, bad)) == ACCEPTED
    assert bench.receive(struct.pack("<ff", bad, 0)) == BAD_VALUE
    assert bench["accel_request"] == -1.5


def test_silence_times_out_once_and_rejected_frames_do_not_hold_it_off(rig):
    bench = rig(BYTES, '[receive.M]\ntimeout_ms = 100\nsignals.A = "accel_request"')
    row = bench.codec.received[0]
    assert not codec.expire(bench.codec, 0, 900 * MS, bench.values)
    bench.receive([80, 0, 0], now_ns=1000 * MS)
    assert [bench.receive(d, now_ns=1090 * MS) for d in ([0, 0], [0] * 4)] == [BAD_LENGTH] * 2
    assert not codec.expire(bench.codec, 0, 1100 * MS, bench.values)
    assert bench["accel_request"] == -2
    assert [codec.expire(bench.codec, 0, ms * MS, bench.values) for ms in (1101, 1102)] == [1, 0]
    assert (bench["accel_request"], row["timed_out"], row["timeouts"]) == (NONE, True, 1)
    bench.receive([70, 0, 0], now_ns=1200 * MS)
    assert (bench["accel_request"], row["timed_out"]) == (-3, False)


@pytest.mark.parametrize(
    ("keys", "cyclic", "timeout_ms"),
    [
        ("", True, 500),
        ("period_ms = 10", True, 100),
        ("period_ms = 50", True, 250),
        ("period_ms = 0", False, 0),
    ],
)
def test_the_time_out_follows_from_the_period(rig, keys, cyclic, timeout_ms):
    row = rig(BYTES, f"[receive.M]\n{keys}").codec.received[0]
    assert (row["cyclic"], row["timeout_ns"]) == (cyclic, timeout_ms * MS)


def test_a_command_is_held_between_its_pages_but_not_for_ever(rig):
    text = message(
        signal("P M", "0|8@1+"),
        signal("A m0", "8|8@1-", unit="m/s2"),
        signal("B m1", "8|8@1+"),
        length=2,
    )
    bench = rig(text, '[receive.M]\ntimeout_ms = 100\nsignals.A = "accel_request"')
    bench.receive([0, 0xFE])
    bench.receive([1, 50], now_ns=50 * MS)
    assert bench["accel_request"] == -2
    bench.receive([1, 50], now_ns=500 * MS)
    assert bench["accel_request"] == NONE


def test_periods_are_measured_from_the_frames_stamps(rig):
    bench = rig(BYTES, "[receive.M]")
    for stamp in (1000, 1010, 1040, 1060):
        bench.receive([0, 0, 0], stamp_ns=stamp)
    row = bench.codec.received[0]
    assert (row["period_min_ns"], row["period_max_ns"], row["last_stamp_ns"]) == (10, 30, 1060)


def test_an_echo_times_the_response_once(rig):
    text = BYTES + message(signal("N", "0|4@1+"), name="IMU", can_id=5)
    bench = rig(
        text,
        """send.IMU = { period_ms = 10, counter = "N" }
        receive.M.echo = { signal = "B", of = "IMU" }""",
    )
    for stamp in (1000, 2000, 3000):
        bench.send()
        codec.mark_sent(bench.codec, 0, stamp)
    responses = []
    for echo, stamp in ((1, 3100), (1, 3200), (2, 3300), (9, 3400)):
        bench.receive([0, echo, 0], stamp_ns=stamp)
        responses.append(bench.codec.received[0]["response_ns"])
    assert responses == [1100, -1, 300, -1]


@pytest.mark.parametrize(
    "can_id", [0x7DF, 256 | frames.EXTENDED, 256 | frames.REMOTE, 256 | frames.ERROR]
)
def test_other_traffic_is_not_mapped(rig, can_id):
    bench = rig(BYTES, "[receive.M]")
    bench.frame["can_id"] = can_id
    assert codec.find(bench.codec, bench.frame) == -1


def test_every_message_of_a_bus_is_found(vw):
    oracle = cantools.database.load_file(vw, strict=False).messages
    bench = Rig(vw, {"receive": {m.name: {} for m in oracle}})
    for m in oracle:
        bench.frame["can_id"] = m.frame_id | frames.EXTENDED * m.is_extended_frame
        assert bench.mapping.received_names[codec.find(bench.codec, bench.frame)] == m.name
        assert not codec.is_own(bench.codec, bench.frame)
