"""The whole bench on a pumped adapter."""

import can
import pytest
from can.interfaces.virtual import VirtualBus

from hilbench import Bench, RunError, load_config, shipped
from tests.links.far_ends import Local


def test_field_case_4_the_plant_runs_on_and_a_bus_that_never_drains_ends_the_run(monkeypatch):
    def refuse(_bus, _message, _timeout=None):
        raise can.CanOperationError("No buffer space available", 105)

    tables = load_config(shipped.CONFIGS / "uart.toml").tables
    link = {"interface": "virtual", "channel": Local().config.channel}
    link["dbc"] = str(shipped.ROOT / "dbc" / "mini_acc.dbc")
    with Bench(load_config({"link": link, "send": tables["send"]}).private()) as bench:
        bench.run(0.1)
        monkeypatch.setattr(VirtualBus, "send", refuse)
        with pytest.raises(RunError, match=r"bus fault.*no node acknowledges"):
            bench.run(30)
        summary = bench.summary()
    assert summary.ticks > 500
    assert summary.frames.dropped > 0
    assert (summary.timing, bool(summary.invalid)) == ("degraded", True)
