import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import can
import pytest

from hilbench.errors import InputError, RunError
from hilbench.links import packets, records, wires
from hilbench.links.config import LinkConfig
from hilbench.links.handshake import DONE, JOIN, STEP
from hilbench.links.links import Links
from hilbench.links.messages import pack
from tests.links.far_ends import PATIENCE_S, Local, Loop, essence, message, to_frame


@pytest.fixture
def join():
    """join(far): one more bus on the same channel."""
    with ExitStack() as stack:
        yield lambda far, **more: stack.enter_context(
            can.Bus(interface="hilbench", channel=far.config.channel, **more)
        )


def test_peers_hear_each_other_but_not_themselves(connect, join):
    loop, far = connect("local")
    others = [join(far) for _ in range(3)]
    far.send(message(7, b"abc"))
    assert loop.receive(1) == [(7, 0, b"abc")]
    assert [essence(other.recv(PATIENCE_S)) for other in others] == [(7, 0, b"abc")] * 3
    assert far.recv(0) is None
    assert loop.counts["sent"] == 0


def test_filters_echoes_and_timestamps_are_those_of_python_can(connect, join):
    loop, far = connect("local")
    picky = join(far, can_filters=[{"can_id": 2, "can_mask": 0x7FF}], receive_own_messages=True)
    before = time.time()
    loop.send(message(1), message(2))
    heard = picky.recv(PATIENCE_S)
    assert (heard.arbitration_id, heard.is_rx, heard.channel) == (2, True, far.config.channel)
    assert before - 0.01 <= heard.timestamp <= time.time() + 0.01
    picky.send(message(2))
    assert not picky.recv(0).is_rx


def test_a_bus_opens_before_the_bench_and_outlives_it(join):
    far = Local()
    bus = join(far)
    for can_id in (1, 2):
        bus.send(message(0x7FF))  # with no bench, this vanishes
        assert bus.recv(0.02) is None
        with Links({"can": far.config}) as links:
            loop = Loop(links)
            time.sleep(0.01)
            bus.send(message(can_id))
            assert loop.receive(1) == [(can_id, 0, b"")]
            loop.send(message(9))
            assert loop.deliver(bus, 1) == [(9, 0, b"")]


def test_what_a_peer_sent_just_before_leaving_arrives_and_the_link_stays_up(connect):
    loop, far = connect("local")
    loop.send(message(9))  # which it never reads
    far.send(message(1))
    far.close()
    loop.send(message(9))
    assert loop.receive(1) == [(1, 0, b"")]
    loop.tick()
    assert (loop.counts["up"], loop.counts["sent"], loop.notes) == (1, 2, [])


def test_a_last_frame_arrives_from_a_peer_that_left_frames_unread(connect):
    loop, far = connect("local")
    with can.Bus(interface="hilbench", channel=far.config.channel) as brief:
        loop.send(message(1))
        brief.send(message(2))
    assert loop.receive(1) == [(2, 0, b"")]


def test_a_listener_that_falls_behind_costs_nobody_else_a_frame(connect, join):
    loop, far = connect("local")
    listener = join(far)
    far.send(message(1))
    loop.receive(1)
    for _ in range(5000):
        loop.send(message(2), expires_ns=0)
        assert far.recv(PATIENCE_S)
    assert (loop.counts["sent"], loop.counts["dropped"]) == (5000, 0)
    assert len(list(iter(lambda: listener.recv(0), None))) < 5000


def test_a_sender_that_never_reads_cannot_fill_the_queue_of_the_others(connect, join):
    loop, far = connect("local")
    join(far).send(message(1))
    loop.receive(1)
    for _ in range(10_000):
        loop.send(message(2))
        assert far.recv(PATIENCE_S)
    assert loop.counts["dropped"] > 0


def test_in_lockstep_the_answer_to_a_step_arrives_whole_with_its_done(connect):
    loop, far = connect("local")
    far.send(message(JOIN, bytes(8)))
    loop.receive(1)
    loop.send(message(STEP, bytes(8)))
    assert far.recv(PATIENCE_S).arbitration_id == STEP
    far.send(message(1))
    assert wires.receive(loop.wires) == 0
    far.send(message(DONE, bytes(8)))
    assert wires.receive(loop.wires) == 2
    far.send(message(2))
    assert wires.receive(loop.wires) == 1


