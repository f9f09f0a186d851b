import json
import tomllib

import pytest

from hilbench.signals.draft import draft_config
from hilbench.signals.mapping import Bus, build_mapping

DBC = """BO_ 1 1ST.SENSOR: 8 CAR
 SG_ VehicleSpeed : 0|16@1+ (0.01,0) [0|0] "km/h" ECU
 SG_ YawRate : 16|16@1- (0.01,0) [0|0] "" ECU
BO_ 2 REQUEST: 8 ECU
 SG_ AccelRequest : 0|16@1- (0.01,0) [0|0] "m/s2" CAR
"""


def drafted(dbc, ecu=None):
    config = tomllib.loads(draft_config(dbc, ecu).config)
    buses = [Bus("can", dbc, (), False)]
    return config, build_mapping(
        buses, config.get("send", {}), config.get("receive", {}), dbc.parent
    )


def test_every_real_dbc_gives_a_draft_that_loads(shared):
    files = sorted(shared.glob("can/dbc/*.dbc"))
    assert len(files) == 5
    for dbc in files:
        assert {"speed", "steer_wheel_angle"} <= drafted(dbc)[1].quantities


def test_the_toyota_draft_finds_the_signals_that_matter(shared):
    config, mapping = drafted(shared / "can/dbc/toyota_new_mc_pt_generated.dbc", "DSU")
    assert config["send"]["WHEEL_SPEEDS"]["signals"]["WHEEL_SPEED_RL"] == "wheel_speed_rl"
    assert (
        config["send"]["STEER_ANGLE_SENSOR"]["signals"]["STEER_ANGLE"]["plus"] == "STEER_FRACTION"
    )
    assert config["receive"]["ACC_CONTROL"]["checksum"]["scheme"] == "toyota_sum8"
    assert {"yaw_rate", "ax", "ay"} <= mapping.quantities
    assert mapping.commands == {"accel_request", "brake_force_request"}


def test_the_vw_draft_finds_sign_bits_and_reserved_codes(shared):
    config, _ = drafted(shared / "can/dbc/vw_mqb.dbc")
    assert config["send"]["ESP_02"]["signals"]["ESP_Gierrate"]["sign"] == "ESP_VZ_Gierrate"
    request = config["receive"]["ACC_06"]["signals"]["ACC_Sollbeschleunigung_02"]
    assert request == {"quantity": "accel_request", "reserved": [2046, 2047]}


def test_a_suppliers_abbreviations_and_validity_flags_are_drafted(tmp_path):
    (tmp_path / "a.dbc").write_text("""BO_ 1 EPS: 8 CAR
 SG_ EPS_StrWhlAng : 0|16@1- (0.1,0) [0|0] "deg" ECU
 SG_ EPS_StrWhlAngVld : 16|1@1+ (1,0) [0|0] "" ECU
 SG_ EPS_AlvCnt : 24|4@1+ (1,0) [0|0] "" ECU
BO_ 2 CTRL: 8 ECU
 SG_ AccelReq : 0|16@1- (0.01,0) [0|0] "m/s2" CAR
 SG_ AccelReqActv : 16|2@1+ (1,0) [0|0] "" CAR
VAL_ 1 EPS_StrWhlAngVld 0 "Invalid" 1 "Valid";
VAL_ 2 AccelReqActv 0 "Inactive" 1 "Active" 3 "SNA";
""")
    config, _ = drafted(tmp_path / "a.dbc")
    sent = config["send"]["EPS"]
    assert sent["signals"] == {"EPS_StrWhlAng": "steer_wheel_angle", "EPS_StrWhlAngVld": "Valid"}
    assert sent["counter"] == "EPS_AlvCnt"
    assert config["receive"]["CTRL"]["signals"]["AccelReq"]["enable"] == ["AccelReqActv"]


def test_a_deceleration_is_turned_round_and_each_request_has_its_own_enable(tmp_path):
    (tmp_path / "a.dbc").write_text("""BO_ 2 CTRL: 8 ECU
 SG_ ACC_AccelReq : 0|11@1+ (0.01,-10) [0|0] "m/s2" CAR
 SG_ ACC_Active : 11|1@1+ (1,0) [0|0] "" CAR
 SG_ AEB_DecelReq : 16|8@1+ (0.05,0) [0|0] "m/s2" CAR
 SG_ AEB_DecelReqActive : 24|1@1+ (1,0) [0|0] "" CAR
""")
    signals = drafted(tmp_path / "a.dbc")[0]["receive"]["CTRL"]["signals"]
    assert signals["ACC_AccelReq"] == {"quantity": "accel_request", "enable": ["ACC_Active"]}
    assert signals["AEB_DecelReq"]["scale"] == -1


def test_the_draft_names_the_signals_that_it_leaves_out(tmp_path):
    (tmp_path / "a.dbc").write_text("""BO_ 1 WHEELS: 8 CAR
 SG_ WhlSpdFrntLe : 0|16@1+ (0.01,0) [0|0] "km/h" ECU
 SG_ WhlSpdReRi : 16|16@1+ (0.01,0) [0|0] "km/h" ECU
 SG_ Trusted : 32|1@1+ (1,0) [0|0] "" ECU
""")
    signals = drafted(tmp_path / "a.dbc")[0]["send"]["WHEELS"]["signals"]
    assert signals == {"WhlSpdFrntLe": "wheel_speed_fl", "WhlSpdReRi": "wheel_speed_rr"}
    assert "sent at their start values: Trusted\n" in draft_config(tmp_path / "a.dbc").config


@pytest.fixture
def dbc(tmp_path):
    (tmp_path / 'my "car".dbc').write_text(DBC)
    return tmp_path / 'my "car".dbc'


def test_guesses_are_marked_and_a_unit_is_never_guessed(cli, dbc):
    text = cli("init", dbc).stdout
    config = tomllib.loads(text)
    assert config["link"]["dbc"] == str(dbc)
    assert config["send"]["1ST.SENSOR"]["signals"] == {"VehicleSpeed": "speed"}
    assert config["receive"]["REQUEST"]["signals"] == {"AccelRequest": "accel_request"}
    assert all("# guess" in line for line in text.splitlines() if "signals." in line)
    assert '# signals.YawRate = "yaw_rate"  # guess, but the DBC gives no unit' in text
    assert json.loads(cli("init", dbc, "--json").stdout)["config"] == text


def test_a_saved_draft_finds_its_dbc_and_is_never_overwritten(cli, dbc, tmp_path):
    (tmp_path / "configs").mkdir()
    output = tmp_path / "configs/bench.toml"
    cli("init", dbc, "-o", output)
    assert tomllib.loads(output.read_text())["link"]["dbc"] == f"../{dbc.name}"
    output.write_text("edited")
    assert "exists already" in cli("init", dbc, "-o", output, code=2).stderr
    assert output.read_text() == "edited"


def test_an_unknown_node_is_refused(cli, dbc):
    assert "did you mean ECU" in cli("init", dbc, "--ecu", "ecu1", code=2).stderr
