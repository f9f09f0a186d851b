"""The codec against an independent one."""

import math
import random

import cantools
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from hilbench.signals import codec
from hilbench.signals.dbc import load_dbc
from hilbench.signals.readout import Readout
from tests.signals.rig import Rig, message, signal, write_dbc


@st.composite
def layouts(draw):
    length = draw(st.sampled_from([1, 2, 3, 5, 8, 12, 24, 64]))
    is_float = length >= 8 and draw(st.integers(0, 5)) == 0
    widths = st.sampled_from([32, 64]) if is_float else st.integers(1, min(64, 8 * length))
    width, little, signed = draw(widths), draw(st.booleans()), draw(st.booleans())
    first = draw(st.integers(0, 8 * length - width))
    factor = draw(st.sampled_from([1, 0.5, 0.01, 0.244, 3, -0.125, 1e-4]))
    offset = draw(st.sampled_from([0, -125, 7.22]))
    layout = f"{first if little else first ^ 7}|{width}@{int(little)}{'-' if signed else '+'}"
    text = message(signal("S", layout, f"{factor},{offset}"), length=length)
    return text + f"SIG_VALTYPE_ 256 S : {width // 32};\n" * is_float


@settings(max_examples=300)
@given(text=layouts(), share=st.floats(0, 1))
def test_encoding_agrees_with_cantools(tmp_path_factory, text, share):
    dbc = write_dbc(tmp_path_factory.getbasetemp(), text)
    oracle = cantools.database.load_file(dbc).messages[0]
    s = oracle.signals[0]
    low = -(2 ** (s.length - 1)) if s.is_signed else 0
    raw = (share - 0.5) * 1e6 if s.is_float else low + share * (2**s.length - 1) * (1 - 1e-9)
    value = (raw - low * 1e-9 * (not s.is_float)) * s.scale + s.offset
    rig = Rig(dbc, '[send.M]\nperiod_ms = 10\nsignals.S = "user_0"')
    assert rig.send(user_0=value) == oracle.encode({"S": value}, strict=False)
    assert rig.codec.sent[0]["saturated"] == 0


@settings(max_examples=300)
@given(text=layouts(), data=st.binary(min_size=64, max_size=64))
def test_decoding_agrees_with_cantools(tmp_path_factory, text, data):
    dbc = write_dbc(tmp_path_factory.getbasetemp(), text)
    oracle = cantools.database.load_file(dbc).messages[0]
    expected = oracle.decode(data[: oracle.length])["S"]
    assume(math.isfinite(expected))
    rig = Rig(dbc, '[receive.M]\nsignals.S = "ecu_value_0"')
    assert rig.receive(data[: oracle.length]) == codec.ACCEPTED
    assert rig["ecu_value_0"] == pytest.approx(expected, rel=1e-15)
    assert rig.codec.latest[0] == rig["ecu_value_0"]


@pytest.mark.parametrize("car", ["toyota", "vw"])
def test_every_message_of_a_real_dbc_decodes_as_in_cantools(car, request):
    path, generator, compared = request.getfixturevalue(car), random.Random(1), 0
    oracle = cantools.database.load_file(path, strict=False)
    for mine in load_dbc(path).messages:
        if any(s.overlaps for s in mine.signals):
            continue  # cantools cannot decode these
        for _ in range(8):
            data = generator.randbytes(mine.length)
            try:
                expected = oracle.decode_message(mine.name, data, decode_choices=False)
            except cantools.database.DecodeError:
                continue  # a multiplexer value with no page
            found = {name: value.physical for name, value in Readout(mine).read(data).items()}
            assert found == pytest.approx(expected, rel=1e-14)
            compared += len(found)
    assert compared > 2000
