import math

import cantools
import numpy as np
import pytest

from hilbench import frames
from hilbench.errors import InputError
from hilbench.quantities import GEARS
from hilbench.signals import codec
from tests.signals.rig import Rig, message, signal

NAN = math.nan


@pytest.fixture
def byte(rig):
    """Send values through a one-byte signal, and return the bytes."""

    def send(entry, quantity, values, scale="1,0", unit="", extra=""):
        text = message(signal("S", "0|8@1+", scale, unit), length=1) + extra
        bench = rig(text, f"[send.M]\nperiod_ms = 10\nsignals.S = {entry}")
        return [bench.send(**{quantity: value})[0] for value in values]

    return send


@pytest.mark.parametrize(
    ("unit", "quantity", "si"),
    [
        *((unit, "speed", 100 / 3.6) for unit in ("km/h", "kph", "KPH", "Unit_KiloMeterPerHour")),
        *((unit, "ax", 100) for unit in ("m/s^2", "m/s2", "m/s²", "[m/s/s]")),
        *((unit, "yaw_rate", math.radians(100)) for unit in ("deg/s", "°/s", "deg/sec")),
        ("mph", "speed", 44.704),
        ("Unit_ForceOfGravi", "ay", 981),
        ("%", "throttle", 1),
        ("bar", "master_pressure", 1e7),
        ("MPa", "master_pressure", 1e8),
    ],
)
def test_a_quantity_is_converted_to_the_signals_unit(byte, unit, quantity, si):
    assert byte(f'"{quantity}"', quantity, [si], unit=unit) == [100]


def test_unit_scale_and_offset_correct_a_dbc(byte):
    entry = '{ quantity = "ay", unit = "g", scale = -10, offset = 100 }'
    assert byte(entry, "ay", [9.81, -19.62], unit="m/s2") == [90, 120]


@pytest.mark.parametrize(
    ("entry", "raw"),
    [("21", 2), ('"Active"', 3), ('"active"', 3), ('{ value = "drive" }', 4), ("{ raw = 9 }", 9)],
)
def test_constants_are_physical_named_or_raw(byte, entry, raw):
    names = 'VAL_ 256 S 3 "Active" 4 "drive";'
    assert byte(entry, "speed", [0], "0.5,20", extra=names) == [raw]


def test_a_64_bit_constant_and_saturation_are_exact(rig):
    text = message(
        signal("A", "0|64@1+"), signal("B", "64|64@1+"), signal("C", "128|64@1-"), length=24
    )
    config = f'[send.M]\nperiod_ms = 1\nsignals = {{ A = {2**63 - 3}, B = "user_0", C = "user_0" }}'
    bench = rig(text, config)
    assert np.frombuffer(bench.send(user_0=1e30), "<u8").tolist() == [
        2**63 - 3,
        2**64 - 1,
        2**63 - 1,
    ]
    assert np.frombuffer(bench.send(user_0=-math.inf), "<u8").tolist()[1:] == [0, 2**63]


def test_a_flag_follows_its_thresholds(byte):
    entry = '{ quantity = "speed", above = 36, below = 72, unit = "km/h", on = 7, off = 2 }'
    assert byte(entry, "speed", [9.9, 10.1, 19.9, 20.1, NAN]) == [2, 7, 7, 2, 2]


def test_no_target_is_the_given_value_or_else_far_away(byte):
    given = '{ quantity = "radar_range_1", absent = 250 }'
    assert byte(given, "radar_range_1", [30, NAN], unit="m") == [30, 250]
    assert byte('"radar_range_1"', "radar_range_1", [NAN], unit="m") == [255]
    assert byte('"radar_range_rate_1"', "radar_range_rate_1", [NAN], "1,-100", "m/s") == [100]


def test_saturation_stops_short_of_reserved_codes(byte):
    listed = '{ quantity = "speed", reserved = [254, 255] }'
    named = 'VAL_ 256 S 253 "Maximum" 254 "Init" 255 "Fehler";'
    absent = '{ quantity = "gap", absent_raw = 255 }'
    assert byte(listed, "speed", [254, 999], unit="m/s") == [253, 253]
    assert byte('"speed"', "speed", [999], unit="m/s", extra=named) == [253]
    assert byte(absent, "gap", [999, NAN], unit="m") == [254, 255]


def test_a_reserved_code_inside_the_range_is_stepped_over(rig, byte):
    text = message(signal("S", "0|8@1-", unit="m/s2"), length=1) + 'VAL_ 256 S 255 "SNA";'
    bench = rig(text, '[send.M]\nperiod_ms = 1\nsignals.S = "ax"')
    assert [bench.send(ax=ax)[0] for ax in (-100, -1.2, -0.8, 100)] == [156, 254, 0, 100]
    assert byte('{ quantity = "gap", absent = 250 }', "gap", [249.9, 252], unit="m") == [249, 252]


def test_a_short_message_is_fd_only_if_asked(rig):
    for keys, flags in (("", 0), ("fd = true", frames.FD | frames.BIT_RATE_SWITCH)):
        assert rig(message(), f"[send.M]\nperiod_ms = 1\n{keys}").codec.sent[0]["flags"] == flags


def test_choices_go_out_in_the_dbcs_codes(byte, toyota):
    entry = '{ quantity = "gear", codes = { park = 9, reverse = 7, neutral = 5, drive = 3 } }'
    assert byte(entry, "gear", range(4)) == [9, 7, 5, 3]
    assert byte('"gear"', "gear", range(4)) == [0, 1, 2, 3]
    bench = Rig(toyota, '[send.GEAR_PACKET]\nperiod_ms = 1\nsignals.GEAR = "gear"')
    sent = {gear: bench.send(gear=number)[1] for number, gear in enumerate(GEARS)}
    assert sent == {"park": 32, "reverse": 16, "neutral": 8, "drive": 0}


