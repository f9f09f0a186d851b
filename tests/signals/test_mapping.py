import re
import subprocess
import sys
import tomllib
from pathlib import Path

import cantools
import e2e
import numba
import pytest

from hilbench.errors import InputError
from hilbench.signals import codec
from hilbench.signals.mapping import Bus, build_mapping
from tests.signals.rig import MS, Rig, message, signal, write_dbc

CAR = (
    message(
        signal("V", "0|8@1+", unit="km/h"),
        signal("BARE", "8|8@1+"),
        signal("ODD", "16|8@1+", unit="furlongs"),
        signal("TWIN", "20|8@1+"),
        signal("GEAR", "32|4@1+"),
        signal("N", "36|4@1+"),
        signal("OUTSIDE", "60|8@1+"),
    )
    + message(
        signal("A", "0|8@1-", unit="m/s2"),
        signal("E", "8|2@1+"),
        name="CMD",
        can_id=7,
        sender="ECU",
    )
    + message(name="BIG", can_id=9, length=16, sender="ECU")
    + message(name="UNTIMED", can_id=10)
    + 'BA_ "GenMsgCycleTime" BO_ 256 20;\nVAL_ 256 GEAR 1 "low" 2 "high";\n'
)

MISTAKES = r"""
send.MM = {}                             | send.MM: no such message in car.dbc; did you mean M?
send.M = 3                               | send.M = 3: expected table
send.M.period = 1                        | send.M.period: unknown key; did you mean period_ms?
send.M.period_ms = -1                    | send.M.period_ms = -1: expected
send.M.period_ms = 1e-9                  | send.M: period_ms = 1e-09 is below the limit
send.UNTIMED = {}                        | send.UNTIMED: the DBC gives no cycle time; add period_ms
send.BIG.period_ms = 1                   | send.BIG: 16 bytes need CAN FD; set link.fd = true
send.M.link = "cam"                      | send.M: no link named 'cam'; did you mean can?
send.M.signals.BAR = 1                   | send.M.signals.BAR: no such signal in M; did you mean BARE?
send.M.signals.V = "sped"                | send.M.signals.V: 'sped' is no quantity, nor a named value of the signal; did you mean speed?
send.M.signals.V = ["speed"]             | send.M.signals.V: expected a quantity's name
send.M.signals.V = {}                    | send.M.signals.V: name what it carries
send.M.signals.V = 256                   | send.M.signals.V: 256 does not fit V, which holds 0 to 255
send.M.signals.V = "yaw_rate"            | send.M.signals.V: yaw_rate cannot be given in 'km/h'; write
send.M.signals.BARE = "speed"            | send.M.signals.BARE: the DBC gives no unit; write { quantity = "speed", unit =
send.M.signals.ODD = "gap"               | send.M.signals.ODD: unknown unit 'furlongs'; write
send.M.signals.GEAR = "gear"             | send.M.signals.GEAR: write codes = { park = ...
send.M.signals.OUTSIDE = 0               | send.M.signals.OUTSIDE: OUTSIDE ends outside the message's 8 bytes
send.M.signals = { ODD = 1, TWIN = 1 }   | send.M.signals.TWIN: TWIN shares bits with ODD
send.M = { counter = "N", signals.N = 1 }                        | send.M.signals.N: N is written twice
send.M.signals.V = { quantity = "speed", absent = 999 }          | send.M.signals.V: absent: 999 does not fit
send.M.signals.V = { quantity = "speed", on = 2 }                | send.M.signals.V: on has no meaning
send.M.signals.V = { quantity = "speed", above = 2, below = 1 }  | send.M.signals.V: nothing is both above 2
send.M.signals.V = { quantity = "gear", codes = { park = 1 } }   | send.M.signals.V: codes: add one for reverse
send.M.counter = { signal = "N", max = 16 }                      | send.M.counter: max = 16 does not fit
send.M.checksum = "toyota"               | send.M.checksum: unknown scheme 'toyota'; did you mean toyota_sum8?
send.M.checksum = "e2e_p11"              | send.M.checksum: the scheme e2e_p11 needs data_id =
send.M.checksum = "sum"                  | send.M.checksum: say where it is, with signal =
send.M.checksum = { scheme = "sum", data_id = 1 }                | send.M.checksum: the scheme sum takes no data_id
send.M.checksum = { scheme = "e2e_p02", data_ids = "1122" }      | send.M.checksum: data_ids: give 16 bytes
send.M.checksum = { scheme = "toyota_sum8", signal = "N" }       | send.M.checksum: N has 4 bits; the scheme needs 8
send.M = {}\nsend."*".counter = "NN"     | send.*: counter: no message has NN; did you mean N?
send.M.fd = true                         | send.M: fd = true needs CAN FD; set link.fd = true
send.M.signals.BARE = "throttle"         | send.M.signals.BARE: the DBC gives no unit
send."X*".period_ms = 5                  | send.X*: matches no message
send.M = {}\nreceive.M = {}              | receive.M: id 100 is taken by send.M
receive.M.timeout_ms = 10                | receive.M.timeout_ms = 10: shorter than the period of 20 ms
receive.CMD.signals.A = "speed"          | receive.CMD.signals.A: 'speed' is no command
receive.CMD.signals.A = 1                | receive.CMD.signals.A: expected a command's name
receive.CMD.signals.A = { quantity = "accel_request", enable = "X" }  | receive.CMD.signals.A: enable: no such signal
receive.CMD.signals.E = "ecu_ready"\nreceive.M.signals.N = "ecu_ready" | receive.M.signals.N: ecu_ready already comes from receive.CMD.signals.E
receive.CMD.echo = { signal = "E", of = "M" }                          | receive.CMD.echo: of = 'M': not a sent message
send.M = {}\nreceive.CMD.echo = { signal = "E", of = "M" }             | receive.CMD.echo: M has no counter
send.M.counter = "N"\nreceive.CMD.echo = { signal = "E", of = "M" }    | receive.CMD.echo: E is too narrow
"""  # noqa: E501


