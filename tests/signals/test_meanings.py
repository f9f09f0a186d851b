"""Codes that a supplier's DBC gives another meaning than their number."""

import math

import pytest

from hilbench.errors import InputError
from hilbench.signals.codec import ACCEPTED
from tests.signals.rig import message, signal

COMMAND = message(signal("A", "0|8@1+", "0.1,-10", "m/s2"), signal("S", "8|2@1+"), length=2)
ENABLED = 'receive.M.signals.A = { quantity = "accel_request", enable = "S" }'


def named(name, *texts):
    return f"VAL_ 256 {name} " + " ".join(f'{n} "{text}"' for n, text in enumerate(texts)) + ";\n"


def obeyed(bench, *payload):
    assert bench.receive(bytes(payload)) == ACCEPTED
    return not math.isnan(bench["accel_request"])


@pytest.mark.parametrize(
    ("states", "on"),
    [
        (("Inactive", "Active", "Error", "Not available"), [1]),
        (("Init", "Off", "On", "SNA"), [2]),
        (("Off", "No fault", "Initial braking", "Reserved_3"), [1, 2]),
    ],
)
def test_a_switch_is_on_only_in_states_that_are_not_named_otherwise(rig, states, on):
    bench = rig(COMMAND + named("S", *states), ENABLED + '\nreceive.M.signals.S = "aeb_active"')
    for raw in range(4):
        assert obeyed(bench, 50, raw) == bool(bench["aeb_active"]) == (raw in on)


def test_a_fault_flag_is_on_in_a_state_named_fault(rig):
    bench = rig(COMMAND + named("S", "Ok", "Fault"), 'receive.M.signals.S = "aeb_fault"')
    bench.receive([0, 1])
    assert bench["aeb_fault"] == 1


def test_an_inverted_enable_is_refused(rig):
    dbc = COMMAND.replace("8|2", "8|1") + named("S", "Active", "Inactive")
    with pytest.raises(InputError, match=r"write enable = { S = ... }"):
        rig(dbc, ENABLED)


def test_an_enable_that_no_frame_holds_beside_its_command_is_refused(rig):
    pages = signal("X M", "16|8@1+"), signal("A m0", "0|8@1+", unit="g"), signal("S m1", "8|1@1+")
    with pytest.raises(InputError, match="another multiplexer page"):
        rig(message(*pages), ENABLED)


@pytest.mark.parametrize(
    ("name", "declared", "is_value"),
    [
        ("Signal not valid", "0|0", False),
        ("Not_Requested", "0|0", False),
        ("ungültig", "0|0", False),
        ("Aucune", "-10|5", False),
        ("Top", "0|1", True),
        ("Top", "-10|15.5", True),
    ],
)
def test_a_code_that_is_no_value_never_reaches_the_plant(rig, name, declared, is_value):
    dbc = COMMAND.replace("0|0", declared, 1) + f'VAL_ 256 A 255 "{name}";'
    bench = rig(dbc, 'receive.M.signals.A = "accel_request"')
    assert obeyed(bench, 254, 0) and obeyed(bench, 255, 0) == is_value


def test_j1939_keeps_its_top_codes_on_both_sides(rig):
    dbc = message(signal("A", "0|16@1+", "0.00048828125,-15.687", "m/s2"), length=2)
    dbc = dbc.replace("0|0", "-15.687|15.6875117")
    bench = rig(dbc, 'receive.M.signals.A = "accel_request"')
    codes = [(0xFF, 0xFA), (0, 0xFB), (0, 0xFE), (0xFF, 0xFF)]
    assert [obeyed(bench, *code) for code in codes] == [True, False, False, False]
    assert rig(dbc, 'send.M = { period_ms = 1, signals.A = "ax" }').send(ax=99) == b"\xff\xfa"


def test_a_switch_is_not_sent_as_a_code_that_means_off(rig):
    dbc = COMMAND + named("S", "Init", "Released", "Pressed")
    with pytest.raises(InputError, match=r"on = .*1 Released, 2 Pressed"):
        rig(dbc, 'send.M = { period_ms = 1, signals.S = "brake_switch" }')


@pytest.mark.parametrize(("scale", "unit"), [("0.01,0", ""), ("1,0", "-")])
def test_a_share_that_may_be_per_cent_asks_for_its_unit(rig, scale, unit):
    with pytest.raises(InputError, match='unit = "%"'):
        rig(
            message(signal("P", "0|16@1+", scale, unit)), 'receive.M.signals.P = "torque_reduction"'
        )


def test_an_unset_validity_flag_and_a_command_with_no_time_out_are_noted(rig):
    dbc = COMMAND + named("S", "Invalid", "Valid")
    sent = 'send.M = { period_ms = 1, signals = { A = "ax"%s } }'
    assert rig(dbc, sent % "").mapping.notes == ["send.M: left out, and so not valid: S"]
    assert rig(dbc, sent % ', S = "Valid"').mapping.notes == []
    assert "hold however long" in rig(dbc, ENABLED + "\nreceive.M.period_ms = 0").mapping.notes[0]


@pytest.mark.parametrize(
    ("name", "command"), [("Demand", "aeb_accel_request"), ("DecelReq", "accel_request")]
)
def test_a_deceleration_is_refused_until_its_sign_is_turned(rig, name, command):
    dbc = message(signal(name, "0|8@1+", "0.05,0", "m/s2"), length=1)
    entry = f'receive.M.signals.{name} = {{ quantity = "{command}"%s }}'
    with pytest.raises(InputError, match="scale = -1"):
        rig(dbc, entry % "")
    bench = rig(dbc, entry % ", scale = -1")
    assert bench.receive(bytes([100])) == ACCEPTED
    assert bench[command] == pytest.approx(-5)
