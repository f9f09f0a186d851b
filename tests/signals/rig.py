"""A mapping with values and a frame beside it, driven as the loop drives it."""

import tomllib

import numpy as np

from hilbench import frames
from hilbench.quantities import BY_NAME, NEUTRAL
from hilbench.signals import codec
from hilbench.signals.mapping import Bus, build_mapping

MS = 1_000_000


def signal(name, layout, scale="1,0", unit=""):
    return f' SG_ {name} : {layout} ({scale}) [0|0] "{unit}" ECU\n'


def message(*signals, name="M", can_id=256, length=8, sender="CAR"):
    return f"BO_ {can_id} {name}: {length} {sender}\n{''.join(signals)}\n"


def write_dbc(folder, text, name="car.dbc"):
    (folder / name).write_text(f'VERSION ""\n\nNS_ :\n\nBS_:\n\nBU_: CAR ECU\n\n{text}', "utf-8")
    return folder / name


class Rig:
    def __init__(self, dbc, config, restbus=(), fd=True):
        buses = dbc if isinstance(dbc, list) else [Bus("can", dbc, restbus, fd)]
        tables = tomllib.loads(config) if isinstance(config, str) else config
        self.mapping = build_mapping(
            buses, tables.get("send", {}), tables.get("receive", {}), buses[0].dbc.parent
        )
        self.codec = self.mapping.codec
        self.values = NEUTRAL.copy()
        self.frame = np.zeros(1, frames.FRAME)[0]

    def __getitem__(self, quantity):
        return self.values[BY_NAME[quantity].cell]

    def set(self, **quantities):
        for name, value in quantities.items():
            self.values[BY_NAME[name].cell] = value

    def send(self, i=0, faults=0, **quantities):
        self.set(**quantities)
        codec.encode(self.codec, i, self.values, self.frame, faults)
        return bytes(self.frame["data"][: self.frame["length"]])

    def receive(self, data, i=0, now_ns=0, stamp_ns=0):
        self.frame["can_id"] = self.codec.received[i]["can_id"]
        self.frame["data"] = list(bytes(data).ljust(64, b"\xa5"))
        self.frame["length"], self.frame["stamp_ns"] = len(data), stamp_ns
        return codec.decode(self.codec, i, self.frame, now_ns, self.values)