@pytest.mark.parametrize("case", MISTAKES.strip().splitlines(), ids=lambda case: case[:40].strip())
def test_a_mistake_is_refused_with_its_key_and_the_way_out(rig, case):
    config, expected = case.split(" | ")
    with pytest.raises(InputError, match="^" + re.escape(expected)):
        rig(CAR, config.replace(r"\n", "\n"), fd=False)


def test_one_message_runs_on_two_links_with_their_own_state(tmp_path):
    dbc = write_dbc(tmp_path, CAR)
    buses = [Bus("chassis", dbc, (), False), Bus("adas", dbc, (), False)]
    with pytest.raises(InputError, match='add link = "chassis" or link = "adas"'):
        Rig(buses, "[send.M]")
    bench = Rig(
        buses,
        """send.M = { link = "adas", counter = "N" }
        send.COPY = { link = "chassis", message = "M", signals.V = 7 }
        receive.CMD.link = "adas"
        """,
    )
    assert bench.mapping.sent_names == ["COPY", "M"]
    assert (bench.send(0)[0], bench.frame["link"]) == (7, 0)
    assert (bench.send(1)[0], bench.frame["link"]) == (0, 1)
    assert codec.is_own(bench.codec, bench.frame)
    bench.frame["can_id"] = 7
    assert codec.find(bench.codec, bench.frame) == 0
    bench.frame["link"] = 0
    assert codec.find(bench.codec, bench.frame) == -1


def test_a_restbus_plays_its_nodes_cyclic_messages(rig):
    bench = rig(CAR + 'BA_ "GenSigStartValue" SG_ 256 BARE 9;', "", restbus=("CAR",))
    row = bench.codec.sent[0]
    assert bench.mapping.sent_names == ["M"]
    assert (row["restbus"], row["period_ns"], row["offset_ns"]) == (True, 20 * MS, -1)
    assert bench.send() == b"\0\x09" + bytes(6)
    assert "UNTIMED" in bench.mapping.notes[0]


def test_send_and_receive_take_messages_from_the_restbus(rig):
    config = "send.UNTIMED = { period_ms = 5, offset_ms = 2 }\nreceive.M = {}"
    bench = rig(CAR, config, restbus=("CAR",))
    assert bench.mapping.sent_names == ["UNTIMED"]
    assert bench.codec.sent[["restbus", "offset_ns"]].tolist() == [(False, 2 * MS)]


@pytest.mark.parametrize(
    ("node", "cause"), [("CARR", "did you mean CAR"), ("ECU", r'add \[send\."\*"\] with period_ms')]
)
def test_a_restbus_that_would_be_silent_is_refused(rig, node, cause):
    with pytest.raises(InputError, match=rf"^link\.restbus: .*{cause}"):
        rig(CAR, "", restbus=(node,))


def test_patterns_give_a_real_restbus_periods_and_protection(vw):
    config = """
        [send."*"]
        period_ms = 100
        counter = "COUNTER"
        [send."ESP_0?"]
        period_ms = 20
        checksum = { signal = "CHECKSUM", scheme = "e2e_p02", data_ids = "AA" }
        """
    bench = Rig(vw, config, restbus=("Gateway_MQB",))
    oracle = cantools.database.load_file(vw, strict=False).messages
    names = bench.mapping.sent_names
    assert set(names) == {m.name for m in oracle if "Gateway_MQB" in m.senders}
    periods = dict(zip(names, bench.codec.sent["period_ns"] // MS, strict=True))
    assert (periods["ESP_02"], periods["ESP_19"]) == (20, 100)
    for counter in [*range(16), 0]:
        data = bench.send(names.index("ESP_02"))
        assert data[1] & 15 == counter
        assert e2e.p02.e2e_p02_check(bytearray(data), data_id_list=b"\xaa" * 16)
    assert bench.send(names.index("ESP_19")) == bytes(8)
    assert re.search(r"no checksum = .*send\.ESP_21", bench.mapping.notes[0])


def test_reset_restores_the_start_in_place(rig):
    bench = rig(CAR, 'send.M.counter = "N"\nreceive.CMD.counter = "E"')
    first = [bench.send(), bench.send(), bench.receive(bytes(8))]
    assert bench.mapping.signal_names == ["CMD.A", "CMD.E"]
    bench.mapping.reset()
    assert (bench.codec.sent[0]["frames"], bench.codec.received[0]["last_ns"]) == (0, -1)
    assert [bench.send(), bench.send(), bench.receive(bytes(8))] == first


def test_describe_reads_what_a_short_frame_holds(rig):
    mapping = rig(CAR, "").mapping
    assert mapping.describe(0, 7, b"\xfe") == ("CMD", {"A": (-2, -2, "m/s2")})
    assert mapping.describe(0, 0x7DF, bytes(8)) is None


def test_the_compiled_type_does_not_depend_on_the_config(rig):
    empty = build_mapping([Bus("can", None, (), False)], {}, {}, Path())
    full = rig(CAR, 'send.M.checksum = "toyota_sum8"\nreceive.CMD.signals.A = "accel_request"')
    assert numba.typeof(empty.codec) == numba.typeof(full.codec)


def test_building_tables_does_not_load_numba():
    script = "import sys, hilbench.signals.mapping; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_manuals_first_example_loads(toyota):
    manual = (Path(__file__).parents[2] / "docs/mapping.md").read_text("utf-8")
    example = tomllib.loads(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    assert Rig(toyota, example).mapping.commands == {"accel_request"}
