import pickle
import re

import pytest

from hilbench import InputError, load_config, shipped


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[bench]\nrate_Hz = 500", "bench.rate_Hz: unknown key; did you mean rate_hz?"),
        ("[bench]\nrate_hz = 0", "bench.rate_hz = 0: expected float >= 10"),
        ("[bench]\nduration_s = nan", "bench.duration_s = nan: must be a finite number"),
        (
            "[bench]\nrate_hz = 100\nsubstep_s = 0.01\n[vehicle]\npreset = 'roboracer'",
            "too long for the vehicle",
        ),
        ("[road]\nmu = 0", "road.mu: 0.0 is outside 0.01 to 2"),
        ("[road]\nmu = 'wett'", "did you mean wet?"),
        ("[road]\nmu = 0,5", "not valid TOML"),
        ("[driver]\nspeed_kph = 5", "driver.speed_kph: speed_kph can be read but not set"),
        ("[driver]\nsteer = 90", "driver.steer: 90 is outside -30 to 30 rad"),
        ("[driver]\nsteer = [[2, 0], [1, 1]]", "points run backwards"),
        ("[traffic.a]\n[traffic.b]\ngap_m = 'far'", "traffic.b.gap_m = 'far': expected float"),
        (
            "[[event]]\nwhen = 'sped > 3'",
            "event.0: when: no quantity is called sped; did you mean speed?",
        ),
        ("[[event]]\nwhen = '__import__(1)'", "cannot read"),
        ("[[event]]\nafter = 'x'", "no earlier event is called x"),
        ("[[event]]\nset.gear = 'park'\nover_s = 1", "cannot change gradually"),
        ("[ecu]\nstub = ['esp']", "ecu.stub.0 = 'esp': unknown choice; did you mean esc?"),
        ("[ecu]\nstub = []\ncommand = ['x']", "both stub and command"),
        ("[link]\ndbc = 'missing.dbc'", "missing.dbc"),
        ("[link.a]\n[link.b]", "link.b: needs dbc"),
        ("[send.IMU.signals]\nYawRte = 'yaw_rate'", "did you mean YawRate?"),
        ("[vehicle]\nmodel = 'single-track'", "cannot brake single wheels"),
        ("x = " + "[" * 40 + "]" * 40, "nested deeper"),
        ("[[event]]\nset.mu = 1\n" * 600, "limit of 1024 actions"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_cause(tmp_path, text, message):
    (tmp_path / "bench.toml").write_text(text)
    with pytest.raises(InputError, match=f"bench.toml: .*{re.escape(message)}"):
        load_config(tmp_path / "bench.toml")


def test_overrides_reach_into_tables_and_lists():
    config = load_config(None, ["road.mu=ice", "event.1.at_s=2.5", 'ecu.stub=["abs"]'])
    assert (config.scenario.road.mu, config.scenario.event[1].at_s) == ("ice", 2.5)
    assert config.ecu.stub == ["abs"]
    assert config.digest != load_config().digest


@pytest.mark.parametrize("override", ["road.mu", "road.mu=", "=1", "event.9.at_s=1"])
def test_a_malformed_override_is_refused(override):
    with pytest.raises(InputError):
        load_config(None, [override])


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = (shipped.CONFIGS / "demo.toml").read_text()
    (tmp_path / "demo.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_config(tmp_path / "demo.toml").digest == load_config().digest


def test_a_bicycle_can_run_with_functions_that_brake_no_single_wheel():
    config = load_config({"vehicle": {"model": "single-track"}, "ecu": {"stub": ["acc"]}})
    assert pickle.loads(pickle.dumps(config)).vehicle.model == "single-track"
