"""The ECU's end of each kind of link, written from the specifications with other libraries."""

import os
import select
import socket
import struct
import subprocess
import time
import tty
import uuid
import zlib

import can
import numpy as np
from cobs import cobs

from hilbench.frames import BIT_RATE_SWITCH, EXTENDED, FD, FRAME
from hilbench.links import wires
from hilbench.links.config import LinkConfig

PATIENCE_S = 30


def message(can_id, data=b"", **more):
    more = {"is_extended_id": can_id > 0x7FF, "is_fd": len(data) > 8} | more
    return can.Message(arbitration_id=can_id, data=data, **more)


def essence(m):
    """A message as (can_id, flags, data), the way a FRAME holds it."""
    flags = FD * m.is_fd | BIT_RATE_SWITCH * m.bitrate_switch
    return m.arbitration_id | EXTENDED * m.is_extended_id, flags, bytes(m.data)


def to_frame(m, link=0):
    frame = np.zeros(1, FRAME)[0]
    frame["can_id"], frame["flags"], data = essence(m)
    frame["length"], frame["link"], frame["data"][: len(data)] = len(data), link, list(data)
    return frame


def frame_essence(frame):
    return int(frame["can_id"]), int(frame["flags"]), frame["data"][: frame["length"]].tobytes()


def serial_wrap(body):
    return b"\0" + cobs.encode(body + struct.pack("<I", zlib.crc32(body))) + b"\0"


def serial_bytes(m):
    kind = 0xF8 | m.is_extended_id | m.is_fd << 1 | m.bitrate_switch << 2
    head = struct.pack("<BI" if m.is_extended_id else "<BH", kind, m.arbitration_id)
    return serial_wrap(head + m.data)


def serial_message(chunk):
    body = cobs.decode(chunk)
    assert struct.pack("<I", zlib.crc32(body[:-4])) == body[-4:]
    kind, start = body[0], 5 if body[0] & 1 else 3
    flags = {"is_extended_id": kind & 1, "is_fd": kind & 2, "bitrate_switch": kind & 4}
    flags = {name: bool(value) for name, value in flags.items()}
    return message(int.from_bytes(body[1:start], "little"), body[start:-4], **flags)


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


class Loop:
    """Stands in for the compiled loop, on link 0."""

    def __init__(self, links):
        self.links, self.wires = links, links.wires
        self.counts = links.wires["links"][0]
        self.frames, self.notes = [], []

    def send(self, *messages, expires_ns=wires.NEVER, now_ns=0):
        for m in messages:
            wires.queue(self.wires, to_frame(m), expires_ns)
        wires.flush(self.wires, now_ns)

    def tick(self, now_ns=0):
        wires.wait(self.wires, 2)
        self.frames.extend(self.wires["inbox"][: wires.receive(self.wires)].copy())
        wires.flush(self.wires, now_ns)
        self.notes.extend(note[1:] for note in self.links.notes())

    def until(self, condition, now_ns=0):
        self.tick(now_ns)  # which may compile
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline, (self.counts, self.notes)
            self.tick(now_ns)

    def receive(self, count):
        self.until(lambda: len(self.frames) >= count)
        frames, self.frames = self.frames, []
        return [frame_essence(frame) for frame in frames]

    def deliver(self, far, count):
        """Run until `far` has `count` messages."""
        got = []

        def enough():
            got.extend(iter(lambda: far.recv(0), None))
            return len(got) >= count

        self.until(enough)
        return [essence(m) for m in got]

    def kinds(self):
        return [kind for kind, _ in self.notes]


class OnBus:
    """An ECU that uses python-can."""

    def __init__(self, config):
        self.config, self.bus = config, None

    def start(self):
        self.bus = can.Bus(interface=self.config.interface, channel=self.config.channel, fd=True)
        self.send, self.recv = self.bus.send, self.bus.recv

    def close(self):
        if self.bus:
            self.bus.shutdown()


