"""No byte stream or packet upsets the compiled readers. The last test adds bounds checking."""

import os
import socket
import subprocess
import sys
from contextlib import closing

import numba
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilbench.frames import EXTENDED, FD, ID_MASK
from hilbench.links import packets, wires
from hilbench.links.links import Links
from hilbench.links.messages import pack
from tests.links.far_ends import (
    Local,
    Loop,
    Tcp,
    essence,
    message,
    serial_bytes,
    serial_wrap,
    to_frame,
)

END = message(0x1ABCDEF, b"the end.")

messages = st.one_of(
    st.builds(message, st.integers(0, 0x7FF) | st.integers(0, ID_MASK), st.binary(max_size=8)),
    st.builds(
        message,
        st.integers(0, ID_MASK),
        st.binary(max_size=64),
        is_fd=st.just(True),
        bitrate_switch=st.booleans(),
    ),
)
runs = st.builds(bytes.__mul__, st.binary(min_size=1, max_size=3), st.integers(0, 3000))
noise = st.binary(max_size=300) | runs | st.text(max_size=300).map(str.encode)


@pytest.fixture(scope="module")
def line():
    with closing(Tcp()) as far, Links({"can": far.config}) as links:
        far.start()
        yield Loop(links), far


@pytest.fixture(scope="module")
def hub():
    config = Local().config
    with Links({"can": config}) as links, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as s:
        s.connect(packets.bus_address(config.channel))
        s.recv(1)
        yield Loop(links), s


def read_to_end(loop):
    loop.until(lambda: loop.frames and loop.frames[-1]["can_id"] == essence(END)[0])
    assert all(frame["length"] <= 64 for frame in loop.frames)
    return loop.receive(1)[:-1]


def feed(line, *pieces):
    loop, far = line
    for piece in (*pieces, serial_bytes(END)):
        far.write(piece)
        loop.frames.extend(loop.wires["inbox"][: wires.receive(loop.wires)].copy())
    return read_to_end(loop)


def is_sane(can_id, flags, data):
    fits = can_id & ~EXTENDED <= (ID_MASK if can_id & EXTENDED else 0x7FF)
    return fits and (flags & FD or (len(data) <= 8 and not flags))


@given(st.lists(st.tuples(noise, messages), max_size=8), st.integers(1, 500))
def test_every_frame_is_found_in_any_noise_however_it_is_split(line, parts, size):
    stream = b"".join(junk + serial_bytes(m) for junk, m in parts)
    pieces = [stream[i : i + size] for i in range(0, len(stream), size)]
    assert feed(line, *pieces) == [essence(m) for _, m in parts]


@given(messages, st.data())
def test_a_frame_with_a_flipped_bit_is_never_delivered(line, m, data):
    damaged = bytearray(serial_bytes(m))
    damaged[data.draw(st.integers(1, len(damaged) - 2))] ^= 1 << data.draw(st.integers(0, 7))
    assert feed(line, bytes(damaged)) == []


@given(st.integers(0xF0, 0xFF), st.binary(max_size=8) | st.binary(min_size=60, max_size=300))
def test_a_right_crc_does_not_excuse_an_impossible_frame(line, kind, rest):
    assert all(is_sane(*frame) for frame in feed(line, serial_wrap(bytes([kind]) + rest)))


def test_the_shortest_frames_at_full_rate_all_arrive(line):
    shortest = serial_bytes(message(1))[1:]
    assert len(feed(line, b"\0" + shortest * 3000)) == 3000


@given(st.lists(messages, max_size=80))
def test_what_the_bench_encodes_an_independent_decoder_reads(line, sent):
    loop, far = line
    loop.send(*sent)
    assert loop.deliver(far, len(sent)) == [essence(m) for m in sent]


records = st.builds(
    packets.RECORD.pack,
    st.integers(0, 0x900) | st.integers(0, 2**32 - 1),
    st.integers(0, 255),
    st.integers(0, 255),
    st.binary(max_size=64),
    st.integers(-(2**63), 2**63 - 1),
)


@given(st.lists(records, min_size=1).map(b"".join) | runs.filter(len))
def test_no_packet_brings_an_impossible_frame(hub, packet):
    loop, peer = hub
    peer.send(packet)
    peer.send(pack(END))
    assert all(is_sane(*frame) for frame in read_to_end(loop))
    assert (loop.counts["up"], loop.counts["dropped"]) == (1, 0)


def test_all_of_this_holds_under_bounds_checking(hub):
    if numba.config.BOUNDSCHECK:
        with pytest.raises(IndexError):  # so the checking is really on
            wires.queue(hub[0].wires, to_frame(END, link=200), 0)
        return
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