@pytest.mark.parametrize(
    ("keys", "signs"), [("", [0, 1]), (", negative = 0", [1, 0]), (", scale = -1", [1, 0])]
)
def test_a_sign_bit_carries_the_sign(vw, keys, signs):
    entry = f'{{ quantity = "yaw_rate", sign = "ESP_VZ_Gierrate"{keys} }}'
    bench = Rig(vw, f"[send.ESP_02]\nperiod_ms = 20\nsignals.ESP_Gierrate = {entry}")
    oracle = cantools.database.load_file(vw, strict=False)
    for degrees, sign in zip((12.34, -12.34), signs, strict=True):
        sent = oracle.decode_message("ESP_02", bench.send(yaw_rate=math.radians(degrees)))
        assert (sent["ESP_Gierrate"], sent["ESP_VZ_Gierrate"]) == (pytest.approx(12.34), sign)


def test_a_two_sided_quantity_without_its_sign_is_noted_and_counted(vw):
    bench = Rig(vw, '[send.ESP_02]\nperiod_ms = 20\nsignals.ESP_Gierrate = "yaw_rate"')
    bench.send(yaw_rate=-0.1)
    assert bench.codec.sent[0]["saturated"] == 1
    assert any("is sign = missing" in note for note in bench.mapping.notes)


@pytest.mark.parametrize("fine", ["16|4@1-", "16|4@1+"])
def test_summed_signals_add_up_to_the_value(rig, tmp_path, fine):
    text = message(signal("A", "0|12@1-", "1.5,0", "deg"), signal("F", fine, "0.1,0", "deg"))
    entry = '{ quantity = "steer_wheel_angle", plus = "F" }'
    bench = rig(text, f"[send.M]\nperiod_ms = 1\nsignals.A = {entry}")
    oracle = cantools.database.load_file(tmp_path / "car.dbc").messages[0]
    for degrees in np.linspace(-20, 20, 332):
        sent = oracle.decode(bench.send(steer_wheel_angle=math.radians(degrees)))
        assert sent["A"] + sent["F"] == pytest.approx(degrees, abs=0.0501)
    assert bench.codec.sent[0]["saturated"] == 0
    bench.send(steer_wheel_angle=1e3)
    assert bench.codec.sent[0]["saturated"] == 1


PAGED = message(
    signal("PAGE M", "0|8@1+"),
    signal("A m1", "8|8@1+"),
    signal("B m4", "8|8@1+"),
    signal("ALL", "16|8@1+"),
    length=3,
)
PAGED += 'BA_ "GenSigStartValue" SG_ 256 B 77;'


def test_pages_go_out_in_turn_unless_the_multiplexer_is_fixed(rig):
    config = '[send.M]\nperiod_ms = 1\nsignals.A = "user_0"\nsignals.ALL = 9\n'
    bench, fixed = rig(PAGED, config), rig(PAGED, config + "signals.PAGE = 1")
    assert [[*bench.send(user_0=5)] for _ in range(3)] == [[1, 5, 9], [4, 77, 9], [1, 5, 9]]
    assert [[*fixed.send(user_0=5)] for _ in range(2)] == [[1, 5, 9]] * 2


def test_a_signal_on_a_page_that_is_never_sent_is_refused(rig):
    with pytest.raises(InputError, match="B is on no page that is sent"):
        rig(PAGED, "[send.M]\nperiod_ms = 1\nsignals = { PAGE = 1, B = 3 }")


def test_nested_multiplexers_send_every_signal(rig, tmp_path):
    text = message(
        signal("C m1", "16|8@1+"),
        signal("D m2", "16|8@1+"),
        signal("INNER m3M", "8|8@1+"),
        signal("OUTER M", "0|8@1+"),
        signal("E m0", "8|16@1+"),
        length=3,
    )
    for line in ("C INNER 1-1", "D INNER 2-5", "INNER OUTER 3-3", "E OUTER 0-0"):
        text += f"SG_MUL_VAL_ 256 {line};\n"
    bench = rig(text, "[send.M]\nperiod_ms = 1\nsignals = { C = 11, D = 22, E = 333 }")
    oracle = cantools.database.load_file(tmp_path / "car.dbc").messages[0]
    assert [oracle.decode(bench.send()) for _ in range(3)] == [
        {"OUTER": 0, "E": 333},
        {"OUTER": 3, "INNER": 1, "C": 11},
        {"OUTER": 3, "INNER": 2, "D": 22},
    ]
    described = bench.mapping.describe(0, 256, bytes([3, 4, 8]))
    assert described == ("M", {"OUTER": (3, 3, ""), "INNER": (4, 4, ""), "D": (8, 8, "")})


def test_an_event_message_is_due_at_first_and_when_its_bits_change(rig):
    bench = rig(PAGED, '[send.M]\nperiod_ms = 0\nsignals = { A = "user_0", B = "user_1" }')

    def due(**quantities):
        bench.set(**quantities)
        return [[*bench.send()] for _ in range(3) if codec.changed(bench.codec, 0, bench.values)]

    assert due() == [[1, 0, 0], [4, 0, 0]]
    assert due(user_1=0.4) == []
    assert due(user_1=0.6) == [[4, 1, 0]]


def test_an_fd_frame_is_flagged_and_padded_to_a_length_that_exists(rig):
    bench = rig(
        message(signal("S", "72|8@1+"), can_id=0x12345, length=10),
        "[send.M]\nperiod_ms = 1\nsignals.S = 5",
    )
    assert bench.send() == bytes(9) + b"\5\0\0"
    assert bench.frame["can_id"] == 0x12345 | frames.EXTENDED
    assert bench.frame["flags"] == frames.FD | frames.BIT_RATE_SWITCH
