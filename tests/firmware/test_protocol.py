"""The C port of the serial protocol, under the address and undefined-behaviour sanitisers."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.firmware.conftest import SOURCES
from tests.links.far_ends import message, serial_bytes, serial_wrap


@pytest.mark.parametrize("max_data", [8, 64])
def test_it_finds_every_frame_in_noise_and_encodes_it_as_specified(need, tmp_path, max_data):
    need(shutil.which("cc"), "a C compiler")
    sources = [Path(__file__).with_name("echo.c"), SOURCES / "hb_serial.c"]
    flags = ["-std=c99", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags += [f"-DHB_MAX_DATA={max_data}", f"-I{SOURCES}"]
    subprocess.run(["cc", *flags, *sources, "-o", tmp_path / "echo"], check=True)

    chance, stream, expected = random.Random(1), b"", b""
    for _ in range(2000):
        data = bytes(chance.choice([0, 0, 10, 255, 7]) for _ in range(chance.randrange(65)))
        can_id = chance.getrandbits(chance.choice([3, 11, 29]))
        good = serial_bytes(message(can_id, data[: chance.choice([8, 64])]))
        flipped = bytearray(good)
        flipped[chance.randrange(1, len(good) - 1)] ^= 1 << chance.randrange(8)
        impossible = serial_wrap(chance.choice([b"\xf8\xff\xff", b"\xf8" + bytes(11), b"\xf9\1\0"]))
        noise = chance.randbytes(chance.randrange(400))
        stream += chance.choice([noise, flipped, impossible, good[:-3], b"text\n"]) + good
        expected += good if max_data == 64 or not good[2] & 2 else b""
    echoed = subprocess.run(tmp_path / "echo", input=stream, capture_output=True, check=True)
    assert echoed.stdout == expected
