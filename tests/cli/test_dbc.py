import json

import pytest

DBC = """BO_ 180 SPEED: 3 CAR
 SG_ SPEED : 7|16@0+ (0.01,0) [0|250] "km/h" ECU
 SG_ GEAR : 16|8@1+ (1,0) [0|0] "" ECU
 SG_ LOST : 24|8@1+ (1,0) [0|0] "[bold]" ECU
BO_ 2147483828 WIDE: 12 CAR
 SG_ SERIAL : 32|64@1+ (1,0) [0|0] "" ECU
VAL_ 180 GEAR 3 "[/]drive";
"""


@pytest.fixture
def dbc(tmp_path):
    (tmp_path / "car.dbc").write_text(DBC)
    return tmp_path / "car.dbc"


def test_the_list_holds_faulty_signals_marked(cli, dbc):
    speed, wide = json.loads(cli("dbc", dbc, "--json").stdout)["messages"]
    assert [(m["name"], m["id"], m["extended"]) for m in (speed, wide)] == [
        ("SPEED", 180, False),
        ("WIDE", 180, True),
    ]
    assert [bool(signal["fault"]) for signal in speed["signals"]] == [False, False, True]
    text = cli("dbc", dbc, "--message", "SPEED").stdout
    assert "FAULT: ends outside" in text
    assert "WIDE" not in text


def test_a_frame_decodes_to_physical_values(cli, dbc):
    document = json.loads(cli("dbc", dbc, "--decode", "0B4#07CF03", "--json").stdout)
    assert document["signals"] == {"SPEED": pytest.approx(19.99), "GEAR": 3}
    assert "[/]drive" in cli("dbc", dbc, "--decode", "b4#07.cf.03").stdout


def test_eight_digits_mean_an_extended_id_and_64_bits_stay_exact(cli, dbc):
    frame = "000000B4#00000000FDFFFFFFFFFFFFFF"
    document = json.loads(cli("dbc", dbc, "--decode", frame, "--json").stdout)
    assert document["signals"] == {"SERIAL": 2**64 - 3}


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        ("0B4#07C", "whole bytes"),
        ("0B4#07", "has 3 bytes, not 1"),
        ("0B5#00", "no message has id 0B5"),
    ],
)
def test_a_wrong_frame_is_refused(cli, dbc, frame, cause):
    done = cli("dbc", dbc, "--decode", frame, "--json", code=2)
    assert cause in done.stderr
    assert not done.stdout
