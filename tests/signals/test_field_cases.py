"""Faults that users of other CAN tools have met."""

import math

import cantools

from hilbench.signals.codec import ACCEPTED, BAD_COUNTER
from tests.signals.rig import Rig, message, signal

NIBBLE = message(signal("C", "0|4@1+"), length=1)
COUNTER = 'counter = { signal = "C", max = 14 }'


def test_a_counter_that_wraps_early_is_accepted(rig):
    bench = rig(NIBBLE, f"[receive.M]\n{COUNTER}")
    assert [bench.receive([c]) for c in (13, 14, 0, 1)] == [ACCEPTED] * 4


def test_a_counter_past_its_early_wrap_is_one_error(rig):
    bench = rig(NIBBLE, f"[receive.M]\n{COUNTER}")
    assert [bench.receive([c]) for c in (13, 14, 15)] == [ACCEPTED, ACCEPTED, BAD_COUNTER]
    assert bench.codec.received[0]["bad_counter"] == 1


def test_the_benchs_own_counter_wraps_early(rig):
    bench = rig(NIBBLE, f"[send.M]\nperiod_ms = 10\n{COUNTER}")
    assert [bench.send()[0] for _ in range(17)] == [*range(15), 0, 1]


def test_a_value_is_rounded_not_truncated(toyota):
    bench = Rig(toyota, '[send.SPEED]\nperiod_ms = 20\nsignals.SPEED = "user_0"')
    assert bench.send(user_0=19.99)[5:7] == b"\x07\xcf"
    bench = Rig(toyota, '[send.SPEED]\nperiod_ms = 20\nsignals.SPEED = "speed"')
    assert bench.send(speed=19.99 / 3.6)[5:7] == b"\x07\xcf"


def test_a_value_too_big_saturates_at_the_field_not_the_declared_range(toyota):
    bench = Rig(
        toyota,
        """[send.KINEMATICS]
        period_ms = 10
        signals = { YAW_RATE = "yaw_rate", ACCEL_X = { raw = 0x155 }, ACCEL_Y = { raw = 0x2AA } }
        """,
    )
    for degrees, raw, saturated in ((200, 1023, 1), (-200, 0, 2), (-10, 471, 2)):
        data = bench.send(yaw_rate=math.radians(degrees))
        assert data == raw.to_bytes(2) + bytes.fromhex("015502AA0000")
        assert bench.codec.sent[0]["saturated"] == saturated


def test_a_start_value_is_raw_and_not_clamped(rig):
    text = 'BO_ 256 M: 1 CAR\n SG_ S : 0|8@1+ (0.5,0) [0|125] "" ECU\n'
    text += 'BA_DEF_ SG_ "GenSigStartValue" INT 0 255;\nBA_ "GenSigStartValue" SG_ 256 S 255;\n'
    assert rig(text, "[send.M]\nperiod_ms = 10").send() == b"\xff"


def test_reverse_goes_out_as_a_magnitude_with_a_direction_flag(vw):
    bench = Rig(
        vw,
        """[send.ESP_19]
        period_ms = 10
        signals.ESP_VL_Radgeschw_02 = "wheel_speed_fl"
        [send.ESP_10]
        period_ms = 10
        signals.ESP_VL_Fahrtrichtung = { quantity = "wheel_speed_fl", below = 0 }
        signals.ESP_VR_Fahrtrichtung = "reversing"
        """,
    )
    oracle = cantools.database.load_file(vw, strict=False)
    speeds = oracle.decode_message("ESP_19", bench.send(0, wheel_speed_fl=-2), scaling=False)
    direction = oracle.decode_message("ESP_10", bench.send(1, reversing=1))
    assert speeds["ESP_VL_Radgeschw_02"] == 960
    assert direction["ESP_VL_Fahrtrichtung"] == direction["ESP_VR_Fahrtrichtung"] == 1
    assert not bench.codec.sent["saturated"].any()


def test_reverse_keeps_its_sign_in_a_signed_signal(rig):
    text = message(signal("V", "0|8@1-", "0.5,0", "m/s"), length=1)
    assert rig(text, '[send.M]\nperiod_ms = 10\nsignals.V = "speed"').send(speed=-2) == b"\xfc"
