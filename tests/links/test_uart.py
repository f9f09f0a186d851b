import os
import threading
import time
from contextlib import closing

import pytest
import serial

from hilbench.errors import RunError
from hilbench.links import uart
from hilbench.links.config import LinkConfig
from hilbench.links.links import Links
from tests.links.far_ends import Loop, Serial, Stream, message, serial_bytes

FRAME = serial_bytes(message(0x123, b"\x11\x00\x22"))
DECODED = (0x123, 0, b"\x11\x00\x22")


def test_the_example_in_the_specification_is_what_goes_on_the_wire(connect, request):
    loop, far = connect("serial")
    loop.send(message(0x123, b"\x11\x00\x22"))
    specification = (request.config.rootpath / "docs" / "serial.md").read_text()
    assert os.read(far.fd, 100).hex(" ").upper() in specification


def test_a_frame_that_comes_a_byte_at_a_time_is_read(connect):
    loop, far = connect("serial")
    for byte in FRAME:
        far.write(bytes([byte]))
        loop.tick()
    assert loop.receive(1) == [DECODED]


def test_a_reset_in_the_middle_of_a_frame_costs_that_frame_only(connect):
    loop, far = connect("serial")
    far.write(FRAME[5:] + FRAME + FRAME[:6] + FRAME)  # the port also opened in the middle of one
    assert loop.receive(2) == [DECODED] * 2
    assert loop.counts["garbled"] == 1
    assert "1 frames" in loop.links.diagnose("can")


def test_prints_between_frames_become_notes_that_cannot_drive_a_terminal(connect):
    loop, far = connect("serial")
    far.write(b"boot\r\n" + FRAME + b"gap " + FRAME + "3 °C\n\x1b[31mred\x1b]0;x\n".encode())
    loop.until(lambda: len(loop.notes) == 3)
    assert loop.notes == [("print", "boot"), ("print", "gap 3 °C"), ("print", "red ]0;x")]
    assert (loop.receive(2), loop.counts["garbled"]) == ([DECODED] * 2, 0)


def test_a_wrong_baud_rate_and_silence_are_each_named(connect):
    loop, far = connect("serial")
    assert "no frame has come" in loop.links.diagnose("can")
    far.write(b"\x80\xf8\x00\x78\xfe\x00\x80\x00\xf8\x1e" * 20)
    loop.until(lambda: loop.counts["garbled"])
    assert "wrong baud rate" in loop.links.diagnose("can")


def test_opening_asks_for_low_latency_and_is_silent_until_the_board_has_booted(
    tmp_path, monkeypatch
):
    asked, booted = [], threading.Event()
    monkeypatch.setattr(uart, "_has_modem_lines", lambda _port: True)  # which no pty has
    monkeypatch.setattr(serial.Serial, "set_low_latency_mode", lambda _port, on: asked.append(on))

    def boot():
        while not asked:
            time.sleep(0.01)
        far.write(b"\xff\x03\nfirmware 1.0\n")
        time.sleep(0.1)
        booted.set()
        far.write(FRAME)

    with closing(Serial(tmp_path)) as far:
        threading.Thread(target=boot, daemon=True).start()
        config = LinkConfig(interface="uart", channel=far.config.channel, reset_wait_s=60)
        with Links({"can": config}) as links:
            assert (asked, booted.is_set()) == ([True], True)
            assert links.notes() == [("can", "print", "firmware 1.0")]


def test_the_channel_pty_makes_a_port_for_a_child():
    with Links({"can": LinkConfig(interface="uart", channel="pty")}) as links:
        far, loop = Stream(), Loop(links)
        for _ in range(2):  # the child may restart
            with serial.Serial(links.ecu_environment()["CAN_CHANNEL"]) as port:
                far.fd = port.fileno()
                far.write(FRAME)
                assert loop.receive(1) == [DECODED]
            loop.tick()
        assert loop.counts["downs"] == 0


def test_a_missing_or_busy_port_is_named_with_the_way_out(connect, tmp_path):
    missing = LinkConfig(interface="uart", channel=str(tmp_path / "ttyUSB9"))
    with pytest.raises(RunError, match=r"ttyUSB9: no such port .* plug it in"):
        Links({"can": missing}).__enter__()
    with pytest.raises(RunError, match="another program has it"):
        Links({"can": connect("serial")[1].config}).__enter__()
