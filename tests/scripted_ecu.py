"""An ECU inside the test, for the shipped DBC: it sends what the test tells it to, in lockstep."""

import threading
from contextlib import contextmanager

import can
import cantools

import hilbench
from firmware_stubs.wire import DBC, Wire
from hilbench.links.handshake import DONE, JOIN, RESET, STEP

DATABASE = cantools.database.load_file(DBC)


class ScriptedEcu(threading.Thread):
    def __init__(self, channel, messages=None, peer=0):
        super().__init__(daemon=True)
        self.bus, self.wire, self.peer = (
            can.Bus(interface="hilbench", channel=channel),
            Wire(),
            peer,
        )
        names = messages or [name for name, m in self.wire.outbound.items() if m.period_ms]
        self.sends = {name: {} for name in names}  # message to signals; one left out is silent
        self.spoil = lambda name, frame: None
        self.heard = []  # (seconds, message, data)
        self.stopping = False

    def run(self):
        waiting = []
        while not self.stopping:
            if not (frame := self.bus.recv(0.05)):
                continue
            if frame.arbitration_id == RESET:
                self.heard.clear()
                self._reply(JOIN, [frame.data[0], self.peer, *bytes(6)])
            elif frame.arbitration_id == STEP:
                now = int.from_bytes(frame.data, "little") / 1e9
                self.heard += [(now, *each) for each in waiting]
                waiting.clear()
                for name, signals in self.sends.items():
                    answer = self.wire.outbound[name].frame(dict(signals))
                    answer = can.Message(
                        arbitration_id=answer.arbitration_id,
                        is_extended_id=False,
                        data=bytes(answer.data),
                    )
                    self.spoil(name, answer)
                    self.bus.send(answer)
                self._reply(DONE, [*frame.data[:7], self.peer])
            elif not frame.is_extended_id:
                message = DATABASE.get_message_by_frame_id(frame.arbitration_id)
                waiting.append((message.name, bytes(frame.data)))

    def frames(self, name):
        return [(now, data) for now, message, data in self.heard if message == name]

    def values(self, name, signal):
        decoded = (DATABASE.decode_message(name, data, False) for _, data in self.frames(name))
        return [signals[signal] for signals in decoded]

    def _reply(self, can_id, data):
        self.bus.send(can.Message(arbitration_id=can_id, data=data))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stopping = True
        self.join()
        self.bus.shutdown()


@contextmanager
def scripted(config):
    with ScriptedEcu(config.links["link"].channel) as ecu, hilbench.Bench(config, True) as bench:
        yield bench, ecu
