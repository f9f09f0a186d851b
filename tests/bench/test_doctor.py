import json
from dataclasses import replace

import pytest

from hilbench import shipped
from hilbench.bench import doctor
from hilbench.links.config import LinkConfig
from hilbench.links.netdev import Device
from hilbench.results import Percentiles, Rights

LINK = LinkConfig(interface="socketcan", channel="can0", bitrate=500_000)
SOUND = Device("can0", True, False, 100, state="ERROR-ACTIVE", bitrate=500_000, restart_ms=100)


def mends(findings):
    return [finding.mend for finding in findings if finding.status != "ok"]


def test_it_measures_and_gives_every_fault_a_mend(cli):
    report = json.loads(cli("doctor", "--seconds", "0.1", "--json").stdout)
    assert 0 <= report["lateness_us"]["p50"] <= report["lateness_us"]["max"] > 0
    assert all((check["status"] == "ok") == (not check["mend"]) for check in report["checks"])


def test_a_config_whose_interface_is_missing_fails(cli):
    config = shipped.CONFIGS / "socketcan.toml"
    done = cli("doctor", config, "--seconds", "0.01", "--set", "link.channel=vcan_none", code=3)
    assert "sudo ip link add vcan_none type vcan" in done.stdout


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"up": False}, "sudo ip link set can0 up"),
        ({"state": "BUS-OFF"}, "sudo ip link set can0 down"),
        ({"state": "ERROR-PASSIVE"}, "termination"),
        ({"bitrate": 125_000}, "type can bitrate 500000"),
        ({"listen_only": True}, "listen-only off"),
        ({"queue_length": 10}, "sudo ip link set can0 txqueuelen 64"),
        ({"restart_ms": 0}, "restart-ms 100"),
    ],
)
def test_each_fault_of_an_interface_gets_its_command(change, words):
    assert mends(doctor.judge_interface(SOUND, LINK, "fail")) == []
    (mend,) = mends(doctor.judge_interface(replace(SOUND, **change), LINK, "fail"))
    assert words in mend


def test_a_slow_latency_timer_is_found_behind_a_symlink(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "SYSFS", tmp_path)
    timer = tmp_path / "bus/usb-serial/devices/ttyUSB0/latency_timer"
    timer.parent.mkdir(parents=True)
    (tmp_path / "ttyUSB0").touch()
    (tmp_path / "by-id").symlink_to("ttyUSB0")
    timer.write_text("16\n")
    assert mends(doctor.examine_port(tmp_path / "by-id", "fail")) == [f"echo 1 | sudo tee {timer}"]
    timer.write_text("1\n")
    assert mends(doctor.examine_port(tmp_path / "by-id", "fail")) == []


def test_missing_rights_and_late_wake_ups_are_warnings():
    assert len(mends(doctor.judge_rights(Rights()))) == 3
    punctual, late = Percentiles(0.1, 5, 20, 80), Percentiles(0.1, 5, 20, 8000)
    assert doctor.judge_lateness(punctual, 10**6, Rights()).status == "ok"
    assert "real-time priority" in doctor.judge_lateness(late, 10**6, Rights()).mend
