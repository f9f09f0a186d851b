"""What every kind of link does alike."""

import threading
import time

import pytest

from hilbench.frames import EXTENDED
from hilbench.links import handshake, wires
from tests.links.far_ends import KINDS, essence, message


def kinds(*names):
    marked = [pytest.param(n, marks=[pytest.mark.vcan] * n.startswith("vcan")) for n in names]
    return pytest.mark.parametrize("kind", marked)


every_link = kinds(*KINDS)

CLASSIC = [
    *(message(0x100 + n, bytes(range(n))) for n in range(9)),
    message(0, bytes(8)),
    message(0x7FF, b"\xff" * 8),
    message(0x123, b"\r\n\x03\x11\x13\x7f\x1a\x04", is_extended_id=True),  # a terminal's own
    message(0x1FFF_FFFF, b"\x00\x01"),
    *(message(can_id, bytes(8)) for can_id in handshake.IDS),
]
FLEXIBLE = [
    message(can_id, bytes(range(n)), is_fd=True, bitrate_switch=switch)
    for n in (0, 8, 12, 16, 20, 24, 32, 48, 64)
    for can_id, switch in ((0x321, False), (0x1234567, True))
]


def trade(loop, far, messages):
    expected = [essence(m) for m in messages]
    sent = loop.counts["sent"]
    loop.send(*messages)
    assert loop.deliver(far, len(messages)) == expected
    loop.until(lambda: loop.counts["sent"] == sent + len(messages))
    for m in messages:
        far.send(m)
    assert loop.receive(len(messages)) == expected


@every_link
def test_classic_frames_cross_unchanged_in_order_and_are_counted(connect, kind):
    loop, far = connect(kind)
    trade(loop, far, CLASSIC)
    counts = {name: loop.counts[name] for name in loop.counts.dtype.names if name != "line"}
    traded = {"up": 1, "sent": len(CLASSIC), "received": len(CLASSIC)}
    assert counts == dict.fromkeys(counts, 0) | traded
    assert loop.links.diagnose("can") is None
    assert loop.notes == []


@kinds("local", "virtual", "serial", "tcp", "vcan-fd")
def test_fd_frames_keep_their_length_and_flags(connect, kind):
    trade(*connect(kind), FLEXIBLE + CLASSIC)


@every_link
def test_a_burst_larger_than_any_batch_loses_nothing(connect, kind):
    trade(*connect(kind), [message(n, n.to_bytes(2)) for n in range(150)])


@every_link
def test_a_frame_is_stamped_between_its_sending_and_its_reading(connect, kind):
    loop, far = connect(kind)
    before = time.monotonic_ns()
    far.send(message(1))
    loop.until(lambda: loop.frames)
    assert before <= loop.frames[0]["stamp_ns"] <= time.monotonic_ns()


@kinds("local", "vcan")
def test_the_stamp_is_that_of_arrival_however_late_the_loop_reads(connect, kind):
    loop, far = connect(kind)
    far.send(message(1))
    time.sleep(0.05)
    read_after = time.monotonic_ns()
    loop.until(lambda: loop.frames)
    assert loop.frames[0]["stamp_ns"] < read_after


@every_link
def test_a_quiet_link_gives_nothing_and_a_frame_ends_the_wait(connect, kind):
    loop, far = connect(kind)
    assert not wires.wait(loop.wires, 1)
    assert wires.receive(loop.wires) == 0
    sender = threading.Timer(0.02, far.send, [message(1)])
    sender.start()
    assert wires.wait(loop.wires, 30_000)
    sender.join()


@kinds("local", "virtual", "slcan", "vcan")
def test_a_remote_frame_is_not_delivered(connect, kind):
    loop, far = connect(kind)
    far.send(message(1, is_remote_frame=True, dlc=8))
    far.send(message(2))
    assert loop.receive(1) == [(2, 0, b"")]


@kinds("local", "virtual", "vcan")
def test_an_error_frame_is_counted_and_not_delivered(connect, kind):
    loop, far = connect(kind)
    far.send(message(0x80, bytes(8), is_error_frame=True))
    far.send(message(2))
    assert loop.receive(1) == [(2, 0, b"")]
    assert loop.counts["error_frames"] == 1


@kinds("virtual", "slcan", "serial", "tcp", "vcan")
def test_listening_hears_who_talks_and_says_nothing(connect, kind):
    loop, far = connect(kind)
    for can_id in (0x123, 0x1234567):
        far.send(message(can_id))
    heard = set()
    for _ in range(300):
        if len(heard := heard | loop.links.listen(0.05)["can"]) == 2:
            break
    assert heard == {0x123, 0x1234567 | EXTENDED}
    assert far.recv(0) is None


@kinds("slcan", "serial", "tcp", "vcan")
def test_an_unplugged_link_is_down_and_comes_back(connect, kind):
    loop, far = connect(kind)
    trade(loop, far, CLASSIC[:1])
    far.unplug()
    loop.until(lambda: loop.notes)
    assert (loop.kinds(), loop.counts["downs"]) == (["link_down"], 1)
    if kind != "tcp":  # whose server still takes connections
        loop.send(message(1), expires_ns=0)
        assert (loop.counts["up"], loop.counts["dropped"]) == (0, 1)
        assert "went down" in loop.links.diagnose("can")
    far.plug()
    loop.until(lambda: "link_up" in loop.kinds())
    far.start()
    trade(loop, far, CLASSIC)
    assert (loop.counts["up"], loop.counts["downs"]) == (1, 1)


@kinds("local", "serial", "tcp")
def test_an_ecu_that_stops_reading_costs_counted_drops_and_no_torn_frame(connect, kind):
    loop, far = connect(kind)
    far.send(message(1))
    loop.receive(1)
    queued = 0
    while not loop.counts["dropped"]:
        burst = [message(queued + n, b"x" * 64, is_extended_id=True) for n in range(50)]
        loop.send(*burst, expires_ns=0)
        queued += len(burst)
    sent = loop.counts["sent"]
    assert sent + loop.counts["dropped"] == queued
    assert [can_id for can_id, *_ in loop.deliver(far, sent)] == [EXTENDED + n for n in range(sent)]
