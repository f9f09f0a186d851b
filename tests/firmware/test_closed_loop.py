"""The C ACC follows the car of configs/uart.toml: 20 m/s, so 5 m + 1.8 s * 20 m/s behind it."""

import subprocess

import pytest

from hilbench import Bench, load_config, shipped

GAP_M = 41.0


@pytest.fixture
def cortex_m(build, monkeypatch):
    monkeypatch.setenv("BUILD", str(build("cortex-m", "arm-none-eabi-gcc", "qemu-system-arm")))
    return load_config(shipped.CONFIGS / "uart.toml").private()


def follow(bench):
    summary = bench.run(15)
    assert bench["gap"] == pytest.approx(GAP_M, rel=0.05)
    assert bench["speed"] == pytest.approx(20, abs=0.2)
    assert (summary.invalid, summary.frames.rejected, summary.frames.dropped) == ([], 0, 0)
    return summary.digest


def test_the_config_fits_115200_baud():
    config = load_config(shipped.CONFIGS / "uart.toml")
    assert config.links["link"].bitrate == 115200
    assert config.bus_loads["link"] == pytest.approx(100 * 18 * 10 / 115200)


def test_on_a_cortex_m_it_settles_at_its_gap_and_lets_go_when_its_radar_falls_silent(cortex_m):
    with Bench(cortex_m, lockstep=True) as bench:
        follow(bench)
        bench.inject("silence", message="RADAR")
        bench.run(0.3)
        assert (bench["acc_active"], bench["acc_fault"]) == (0, 1)

        digests = set()
        for _ in range(2):
            bench.restart()
            digests.add(bench.run(1).digest)
        assert len(digests) == 1


def test_on_a_cortex_m_it_also_runs_on_its_own_timer(cortex_m):
    with Bench(cortex_m) as bench:
        assert bench.run_until("acc_active > 0.5", timeout_s=20)
        assert bench.run_until("speed_kph < 88", timeout_s=20)
        assert bench.summary().response_us is not None


@pytest.fixture
def linux(build):
    overrides = {
        "link": {"interface": "socketcan", "channel": "vcan0", "bitrate": 500_000},
        "ecu": {"command": [str(build("linux", "cc") / "acc")]},
    }
    return load_config(shipped.CONFIGS / "uart.toml", overrides).private()


@pytest.mark.vcan
def test_built_for_linux_it_settles_at_its_gap_over_socketcan(linux):
    with Bench(linux, lockstep=True) as bench:
        follow(bench)


@pytest.mark.vcan
def test_lockstep_waits_for_a_full_transmit_queue_and_loses_nothing(linux):
    together = {"send": {name: {"offset_ms": 0} for name in ("VEHICLE", "RADAR")}}
    room_for_two = "dev vcan0 root tbf rate 8kbit burst 17 limit 32"  # and the STEP makes three
    with Bench(linux.replace(together), lockstep=True) as bench:
        subprocess.run(f"tc qdisc add {room_for_two}".split(), check=True)
        try:
            summary = bench.run(0.3)
        finally:
            subprocess.run(f"tc qdisc del {room_for_two}".split(), check=True)
    assert (summary.invalid, summary.frames.dropped) == ([], 0)
