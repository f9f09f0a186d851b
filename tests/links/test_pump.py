import errno
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import can
import pytest
from can.interfaces.virtual import VirtualBus

from hilbench.errors import InputError, RunError
from hilbench.links.config import LinkConfig
from hilbench.links.links import Links
from hilbench.links.pump import open_bus
from tests.links.far_ends import PATIENCE_S, Slcan, essence, message

BURST = [message(n) for n in range(30)]


@pytest.fixture
def driver_queue(monkeypatch):
    """Gives the adapter room for ten frames. Each release makes room for one more."""
    room, send = threading.Semaphore(10), VirtualBus.send

    def limited(bus, msg, timeout=None):
        if not room.acquire(blocking=False):
            raise can.CanOperationError("No buffer space available", errno.ENOBUFS)
        send(bus, msg, timeout)

    monkeypatch.setattr(VirtualBus, "send", limited)
    return room


def test_field_case_4_a_burst_waits_for_a_full_driver_queue_to_drain(connect, driver_queue):
    loop, far = connect("virtual")
    loop.send(*BURST)
    got = loop.deliver(far, 10)
    driver_queue.release(20)
    assert got + loop.deliver(far, 20) == [essence(m) for m in BURST]
    loop.until(lambda: loop.counts["sent"] + loop.counts["dropped"] == 30)
    assert loop.counts["dropped"] == 0


def test_field_case_4_a_bus_that_never_drains_is_a_fault_in_words(connect, driver_queue):
    loop, far = connect("virtual")
    loop.send(*BURST, expires_ns=500_000_000)
    loop.until(lambda: loop.counts["dropped"] == 20)
    assert loop.counts["sent"] == len(loop.deliver(far, 10)) == 10
    assert "no node acknowledges" in loop.links.diagnose("can")


def test_an_adapter_in_bus_off_is_down_until_it_recovers(connect, monkeypatch):
    loop, _ = connect("virtual")
    monkeypatch.setattr(VirtualBus, "state", can.BusState.ERROR)
    loop.until(lambda: loop.notes)
    assert (loop.kinds(), loop.counts["up"]) == (["bus_off"], 0)
    assert "wrong bit rate" in loop.links.diagnose("can")
    monkeypatch.undo()
    loop.until(lambda: loop.kinds() == ["bus_off", "link_up"])


def test_frames_that_the_loop_had_no_room_for_are_counted(connect):
    loop, far = connect("virtual")
    for _ in range(6000):
        far.send(message(1))
    (adapter_queue,) = (queue for queue in far.bus.channel if queue is not far.bus.queue)
    while not adapter_queue.empty():
        threading.Event().wait(0.01)
    loop.until(lambda: loop.counts["received"] + loop.counts["overflow"] == 6000)
    assert loop.counts["overflow"] > 0


def test_the_adapter_is_given_the_bit_rate_and_survives_a_damaged_line(connect):
    loop, far = connect("slcan")
    far.write(b"tXYZ\r")
    far.send(message(2))
    assert loop.receive(1) == [(2, 0, b"")]
    assert (loop.counts["error_frames"], loop.counts["downs"]) == (1, 0)
    far.recv(0)
    assert "S6" in far.commands  # 500 kbit/s, in the Lawicel protocol


def test_an_slcan_adapter_is_given_the_data_bit_rate(tmp_path):
    with closing(Slcan(tmp_path)) as far:
        arguments = far.config.bus_arguments() | {"fd": True, "data_bitrate": 5_000_000}
        with open_bus(arguments):
            far.recv(0.1)
        assert {"S6", "Y5"} <= set(far.commands)


def test_can_fd_is_refused_on_a_driver_that_has_none():
    config = LinkConfig(interface="serial", channel="loop://", fd=True)
    with pytest.raises(InputError, match="has no CAN FD"):
        Links({"can": config}).__enter__()


def test_closing_closes_the_adapter_and_leaves_no_process(connect):
    children = Path(f"/proc/self/task/{threading.get_native_id()}/children")
    before = children.read_text()
    loop, far = connect("slcan")
    assert children.read_text() != before
    loop.links.__exit__()
    assert children.read_text() == before
    far.recv(0)
    assert far.commands[-1] == "C"


def test_a_killed_bench_leaves_no_pump_even_one_stuck_in_its_driver(tmp_path):
    with closing(Slcan(tmp_path)) as far:
        script = (
            "from hilbench.links.links import *; Links({'can': LinkConfig(interface='slcan', "
            f"channel={far.config.channel!r}, options=dict(sleep_after_open=600))}}).__enter__()"
        )
        with subprocess.Popen([sys.executable, "-c", script]) as bench:
            children = Path(f"/proc/{bench.pid}/task/{bench.pid}/children")
            while not children.read_text():
                assert bench.poll() is None
                time.sleep(0.05)
            command_line = Path(f"/proc/{children.read_text().split()[0]}/cmdline")
            time.sleep(0.2)
            bench.kill()
        deadline = time.monotonic() + PATIENCE_S
        while command_line.exists() and command_line.read_bytes():
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_a_missing_adapter_and_a_wrong_option_are_told_apart(tmp_path):
    config = LinkConfig(interface="slcan", channel=str(tmp_path / "none"))
    with pytest.raises(RunError, match=r"cannot open slcan .*none.*plugged in"):
        Links({"can": config}).__enter__()
    with pytest.raises(InputError, match="check `channel`, `bitrate` and `options`"):
        Links({"can": LinkConfig(interface="slcan", channel="")}).__enter__()
