"""No frame or value, of any content, reads outside an array or reaches a command unchecked.

Bounds checks are fixed when numba starts, so the properties run in a process of their own.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilbench.quantities import BY_NAME
from hilbench.signals import codec
from tests.signals.rig import MS, Rig, message, signal, write_dbc

DBC = (
    message(
        signal("PAGE M", "0|2@1+"),
        signal("A m0", "15|64@0-", unit="m/s2"),
        signal("B m1", "448|64@1+"),
        signal("V m2", "511|2@0+"),
        signal("F", "80|32@1-", "1e300,0", "Nm"),
        signal("ECHO", "112|64@1-"),
        signal("N", "176|4@1+"),
        signal("SUM", "184|1@1+"),
        length=64,
    )
    + message(signal("P", "24|40@1+", unit="bar"), name="E2E", can_id=0x1FFFFFFF)
    + message(name="EMPTY", can_id=0, length=0)
    + message(signal("N", "0|32@1+"), name="OUT", can_id=5)
    + "SIG_VALTYPE_ 256 F : 1;\n"
)
PROTECTED = """
M.counter = { signal = "N", max = 14, max_step = 14 }
M.checksum = { signal = "SUM", scheme = "crc", width = 1, polynomial = 1, suffix = [1, 2, 3, 4] }
E2E.checksum = { scheme = "e2e_p02", data_ids = "07" }
EMPTY = {}
"*".period_ms = 10
"""
RECEIVE = f"""[receive]{PROTECTED}
M.echo = {{ signal = "ECHO", of = "OUT" }}
M.signals = {{ A = "accel_request", B = "ecu_value_0", V = "brake_valve_fl", F = "steer_torque" }}
E2E.signals.P = "brake_add_fl"
[send]
OUT = {{ period_ms = 1, counter = "N" }}
"""
SEND = f"""[send]{PROTECTED}
M.signals = {{ A = "ax", B = "user_0", V = "gear", F = "driver_torque" }}
E2E.signals.P = "master_pressure"
"""
SEEDED = settings(max_examples=1500, derandomize=True, deadline=None, database=None)
FRAMES = st.tuples(
    st.sampled_from([256, 256, 256, 0x9FFFFFFF, 0]) | st.integers(0, 2**32 - 1),
    st.sampled_from([64, 64, 64, 8, 0]) | st.integers(0, 255),
    st.sampled_from([0, 0, 0, 1, 255]),
    st.binary(min_size=64, max_size=64),
    st.integers(-(2**63), 2**63 - 1),
)


def check_receiving(dbc):
    rig, verdicts = Rig(dbc, RECEIVE), []
    mapped = [BY_NAME[name].cell for name in rig.mapping.commands]

    @SEEDED
    @given(FRAMES)
    def check(fields):
        frame, before, now = rig.frame, rig.values.copy(), len(verdicts) * MS
        frame["can_id"], frame["length"], frame["link"], data, frame["stamp_ns"] = fields
        frame["data"] = list(data)
        rig.mapping.describe(0, fields[0], data[: fields[1]])
        assert not codec.is_own(rig.codec, frame) or fields[0] == 5
        if (i := codec.find(rig.codec, frame)) < 0:
            return
        verdicts.append(codec.decode(rig.codec, i, frame, now, rig.values))
        if verdicts[-1] == codec.ACCEPTED:
            assert fields[1] == rig.codec.received[i]["length"]
            assert not np.isinf(rig.values).any()
            assert np.isfinite(rig["steer_torque"]) and rig["brake_valve_fl"] in (0, 1, 2)
            before[mapped] = rig.values[mapped]
        assert before.tobytes() == rig.values.tobytes()
        codec.expire(rig.codec, i, now + fields[4] % (200 * MS), rig.values)

    check()
    assert set(verdicts) == set(range(5)), "the frames must reach every verdict"


def check_sending(dbc):
    sender, receiver = Rig(dbc, SEND), Rig(dbc, RECEIVE)

    @SEEDED
    @given(st.floats(), st.integers(0, 2))
    def check(value, i):
        sender.values[:] = value
        codec.changed(sender.codec, i, sender.values)
        verdict = receiver.receive(sender.send(i), i)
        codec.mark_sent(sender.codec, i, 1)
        assert verdict in (codec.ACCEPTED, codec.BAD_VALUE)

    check()


def check_that_bounds_are_checked(dbc):
    rig = Rig(dbc, RECEIVE)
    rig.codec.fields["bits"]["byte"] = 64
    with pytest.raises(IndexError):
        rig.receive(Rig(dbc, SEND).send(1), 1)


def test_any_frame_and_any_value_stay_within_bounds():
    done = subprocess.run(
        [sys.executable, "-m", "tests.signals.test_any_frame"],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for check in (check_that_bounds_are_checked, check_receiving, check_sending):
            check(write_dbc(Path(folder), DBC))
