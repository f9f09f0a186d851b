"""The Toyota and VW configs close the loop with an ECU that knows only that car's DBC."""

import sys
from pathlib import Path

import pytest

import hilbench

HERE = Path(__file__).resolve().parent
DBCS = {"toyota": "toyota_new_mc_pt_generated.dbc", "vw_mqb": "vw_mqb.dbc"}


@pytest.fixture(params=DBCS)
def bench_with(request, shared):
    def make(*functions):
        dbc = shared / "can/dbc" / DBCS[request.param]
        command = [sys.executable, str(HERE / "real_car_ecu.py"), request.param, str(dbc)]
        config = hilbench.load_config(
            HERE.parents[1] / f"configs/{request.param}.toml",
            {"link": {"dbc": str(dbc)}, "ecu": {"command": [*command, *functions]}},
        )
        assert config.mapping.notes == []
        return hilbench.Bench(config.private(), lockstep=True)

    return make


def test_acc_settles_at_its_gap_and_aeb_stops_short(bench_with):
    with bench_with("acc", "aeb") as bench:
        bench.run(30)
        assert bench["speed_kph"] == pytest.approx(72, rel=0.02)
        assert bench["gap"] == pytest.approx(5 + 1.8 * 20, rel=0.05)
        assert (bench["acc_active"], bench["aeb_active"]) == (1, 0)
        summary = bench.run()
        assert (bench["aeb_active"], bench["standstill"], bench["contact"]) == (1, 1, 0)
    assert not summary.invalid
    assert summary.frames.received > 3000
    assert summary.frames.rejected == 0


def test_without_aeb_the_car_hits_the_lead(bench_with):
    with bench_with("acc") as bench:
        assert bench.run_until("contact", timeout_s=40)
        assert bench["time"] > 30
        assert bench["impact_speed_kph"] > 20


def test_an_ecu_that_asks_for_nothing_leaves_the_car_coasting(bench_with):
    """Its idle frames hold values that would accelerate or brake hard if taken as requests."""
    with bench_with() as bench:
        trace = bench.trace("accel")
        bench.run(3)
        assert -0.6 < trace["accel"][500:].min() <= trace["accel"][500:].max() < 0
