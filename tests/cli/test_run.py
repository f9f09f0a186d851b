import json
import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from hilbench import shipped


@pytest.fixture
def channel():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def alone(channel):
    return ["--set", f"link.channel={channel}", "--set", 'telemetry.endpoint=""']


def processes_on(channel):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            if f"CAN_CHANNEL={channel}".encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.02)
    return holds()


def start(*arguments):
    """A real-time run of the demo, once its clock is going."""
    command = [sys.executable, "-m", "hilbench", "run", "--json", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any("acc_active on" in line for line in process.stderr)
    return process


def with_ecu(tmp_path, command):
    (tmp_path / "bench.toml").write_text(f"[ecu]\ncommand = {json.dumps(command)}")
    return tmp_path / "bench.toml"


def test_json_holds_the_documented_keys_and_nothing_else_is_on_stdout(cli, alone):
    summary = json.loads(cli("run", "--json", "--set", "bench.duration_s=1", *alone).stdout)
    assert (summary["ticks"], summary["sim_s"], summary["clock"]) == (1000, 1, "realtime")
    assert summary["wall_s"] >= 0.99
    for latency in ("lateness_us", "work_us", "response_us"):
        figures = [summary[latency][key] for key in ("p50", "p99", "p999", "max")]
        assert figures == sorted(figures) and figures[-1] > 0
    assert summary["frames"]["sent"] > 0 < summary["frames"]["received"]
    assert summary.keys() >= {"missed", "timing", "digest", "books"}


@pytest.mark.parametrize("name", ["demo", "aeb", "split_mu"])
def test_the_examples_run_and_end_with_their_books(cli, alone, name):
    done = cli("run", shipped.CONFIGS / f"{name}.toml", "--lockstep", *alone)
    assert "of the flow" in done.stdout and "Contact" not in done.stdout
    assert "_active on" in done.stderr and "did not fit" not in done.stdout


def test_a_wrong_config_is_exit_2(cli, tmp_path):
    done = cli("run", tmp_path / "none.toml", "--json", code=2)
    assert "none.toml: No such file" in done.stderr and not done.stdout


@pytest.mark.parametrize("clock", [[], ["--lockstep"]])
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo booting; sleep 99", "start_timeout_s"),
        ("echo booting; exit 7", "exited with status 7"),
        ("(echo booting; sleep 99) | sed ''", "start_timeout_s"),  # sed prints through C's stdio
    ],
)
def test_an_ecu_that_never_answers_is_exit_3_with_its_output(
    cli, tmp_path, alone, channel, clock, script, cause
):
    config = with_ecu(tmp_path, ["sh", "-c", script])
    done = cli("run", config, "--set", "ecu.start_timeout_s=1", *clock, *alone, code=3)
    assert cause in done.stderr and "\n  booting" in done.stderr
    assert eventually(lambda: not processes_on(channel))


def test_an_ecu_that_cannot_be_started_is_exit_2(cli, tmp_path, alone):
    done = cli("run", with_ecu(tmp_path, ["./absent"]), *alone, code=2)
    assert "ecu.command: cannot run ./absent" in done.stderr


def test_an_ecu_that_dies_is_exit_3_with_the_summary(alone, channel):
    process = start(*alone)
    os.kill(*processes_on(channel), signal.SIGKILL)
    out, err = process.communicate()
    assert process.returncode == 3 and "ended by signal 9" in err
    assert json.loads(out)["invalid"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_the_summary_and_leaves_no_ecu(alone, channel, number):
    process = start(*alone)
    process.send_signal(number)
    out, err = process.communicate()
    assert process.returncode == 128 + number and "Traceback" not in err
    assert 0 < json.loads(out)["ticks"] < 20_000
    assert not processes_on(channel)


def test_kill_9_leaves_no_process_of_the_ecu_and_blocks_no_start(cli, tmp_path, alone, channel):
    config = with_ecu(tmp_path, ["sh", "-c", f"sleep 99 & {sys.executable} -m firmware_stubs; :"])
    process = start(config, "--set", "driver={acc_on=true,acc_set_speed=9}", *alone)
    assert len(processes_on(channel)) == 3
    assert channel in cli("run", *alone, code=3).stderr  # the channel is busy
    process.kill()
    process.communicate()
    assert eventually(lambda: not processes_on(channel))
    cli("run", "--lockstep", *alone)


def test_help_and_the_bus_plugin_load_no_numba():
    code = (
        "import sys, hilbench.cli.main, hilbench.links.local_bus; sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_check_prints_the_bus_load(cli):
    (link,) = json.loads(cli("check", shipped.CONFIGS / "demo.toml", "--json").stdout)["links"]
    frames_per_s = 4 * 100 + 3 * 50 + 7 * 25
    assert link["load"] == pytest.approx(frames_per_s * 135 / 500_000)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("link.interface=socketcn", "did you mean socketcan"),
        ('ecu.command=["./absent"]', "ecu.command: ./absent is missing"),
    ],
)
def test_check_does_not_pass_what_cannot_start(cli, tmp_path, override, cause):
    assert cause in cli("check", with_ecu(tmp_path, ["sh"]), "--set", override, code=2).stderr


def test_the_summary_names_a_signal_that_saturates(cli, alone):
    short = ["--set", "bench.duration_s=0.1", "--lockstep"]
    large = ["--set", "send.WHEEL_SPEEDS.signals.SpeedRL={quantity='wheel_speed_rl',scale=99}"]
    assert "values did not fit SpeedRL." in cli("run", *short, *large, *alone).stdout


def test_check_live_shows_the_signs_of_a_left_turn_and_of_braking(cli, alone):
    live = json.loads(
        cli("check", shipped.CONFIGS / "demo.toml", "--live", "--json", *alone).stdout
    )["live"]
    signals = {row["name"]: row["readings"] for row in live["signals"]}
    turning = signals["IMU.YawRate"][1]
    assert turning["value"] == pytest.approx(live["truth"]["yaw_rate_degps"][1], abs=0.1)
    assert turning["raw"] == pytest.approx(100 * turning["value"]) and turning["raw"] > 500
    assert signals["IMU.AccelX"][2]["value"] < -1


def test_check_live_names_a_wrong_checksum_and_a_wrong_scale(cli, alone):
    wrong = ["--set", "receive.ECU_STATUS.checksum.data_id=1", "--set", "ecu.start_timeout_s=3"]
    wrong += ["--set", "send.IMU.signals.AccelY={quantity='ay',scale=1e4}"]
    done = cli("check", shipped.CONFIGS / "demo.toml", "--live", *wrong, *alone, code=3)
    assert "ECU_STATUS:" in done.stderr and "frames with a wrong checksum" in done.stderr
    assert "IMU.AccelY cannot hold" in done.stderr
