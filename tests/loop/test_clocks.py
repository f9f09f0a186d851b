"""The frame schedule, the lockstep handshake, and what a stall does."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import can
import pytest
from e2e.p02 import e2e_p02_check

from hilbench import Bench, InputError, RunError
from hilbench.loop.clock import first_deadline
from hilbench.loop.schedule import first_due_ns
from tests.scripted_ecu import ScriptedEcu


@pytest.fixture
def bus_of(tmp_path, private):
    """A config that sends one message for each of these periods."""

    def make(periods, *overrides, restbus=False):
        lines = ["BU_: A B"]
        for i in range(len(periods)):
            lines += [f"BO_ {i + 1} M{i}: 8 A", ' SG_ S : 16|16@1- (0.01,0) [0|0] "m/s" B']
        lines += ['BA_DEF_ BO_ "GenMsgCycleTime" INT 0 65535;']
        lines += [f'BA_ "GenMsgCycleTime" BO_ {i + 1} {ms};' for i, ms in enumerate(periods)]
        (tmp_path / "bus.dbc").write_text("\n".join(lines) + "\n")
        link = {"dbc": str(tmp_path / "bus.dbc"), "restbus": ["A"] * restbus}
        send = (
            {} if restbus else {f"M{i}": {"signals": {"S": "speed"}} for i in range(len(periods))}
        )
        return private({"link": link, "send": send}, *overrides)

    return make


@pytest.mark.parametrize("restbus", [False, True])
def test_periods_do_not_stretch(bus_of, restbus):
    periods = [10, 20, 100] * 11 + [10, 20]
    with Bench(bus_of(periods, "bench.duration_s=10", restbus=restbus), lockstep=True) as bench:
        summary = bench.run()
    assert [message.frames for message in summary.sent] == [10_000 // ms for ms in periods]


@pytest.mark.parametrize("rate_hz", [100, 500, 1000, 2000, 4000, 5000, 10_000])
def test_deadlines_keep_clear_of_the_kernels_timer(rate_hz):
    for now in range(10**15, 10**15 + 2_000_000, 9_973):
        first = first_deadline(now)
        assert 0 <= first - now < 1_000_000
        phases = {(first + n * 10**9 // rate_hz) % 1_000_000 for n in range(20)}
        assert all(50_000 <= phase <= 950_000 for phase in phases)


def test_no_frame_goes_out_after_the_end(bus_of):
    config = bus_of([300], "bench.duration_s=1")
    with (
        Bench(config) as bench,
        can.Bus(interface="hilbench", channel=config.links["link"].channel) as bus,
    ):
        summary = bench.run()
        frames = list(iter(lambda: bus.recv(0.3), None))
    assert summary.ticks == 1000
    assert len(frames) == summary.frames.sent
    assert len(frames) == 4 or summary.timing == "degraded"


@pytest.mark.parametrize(("restbus", "most"), [(False, 8), (True, 4)])
def test_a_large_schedule_is_staggered(bus_of, restbus, most):
    periods = [10] * 25 + [20] * 20 + [100] * 40
    offsets = first_due_ns(bus_of(periods, "link.bitrate=0", restbus=restbus).mapping, 10**6, True)
    ticks = Counter(
        t for ns, ms in zip(offsets, periods, strict=True) for t in range(ns // 10**6, 200, ms)
    )
    assert max(ticks.values()) == most


def test_a_schedule_that_cannot_be_kept_is_refused(bus_of):
    with pytest.raises(InputError, match=r"link.bitrate = 500000: the messages need 108%"):
        bus_of([1] * 4)
    with pytest.raises(InputError, match=r"send.M0: .* shorter than a tick"):
        bus_of([5], "bench.rate_hz=100")


def test_a_stall_is_counted_and_caught_up_and_spoils_no_counter(tmp_path, shared):
    channel = f"stall-{os.getpid()}"
    (tmp_path / "vw.toml").write_text(
        f"""
        bench.duration_s = 2
        telemetry.endpoint = ""
        link = {{ channel = "{channel}", dbc = "{shared}/can/dbc/vw_mqb.dbc" }}
        [send.ESP_02]
        period_ms = 20
        checksum = {{ scheme = "e2e_p02", data_ids = [0xAA] }}
        """
    )
    command = [sys.executable, "-m", "hilbench", "run", tmp_path / "vw.toml", "--json"]
    with can.Bus(interface="hilbench", channel=channel) as bus:
        process = subprocess.Popen(command, stdout=subprocess.PIPE)
        frames = [bus.recv(120)]
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        process.send_signal(signal.SIGCONT)
        summary = json.loads(process.communicate()[0])
        frames += iter(lambda: bus.recv(0.2), None)
    assert (summary["ticks"], summary["timing"]) == (2000, "degraded")
    assert summary["missed"] >= 290 and summary["lateness_us"]["max"] >= 290_000
    assert len(frames) <= 100 - 13  # of the overdue frames, only the newest went out
    counters = [frame.data[1] & 15 for frame in frames]
    assert counters == [(counters[0] + i) % 16 for i in range(len(frames))]
    assert all(e2e_p02_check(frame.data, bytes([0xAA] * 16)) for frame in frames)


def test_lockstep_waits_for_two_ecus_even_if_one_starts_late(private):
    config = private("")
    channel = config.links["link"].channel
    brakes = ScriptedEcu(channel, ["BRAKE_COMMAND", "ECU_STATUS"])
    adas = ScriptedEcu(channel, ["ACCEL_COMMAND", "STEER_COMMAND"])
    late = threading.Timer(0.5, adas.start)
    with brakes:
        with Bench(config, True, lambda stage: "waiting" in stage and late.start()) as bench:
            summary = bench.run(1)
        adas.__exit__()
    assert {message.accepted for message in summary.received[:4]} == {1 + 100}  # the hold, then 1 s


def test_lockstep_with_an_ecu_on_its_own_clock_is_an_error(private):
    config = private("ecu.start_timeout_s = 0.5")
    with can.Bus(interface="hilbench", channel=config.links["link"].channel) as bus:
        bus.send_periodic(
            can.Message(arbitration_id=0x80, is_extended_id=False, data=bytes(8)), 0.01
        )
        with pytest.raises(RunError, match=r"no ECU joined the lockstep.*its own clock"):
            Bench(config, lockstep=True).__enter__()


def test_a_peer_that_stops_answering_ends_lockstep(private):
    config = private("ecu.step_timeout_s = 1")
    with ScriptedEcu(config.links["link"].channel) as ecu, Bench(config, True) as bench:
        ecu.stopping = True
        with pytest.raises(RunError, match="did not answer the lockstep STEP"):
            bench.run(5)


def test_the_bench_never_talks_over_another_node(private):
    config = private("")
    with can.Bus(interface="hilbench", channel=config.links["link"].channel) as bus:
        bus.send_periodic(can.Message(arbitration_id=0x101, is_extended_id=False), 0.01)
        with pytest.raises(RunError, match=r"already sends WHEEL_SPEEDS \(0x101\)"):
            Bench(config).__enter__()


def test_lifting_two_wheels_makes_the_run_invalid(private):
    tall = "ecu.stub = []\nvehicle.cg_height_m = 1.4\nstart.speed_kph = 80\ndriver.steer_deg = 120"
    with Bench(private(tall), lockstep=True) as bench:
        assert "two wheels were off the road" in bench.run(2).invalid[0]


def test_a_state_that_is_not_finite_stops_the_run(private):
    with Bench(private("ecu.stub = []"), lockstep=True) as bench:
        bench.run(0.1)
        bench.session.rig.record["car"]["motion"]["vx"] = float("nan")
        with pytest.raises(RunError, match=r"stopped being finite at 0\.101 s"):
            bench.run(1)
