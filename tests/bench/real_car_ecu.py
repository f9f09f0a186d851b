"""A small ACC and AEB for lockstep tests. It knows one car's DBC and nothing of the bench.

Usage: real_car_ecu.py toyota|vw_mqb DBC [acc] [aeb]. A wrong checksum or counter ends it.
"""

import sys
from typing import NamedTuple

import can
import cantools
from e2e.p02 import e2e_p02_check, e2e_p02_protect

JOIN, STEP, DONE, RESET = range(0x1FFFFF00, 0x1FFFFF04)
CYCLE_S = 0.02
STANDING_GAP_M, TIME_GAP_S = 5.0, 1.8
ACC_LIMITS = (-2.0, 1.5)
AEB_DECELERATION, AEB_TRIGGER = 9.0, 4.5


class Scene(NamedTuple):
    speed: float
    acc_on: bool
    set_speed: float
    gap: float | None
    gap_rate: float


class Car:
    def __init__(self, database):
        self.database, self.seen, self.cycles = database, {}, 0

    def take(self, frame):
        message = self.database.get_message_by_frame_id(frame.arbitration_id)
        signals = message.decode(frame.data, decode_choices=False)
        if "CHECKSUM" in signals:
            assert self.is_intact(message, frame.data), f"{message.name}: wrong checksum"
        if "COUNTER" in signals and message.name in self.seen:
            step = (signals["COUNTER"] - self.seen[message.name]["COUNTER"]) % 16
            assert step == 1, f"{message.name}: wrong counter"
        self.seen[message.name] = signals

    def frame(self, name, **given):
        """Signals left out are raw 0."""
        message = self.database.get_message_by_name(name)
        signals = {signal.name: signal.offset for signal in message.signals} | given
        data = bytearray(message.encode(signals, strict=False))
        self.protect(message, data)
        return can.Message(arbitration_id=message.frame_id, data=data, is_extended_id=False)


class Toyota(Car):
    def checksum(self, message, data):
        return (sum(divmod(message.frame_id, 256)) + len(data) + sum(data[:-1])) % 256

    def is_intact(self, message, data):
        return data[-1] == self.checksum(message, data)

    def protect(self, message, data):
        data[-1] = self.checksum(message, data)

    def scene(self):
        cruise, lead = self.seen["PCM_CRUISE_2"], self.seen["LEAD_INFO"]
        return Scene(
            self.seen["SPEED"]["SPEED"] / 3.6,
            cruise["MAIN_ON"],
            cruise["SET_SPEED"] / 3.6,
            lead["LEAD_LONG_DIST"] if lead["LEAD_LONG_DIST"] < 299 else None,
            lead["LEAD_REL_SPEED"],
        )

    def answer(self, accel, braking):
        return [
            self.frame("ACC_CONTROL", ACCEL_CMD=accel or 0, CANCEL_REQ=int(accel is None)),
            self.frame(
                "PRE_COLLISION",
                _COUNTER=self.cycles % 256,
                FORCE=-9000,  # too little to stop in time, and only valid while active
                PRECOLLISION_ACTIVE=int(braking),
            ),
            self.frame(
                "PRE_COLLISION_2", DSS1GDRV=-AEB_DECELERATION * braking, PCSALM=int(braking)
            ),
        ]


DATA_IDS = {
    "ESP_02": "AA" * 16,
    "ESP_21": "B4EFF8491EE5C2C097193CC9F198D661",
    "LWI_01": "86" * 16,
    "GRA_ACC_01": "6A38B42722EFE1BBF8808449C79E1E2B",
    "ACC_02": "0F" * 16,
    "ACC_04": "27" * 16,
    "ACC_06": "377DF3A918466D4D3D71929CE53210B9",
    "ACC_10": "16" * 16,
}


class Volkswagen(Car):
    gap, gap_rate = None, 0.0

    def is_intact(self, message, data):
        return e2e_p02_check(data, data_id_list=bytes.fromhex(DATA_IDS[message.name]))

    def protect(self, message, data):
        data[1] |= self.cycles % 16
        ids = bytes.fromhex(DATA_IDS[message.name])
        e2e_p02_protect(data, data_id_list=ids, increment_counter=False)

    def scene(self):
        self.track(self.seen["ACC_04"]["ACC_Abstand_Abstandswarner"])
        return Scene(
            self.seen["ESP_21"]["ESP_v_Signal"] / 3.6,
            self.seen["GRA_ACC_01"]["GRA_Hauptschalter"],
            self.seen["ACC_02"]["ACC_Wunschgeschw_02"] / 3.6,
            self.gap,
            self.gap_rate,
        )

    def track(self, metres):
        """The bus has only whole metres, so an alpha-beta filter finds the gap's rate."""
        if metres == 511 or self.gap is None:
            self.gap, self.gap_rate = None if metres == 511 else metres, 0.0
            return
        predicted = self.gap + self.gap_rate * CYCLE_S
        self.gap = predicted + 0.15 * (metres - predicted)
        self.gap_rate += 0.01 * (metres - predicted) / CYCLE_S

    def answer(self, accel, braking):
        request = {"ANB_Zielbrems_Teilbrems_Verz_Anf": -AEB_DECELERATION} if braking else {}
        return [
            self.frame(
                "ACC_06",
                ACC_Sollbeschleunigung_02=3.01 if accel is None else accel,
                ACC_Status_ACC=3,  # so that only the "no request" code holds the car back
            ),
            self.frame("ACC_10", ANB_Zielbremsung_Freigabe=int(braking), **request),
        ]


class Controller:
    def __init__(self, car, functions):
        self.car, self.functions, self.braking = car, functions, False

    def cycle(self):
        self.car.cycles += 1
        try:
            scene = self.car.scene()
        except KeyError:  # not every message has come yet
            return self.car.answer(None, False)
        accel = 0.4 * (scene.set_speed - scene.speed)
        if scene.gap is not None:
            error = scene.gap - STANDING_GAP_M - TIME_GAP_S * scene.speed
            accel = min(accel, 0.2 * error + 0.5 * scene.gap_rate)
            needed = min(scene.gap_rate, 0) ** 2 / (2 * max(scene.gap - 10, 0.1))
            self.braking |= "aeb" in self.functions and needed > AEB_TRIGGER
        accel = min(max(accel, ACC_LIMITS[0]), ACC_LIMITS[1])
        follows = "acc" in self.functions and scene.acc_on
        return self.car.answer(accel if follows else None, self.braking)


def main(name, dbc, *functions):
    database = cantools.database.load_file(dbc, strict=False)
    controller = None
    with can.Bus() as bus:
        for frame in bus:
            if frame.arbitration_id == RESET:
                car = {"toyota": Toyota, "vw_mqb": Volkswagen}[name](database)
                controller = Controller(car, functions)
                bus.send(can.Message(arbitration_id=JOIN, data=[frame.data[0], *bytes(7)]))
            elif controller and frame.arbitration_id == STEP:
                while car.cycles * CYCLE_S * 1e9 <= int.from_bytes(frame.data, "little"):
                    for answer in controller.cycle():
                        bus.send(answer)
                bus.send(can.Message(arbitration_id=DONE, data=[*frame.data[:7], 0]))
            elif controller:
                car.take(frame)


if __name__ == "__main__":
    main(*sys.argv[1:])
