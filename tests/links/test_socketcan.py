import socket
import struct
import subprocess
from contextlib import closing

import pytest

from hilbench.errors import RunError
from hilbench.links import netdev, wires
from hilbench.links.config import LinkConfig
from hilbench.links.links import Links
from tests.links.far_ends import Vcan, essence, ip, message

vcan = pytest.mark.vcan
BURST = [message(n, bytes(8)) for n in range(30)]


def report(far, kind, data=bytes(8)):
    """Send an error frame as a driver would. The classes are those of linux/can/error.h."""
    far.bus.socket.send(struct.pack("=IB3x8s", socket.CAN_ERR_FLAG | kind, 8, data))


def throttle(far, rate):
    """Give the interface a queue of ten frames, as most drivers have."""
    command = f"tc qdisc add dev {far.name} root tbf rate {rate} burst 32 limit 160"
    subprocess.run(command.split(), check=True)


@vcan
def test_field_case_4_a_burst_waits_for_a_full_transmit_queue(connect):
    loop, far = connect("vcan")
    throttle(far, "8kbit")
    loop.send(*BURST)
    assert loop.counts["sent"] < 30
    assert loop.deliver(far, 30) == [essence(m) for m in BURST]
    assert (loop.counts["sent"], loop.counts["dropped"]) == (30, 0)


@vcan
def test_field_case_4_a_queue_that_never_drains_is_a_fault_in_words(connect):
    loop, far = connect("vcan")
    throttle(far, "8bit")
    loop.send(*BURST, expires_ns=10)
    wires.flush(loop.wires, 9)
    assert loop.counts["dropped"] == 0
    wires.flush(loop.wires, 10)
    assert loop.counts["dropped"] == 30 - loop.counts["sent"] > 0
    assert "no node acknowledges" in loop.links.diagnose("can")


@vcan
def test_frames_that_the_kernel_had_no_room_for_are_counted(connect):
    loop, far = connect("vcan")
    for _ in range(4000):
        far.bus.socket.send(bytes(16))
    while wires.receive(loop.wires):
        pass
    far.send(message(1))  # the count comes with the next frame
    loop.receive(1)
    assert loop.counts["overflow"] == 4001 - loop.counts["received"] > 0


@vcan
def test_bus_off_takes_the_link_down_until_the_restart(connect):
    loop, far = connect("vcan")
    report(far, 0x40)
    loop.until(lambda: loop.notes)
    assert (loop.kinds(), loop.counts["up"], loop.counts["downs"]) == (["bus_off"], 0, 1)
    report(far, 0x100)
    loop.until(lambda: loop.kinds() == ["bus_off", "link_up"])


@vcan
@pytest.mark.parametrize(
    ("kind", "data", "words"),
    [
        (0xA0, bytes(8), "no node acknowledges"),
        (0x88, b"\0\0\x80\x19\0\0\0\0", "no node acknowledges"),  # an error in the ACK slot
        (0x04, b"\0\x20\0\0\0\0\0\0", "no node acknowledges"),  # passive from sending alone
        (0x88, b"\0\0\x04\0\0\0\0\0", "wrong bit rate"),  # a stuff error
    ],
)
def test_error_frames_are_put_into_words(connect, kind, data, words):
    loop, far = connect("vcan")
    report(far, kind, data)
    loop.until(lambda: loop.counts["error_frames"])
    assert words in loop.links.diagnose("can")


@vcan
def test_an_interface_set_down_and_up_reconnects(connect):
    loop, far = connect("vcan")
    ip(f"link set {far.name} down")
    loop.until(lambda: loop.notes)
    assert loop.notes == [("link_down", f"{far.name} went down: network is down")]
    ip(f"link set {far.name} up")
    loop.until(lambda: "link_up" in loop.kinds())
    far.bus.shutdown()
    far.start()
    loop.send(message(1))
    assert loop.deliver(far, 1) == [(1, 0, b"")]


@vcan
def test_the_command_in_the_error_mends_the_interface():
    with closing(Vcan()) as far:
        links = Links({"can": LinkConfig(interface="socketcan", channel=far.name, fd=True)})
        with pytest.raises(RunError, match="not set up for CAN FD") as error, links:
            pass
        subprocess.run(str(error.value).split("`")[1].replace("sudo ", ""), shell=True, check=True)
        with links:
            assert links.wires["links"][0]["up"]


@pytest.mark.parametrize(("name", "words"), [("vcan_none", "with-vcan"), ("lo", "plug")])
def test_a_missing_interface_is_named_with_the_way_out(name, words):
    with pytest.raises(RunError, match=f"no CAN interface '{name}'.*{words}"):
        Links({"can": LinkConfig(interface="socketcan", channel=name)}).__enter__()


def test_a_controller_at_another_bit_rate_is_refused():
    device = netdev.Device("can0", up=True, fd=False, queue_length=10, bitrate=250_000)
    config = LinkConfig(interface="socketcan", channel="can0", bitrate=500_000)
    assert "250000" in netdev.fault(device, config)
    assert "can0 type can bitrate 500000" in netdev.setup_command(device, config)
    assert netdev.fault(device, LinkConfig(bitrate=250_000)) is None
