import pytest

from hilbench.errors import InputError
from hilbench.frames import BIT_RATE_SWITCH, EXTENDED, FD
from hilbench.links.config import LinkConfig, check_interface, frame_seconds, load
from tests.links.far_ends import message, serial_bytes

MS = 1_000_000


@pytest.mark.parametrize("length", range(9))
def test_a_classic_frame_takes_the_textbook_worst_case(length):
    one_bit_a_second = LinkConfig(bitrate=1)
    assert frame_seconds(one_bit_a_second, 1, length, 0) == 55 + 10 * length
    assert frame_seconds(one_bit_a_second, 1 | EXTENDED, length, 0) == 80 + 10 * length


def test_only_the_data_phase_of_an_fd_frame_switches_rate():
    config = LinkConfig(bitrate=500_000, fd=True, data_bitrate=2_000_000)
    # 17 bits to BRS and 4 to stuff them, 13 at the end; 517 bits, 129 to stuff them, 32 of checks.
    assert frame_seconds(config, 1, 64, FD | BIT_RATE_SWITCH) == pytest.approx(34 / 5e5 + 678 / 2e6)
    assert frame_seconds(config, 1, 64, FD) == pytest.approx(712 / 5e5)


def test_can_shares_one_wire_and_a_uart_has_one_each_way():
    sent, received = [(1, 8, 0, 10 * MS), (2, 8, 0, 0)], [(3, 8, 0, 20 * MS)]
    assert load(LinkConfig(bitrate=500_000), sent, received) == pytest.approx(150 * 135 / 5e5)
    bits = 10 * len(serial_bytes(message(1, bytes(8))))
    uart = LinkConfig(interface="uart", bitrate=115200)
    assert load(uart, sent, received) == pytest.approx(100 * bits / 115200)
    assert load(LinkConfig(bitrate=0), sent, received) == 0


@pytest.mark.parametrize("key, value", [("xonxoff", True), ("bytesize", 7), ("baudrate", 9600)])
def test_a_serial_option_that_would_spoil_frames_or_the_schedule_is_refused(key, value):
    harmless = {"xonxoff": False, "bytesize": 8, "parity": "E", "rtscts": True}
    check_interface(LinkConfig(interface="uart", options=harmless))
    with pytest.raises(InputError, match=f"options.{key}"):
        check_interface(LinkConfig(interface="uart", options=harmless | {key: value}))