def test_held_frames_leave_when_the_ecu_waits_for_an_answer_to_them(connect):
    loop, far = connect("local")
    far.send(message(JOIN, bytes(8)))
    loop.receive(1)
    loop.send(message(STEP, bytes(8)))
    far.recv(PATIENCE_S)
    far.send(message(1))
    far.recv(0)
    assert wires.receive(loop.wires) == 1


def test_a_flood_is_read_in_bounded_pieces_and_starves_no_other_peer(connect, join):
    loop, far = connect("local")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as flooder:
        flooder.connect(packets.bus_address(far.config.channel))
        flooder.recv(1)
        quiet = join(far)
        quiet.send(message(2))
        heard = set()
        for _ in range(3):
            while len(heard) < 2:
                try:
                    flooder.send(pack(message(1)) * packets.BATCH, socket.MSG_DONTWAIT)
                except BlockingIOError:
                    break
            count = wires.receive(loop.wires)
            assert count <= records.INBOX
            heard |= set(loop.wires["inbox"]["can_id"][:count])
    assert heard == {1, 2}


def test_a_full_bus_refuses_in_words_and_a_freed_place_is_used_again(connect, join):
    loop, far = connect("local")
    for _ in range(records.MAX_PORTS - 1):
        join(far)
    with pytest.raises(can.CanError, match="is full"):
        join(far)
    far.close()
    loop.tick()
    late = join(far)
    loop.send(message(1))
    assert loop.deliver(late, 1) == [(1, 0, b"")]
    assert loop.kinds() == ["refused"]


def test_each_side_refuses_a_peer_of_another_user(connect, join, monkeypatch):
    loop, far = connect("local")
    address, me = packets.bus_address(far.config.channel), os.geteuid()
    monkeypatch.setattr(packets, "bus_address", lambda _channel: address)
    monkeypatch.setattr(os, "geteuid", lambda: me + 1)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stranger:
        stranger.connect(address)
        assert stranger.recv(1) == b""
    loop.until(lambda: "refused" in loop.kinds())

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as impostor:
        address += b"-impostor"
        impostor.bind(address)
        impostor.listen()
        join(far).send(message(1))
        with impostor.accept()[0] as connection:
            assert connection.recv(100) == b""


def test_a_busy_channel_is_named_and_free_again_at_once():
    config = Local().config
    with Links({"a": config}), pytest.raises(RunError, match=f"{config.channel}.* is busy"):
        Links({"a": config}).__enter__()
    with Links({"a": config}) as links:
        assert links.listen(1000) == {"a": set()}


@pytest.mark.parametrize(
    "bad", [message(1, bytes(9), is_fd=False), message(0x800, is_extended_id=False)]
)
def test_a_frame_that_can_cannot_carry_is_refused(connect, bad):
    with pytest.raises(can.CanOperationError):
        connect("local")[1].send(bad)


def test_several_links_keep_their_frames_apart(join):
    a, b = Local(), Local()
    with Links({"a": a.config, "b": b.config}) as links:
        loop, bus_a, bus_b = Loop(links), join(a), join(b)
        wires.queue(links.wires, to_frame(message(5), link=1), wires.NEVER)
        bus_b.send(message(6))
        loop.until(lambda: loop.frames)
        assert [(frame["link"], frame["can_id"]) for frame in loop.frames] == [(1, 6)]
        assert (bus_a.recv(0), bus_b.recv(PATIENCE_S).arbitration_id) == (None, 5)


def test_a_child_joins_by_its_environment_and_loads_no_numba_or_numpy():
    script = (
        "import sys; sys.modules['numpy'] = sys.modules['numba'] = None; import can\n"
        "with can.Bus() as bus: bus.send(can.Message(arbitration_id=3, is_extended_id=False))"
    )
    with Links({"can": LinkConfig(channel=f"00{os.getpid()}")}) as links:
        environment = os.environ | links.ecu_environment()
        subprocess.run([sys.executable, "-c", script], env=environment, check=True)
        assert Loop(links).receive(1) == [(3, 0, b"")]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (LinkConfig(interface="socketcn"), "did you mean socketcan"),
        (LinkConfig(channel="x" * 200), "at most 80 bytes"),
        (LinkConfig(interface="uart", channel="loop://"), "socket://"),
        (LinkConfig(interface="uart", channel="x", options={"parity": "Q"}), "parity"),
    ],
)
def test_a_wrong_link_table_is_bad_input(config, words):
    with pytest.raises(InputError, match=f"link: .*{words}"), Links({"can": config}):
        pass