class Local(OnBus):
    def __init__(self, _folder=None, interface="hilbench"):
        super().__init__(LinkConfig(interface=interface, channel=f"t{uuid.uuid4().hex}", fd=True))


class Vcan(OnBus):
    def __init__(self, _folder=None, fd=False):
        self.name, self.mtu = f"vcan{uuid.uuid4().hex[:8]}", 72 if fd else 16
        super().__init__(LinkConfig(interface="socketcan", channel=self.name, fd=fd))
        self.plug()

    def plug(self):
        ip(f"link add {self.name} mtu {self.mtu} up type vcan")
        self.plugged = True

    def unplug(self):
        super().close()
        ip(f"link del {self.name}")
        self.plugged = False

    def close(self):
        if self.plugged:
            self.unplug()


class Stream:
    """An ECU on a byte stream, whose frames end in `delimiter`."""

    delimiter, to_bytes, to_message = (
        b"\0",
        staticmethod(serial_bytes),
        staticmethod(serial_message),
    )
    fd, unread = None, b""

    def start(self):
        self.unread = b""

    def write(self, data):
        while data:
            data = data[os.write(self.fd, data) :]

    def send(self, m):
        self.write(self.to_bytes(m))

    def recv(self, timeout):
        while True:
            while self.delimiter not in self.unread:
                if not select.select([self.fd], [], [], timeout)[0]:
                    return None
                self.unread += os.read(self.fd, 4096)
            chunk, _, self.unread = self.unread.partition(self.delimiter)
            if chunk and (m := self.to_message(chunk)) is not None:
                return m


class Serial(Stream):
    """On a pty, behind a symlink as in /dev/serial/by-id."""

    def __init__(self, folder):
        self.path = folder / "port"
        self.config = LinkConfig(interface="uart", channel=str(self.path), bitrate=115200, fd=True)
        self.plug()

    def plug(self):
        self.fd, self.slave = os.openpty()
        tty.setraw(self.slave)
        self.path.symlink_to(os.ttyname(self.slave))

    def unplug(self):
        self.path.unlink()
        os.close(self.fd)
        os.close(self.slave)
        self.fd = None

    def close(self):
        if self.fd is not None:
            self.unplug()


class Slcan(Serial):
    """A Lawicel adapter, for classic frames."""

    delimiter = b"\r"

    def __init__(self, folder):
        super().__init__(folder)
        options = {"sleep_after_open": 0}
        self.config = LinkConfig(interface="slcan", channel=str(self.path), options=options)
        self.commands = []

    def to_bytes(self, m):
        head = f"T{m.arbitration_id:08X}" if m.is_extended_id else f"t{m.arbitration_id:03X}"
        if m.is_remote_frame:
            head = head.replace("t", "r").replace("T", "R")
        return f"{head}{m.dlc}{m.data.hex()}\r".encode()

    def to_message(self, chunk):
        text = chunk.decode()
        if text[0] not in "tT":
            return self.commands.append(text)
        end = 9 if text[0] == "T" else 4
        return message(int(text[1:end], 16), bytes.fromhex(text[end + 1 :]), is_extended_id=end > 4)


class Tcp(Stream):
    def __init__(self, _folder=None):
        self.server, self.connection = socket.create_server(("127.0.0.1", 0)), None
        self.server.settimeout(PATIENCE_S)
        url = f"socket://127.0.0.1:{self.server.getsockname()[1]}"
        self.config = LinkConfig(interface="uart", channel=url, bitrate=0, fd=True)

    def start(self):
        super().start()
        self.connection, _ = self.server.accept()
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.fd = self.connection.fileno()

    def plug(self):
        pass

    def unplug(self):
        if self.connection:
            self.connection.close()

    def close(self):
        self.unplug()
        self.server.close()


KINDS = {
    "local": Local,
    "virtual": lambda _folder: Local(interface="virtual"),
    "slcan": Slcan,
    "serial": Serial,
    "tcp": Tcp,
    "vcan": Vcan,
    "vcan-fd": lambda _folder: Vcan(fd=True),
}
