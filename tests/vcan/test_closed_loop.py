import subprocess
import sys
import time

import can
import cantools
import numpy as np
import pytest

from hilbench import Bench, RunError, load_config, shipped
from hilbench.bench import doctor
from tests.links.far_ends import PATIENCE_S, ip

pytestmark = pytest.mark.vcan

PATIENT = {"ecu": {"start_timeout_s": 300, "step_timeout_s": 60}}


@pytest.fixture
def config():
    return load_config(shipped.CONFIGS / "socketcan.toml", PATIENT).private()


@pytest.fixture
def open_loop():
    """The C firmware's two sensor messages, with no ECU to wait for."""
    config = load_config(shipped.CONFIGS / "uart.toml")
    tables = {key: table for key, table in config.tables.items() if key not in ("ecu", "receive")}
    tables["link"] = {"interface": "socketcan", "channel": "vcan0"}
    tables["link"]["dbc"] = str(shipped.ROOT / "dbc" / "mini_acc.dbc")
    return load_config(tables).private()


def test_the_software_ecu_drives_as_on_the_local_bus_bit_for_bit(config):
    digests = []
    for link in ({}, {"interface": "hilbench"}):
        with Bench(config.replace({"link": link}), lockstep=True) as bench:
            summary = bench.run(2)
            assert (bench["acc_active"], summary.invalid, summary.frames.dropped) == (1, [], 0)
            digests.append(summary.digest)
    assert digests[0] == digests[1]


def test_candump_decodes_in_cantools_to_the_values_of_the_plant(open_loop):
    database = cantools.database.load_file(open_loop.links["link"].dbc)
    with Bench(open_loop, lockstep=True) as bench:
        command = ["candump", "-L", "-n", "50", "vcan0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as candump:
            while candump_is_deaf():
                time.sleep(0.05)
            trace = bench.trace("speed", "radar_range_0")
            bench.set(brake_pedal=0.3)
            bench.run(0.5)
            lines = candump.communicate(timeout=PATIENCE_S)[0].splitlines()
    frames = [line.split()[-1].split("#") for line in lines]
    decoded = [database.decode_message(int(i, 16), bytes.fromhex(data)) for i, data in frames]
    assert np.ptp(trace["speed"]) > 0.5
    for signal, quantity in (("Speed", "speed"), ("Range", "radar_range_0")):
        heard = np.array([signals[signal] for signals in decoded if signal in signals])
        # Every 20th tick, from wherever the bench staggered the message to.
        errors = [np.abs(heard - trace[quantity][offset::20]).max() for offset in range(20)]
        assert min(errors) <= 0.005 + 1e-9


def candump_is_deaf():
    with open("/proc/net/can/rcvlist_all") as receivers:
        return receivers.read().count("raw") < 2


def test_the_bench_does_not_talk_over_a_node_with_one_of_its_ids(open_loop):
    with can.Bus(interface="socketcan", channel="vcan0") as other:
        other.send_periodic(can.Message(arbitration_id=0x110, is_extended_id=False), 0.01)
        with pytest.raises(RunError, match="already sends VEHICLE"), Bench(open_loop):
            pass
        assert {bytes(m.data) for m in iter(lambda: other.recv(0), None)} <= {b""}


def test_a_link_that_goes_down_makes_the_run_invalid_and_comes_back(open_loop):
    with Bench(open_loop) as bench:
        bench.run(0.05)
        ip("link set vcan0 down")
        try:
            bench.run(0.2)
        finally:
            ip("link set vcan0 up")
        for _ in range(300):
            if "link_up" in [event.kind for event in bench.events]:
                break
            bench.run(0.1)
        sent = bench.summary().frames.sent
        summary = bench.run(0.2)
    assert "a link was down" in summary.invalid[0]
    assert summary.frames.sent > sent


def test_doctor_finds_the_interface():
    assert doctor.Finding("vcan0", "ok", "up, virtual, CAN FD") in doctor.examine(None, 0.01).checks


def test_where_the_kernel_has_vcan_with_vcan_boots_nothing():
    script = 'cansend vcan0 123##0AA && echo "$WITH_VCAN_MODE $1"; exit 7'
    command = [sys.executable, "-m", "hilbench.vcan", "sh", "-c", script, "sh", "a 'b"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (7, "native a 'b\n")
