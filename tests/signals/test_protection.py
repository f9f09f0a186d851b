import binascii
import csv
import random
import zlib
from functools import reduce
from operator import xor
from pathlib import Path

import e2e
import pytest

from hilbench.crc import Crc
from hilbench.errors import InputError
from hilbench.signals.codec import ACCEPTED, BAD_CHECKSUM, BAD_COUNTER, BAD_CRC, FROZEN_COUNTER
from tests.signals.rig import message, signal

with Path(__file__).with_name("checksum_vectors.csv").open() as file:
    VECTORS = list(csv.DictReader(file))

# Where each scheme keeps its checksum and counter, as bit numbers from the least significant.
OWNED = {
    "toyota_sum8": lambda n: (range(8 * n - 8, 8 * n), ()),
    "honda_nibble": lambda n: (range(8 * n - 8, 8 * n - 4), ()),
    "hyundai_nibble": lambda n: (range(60, 64), ()),
    "hyundai_bitcount": lambda n: ((46, 47, 62, 63), (14, 15, 30, 31)),
    "hyundai_crc8": lambda n: (range(48, 56), ()),
    "hyundai_fd_crc16": lambda n: (range(16), ()),
    "e2e_p05": lambda n: (range(16), range(16, 24)),
    **dict.fromkeys(("e2e_p01", "e2e_p02", "e2e_p11"), lambda n: (range(8), range(8, 12))),
}


def vector_rig(rig, vector, side):
    """A message of one-bit signals, so that a config can spell out any payload."""
    payload = bytes.fromhex(vector["payload_hex"])
    number = int.from_bytes(payload, "little")
    given = dict(pair.split("=") for pair in vector["parameters"].split(";") if pair)
    checksum = {"scheme": vector["scheme"]} | {
        k: given[k] for k in given.keys() & {"data_ids", "mode"}
    }
    if "data_id" in given:
        checksum["data_id"] = int(given["data_id"], 16)
    own, counter = OWNED[vector["scheme"]](len(payload))
    nibble = range(12, 16) if given.get("mode") == "nibble" else ()
    free = [bit for bit in range(8 * len(payload)) if bit not in (*own, *counter, *nibble)]
    signals = [signal(f"B{bit}", f"{bit}|1@1+") for bit in free]
    if "checksum_byte" in given:
        signals.append(signal("SUM", f"{8 * int(given['checksum_byte'])}|8@1+"))
        checksum["signal"] = "SUM"
    table = {"period_ms": 10, "checksum": checksum}
    if side == "send":
        table["signals"] = {f"B{bit}": number >> bit & 1 for bit in free}
    text = message(*signals, can_id=int(vector["can_id"], 16), length=len(payload))
    count = sum((number >> bit & 1) << at for at, bit in enumerate(counter))
    return rig(text, {side: {"M": table}}), payload, count, free


each_vector = pytest.mark.parametrize("vector", VECTORS, ids=lambda v: v["scheme"])


@each_vector
def test_a_reference_frame_is_sent_bit_for_bit(rig, vector):
    bench, payload, counter, _ = vector_rig(rig, vector, "send")
    assert [bench.send() for _ in range(counter + 1)][-1] == payload


@each_vector
def test_a_reference_frame_is_accepted_and_any_flipped_bit_rejected(rig, vector):
    bench, payload, _, free = vector_rig(rig, vector, "receive")
    for bit in (*free, *OWNED[vector["scheme"]](len(payload))[0]):
        damaged = bytearray(payload)
        damaged[bit // 8] ^= 1 << bit % 8
        assert bench.receive(damaged) == BAD_CHECKSUM
    assert bench.receive(payload) == ACCEPTED


def _oracle(profile, **options):
    check = getattr(getattr(e2e, profile), f"e2e_{profile}_check")
    return lambda data: check(bytearray(data), **options)


E2E = {
    **{
        f'scheme = "e2e_{profile}", data_id = 0x0A5C, mode = "{mode}"': _oracle(
            profile,
            data_id=0x0A5C,
            data_id_mode=getattr(getattr(e2e, profile), f"E2E_{profile}_DATAID_{mode}".upper()),
        )
        for profile, modes in (("p01", "both low alt nibble"), ("p11", "both nibble"))
        for mode in modes.split()
    },
    f'scheme = "e2e_p02", data_ids = {[*range(7, 23)]}': _oracle(
        "p02", data_id_list=bytes(range(7, 23))
    ),
    'scheme = "e2e_p05", data_id = 0xBEEF': _oracle("p05", data_id=0xBEEF),
}


@pytest.mark.parametrize("checksum", E2E)
def test_e2e_frames_pass_autosar_e2e_over_a_whole_counter_cycle(rig, checksum):
    text, generator = message(signal("V", "24|40@1+")), random.Random(0)
    sender = rig(text, f'[send.M]\nperiod_ms=1\nchecksum = {{ {checksum} }}\nsignals.V = "user_0"')
    receiver = rig(text, f"[receive.M]\nchecksum = {{ {checksum} }}")
    for _ in range(300):
        data = sender.send(user_0=generator.getrandbits(40))
        assert E2E[checksum](data)
        assert receiver.receive(data) == ACCEPTED
    assert not E2E[checksum](sender.send(faults=BAD_CRC))


def test_e2e_p05_is_little_endian_whatever_the_dbc_says(rig):
    text = message(signal("CRC", "7|16@0+"))
    checksum = '{ signal = "CRC", scheme = "e2e_p05", data_id = 0x1234 }'
    data = rig(text, f"[send.M]\nperiod_ms = 1\nchecksum = {checksum}").send()
    assert data.hex() == "1cca000000000000"


# Catalogue check values for "123456789".
CATALOGUE = [
    (Crc(4, 0x3, 0, 0, True), 0x7),
    (Crc(4, 0x3, 0xF, 0xF), 0xB),
    (Crc(8, 0x1D, 0xFF, 0xFF), 0x4B),
    (Crc(8, 0x31, 0, 0, True), 0xA1),
    (Crc(15, 0x4599), 0x059E),
    (Crc(16, 0x1021, 0xB2AA, 0, True), 0x63D0),
    (Crc(16, 0x1021, 0xFFFF), binascii.crc_hqx(b"123456789", 0xFFFF)),
    (Crc(32, 0x04C11DB7, 0xFFFFFFFF, 0xFFFFFFFF), 0xFC891918),
    (Crc(32, 0x04C11DB7, 0xFFFFFFFF, 0xFFFFFFFF, True), zlib.crc32(b"123456789")),
]


@pytest.mark.parametrize(("crc", "check"), CATALOGUE)
def test_a_crc_given_by_its_parameters_has_its_catalogue_value(rig, crc, check):
    text = message(signal("V", "0|32@1+"), signal("CRC", f"32|{crc.width}@1+"))
    given = {"prefix": [*b"12"], "suffix": [*b"789"], "bytes": [0, 3], **crc._asdict()}
    table = {
        "period_ms": 1,
        "checksum": {"scheme": "crc", "signal": "CRC", **given},
        "signals": {"V": int.from_bytes(b"3456", "little")},
    }
    assert int.from_bytes(rig(text, {"send": {"M": table}}).send()[4:], "little") == check
    assert crc.compute(b"123456789") == check


BYTE_SUM = message(signal("V", "0|24@1+"), signal("SUM", "24|8@1+"), length=4)


@pytest.mark.parametrize(
    ("checksum", "expected"),
    [
        ('scheme = "sum"', sum(b"\xf1\x82\x37") % 256),
        ('scheme = "sum", init = 1, xor_out = 0xFF', (sum(b"\xf1\x82\x37") + 1) % 256 ^ 0xFF),
        ('scheme = "xor"', reduce(xor, b"\xf1\x82\x37")),
    ],
)
def test_plain_sums_cover_the_other_bytes(rig, checksum, expected):
    config = (
        f'[send.M]\nperiod_ms=1\nchecksum = {{ signal = "SUM", {checksum} }}\nsignals.V=0x3782F1'
    )
    assert rig(BYTE_SUM, config).send() == b"\xf1\x82\x37" + bytes([expected])


OWN = """
def good(data, can_id, counter):
    total = can_id
    for byte in data:
        total += byte
    return ~total + data[99 * (data[0] == 0x42)] * 0

def past_the_end(data, can_id, counter):
    return data[4]

def not_compilable(data, can_id, counter):
    return open("file")
"""


def own(side, function):
    checksum = f'{{ signal = "SUM", scheme = "custom", function = "{function}" }}'
    return f"[{side}.M]\nperiod_ms = 1\nchecksum = {checksum}\n"


def test_a_users_function_protects_both_ways_and_cannot_read_outside_the_frame(rig, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    data = rig(BYTE_SUM, own("send", "own.py:good") + "signals.V = 0x030201").send()
    assert data == bytes([1, 2, 3, ~(256 + 6) & 0xFF])
    receiver = rig(BYTE_SUM, own("receive", "own.py:good"))
    assert receiver.receive(data) == ACCEPTED
    assert {receiver.receive([0x42, 0, 0, last]) for last in range(256)} == {BAD_CHECKSUM}


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ("own.py:past_the_end", "raises for 4 bytes"),
        ("own.py:not_compilable", "numba cannot compile"),
        ("own.py:god", "did you mean good"),
        ("other.py:good", "No such file"),
        ("good", "file.py:name"),
    ],
)
def test_a_faulty_users_function_is_refused_at_load(rig, tmp_path, function, cause):
    (tmp_path / "own.py").write_text(OWN)
    with pytest.raises(InputError, match=rf"^send\.M\.checksum: .*{cause}"):
        rig(BYTE_SUM, own("send", function))


COUNTED = message(signal("C", "0|4@1+"), signal("H", "6|2@1+"), signal("SUM", "8|8@1+"), length=2)
SUM = 'checksum = { signal = "SUM", scheme = "sum" }'


def verdicts(bench, counters):
    return [bench.receive([counter, counter]) for counter in counters]


def test_a_repeated_or_skipped_counter_is_rejected_and_the_sequence_resumes(rig):
    bench = rig(COUNTED, '[receive.M]\ncounter = "C"')
    assert verdicts(bench, [15, 0, 0, 1, 3, 4]) == [0, 0, BAD_COUNTER, 0, BAD_COUNTER, 0]


def test_max_step_allows_lost_frames(rig):
    bench = rig(COUNTED, '[receive.M]\ncounter = { signal = "C", max_step = 2 }')
    assert verdicts(bench, [14, 0, 3]) == [0, 0, BAD_COUNTER]


def test_one_damaged_frame_is_one_rejection(rig):
    bench = rig(COUNTED, f'[receive.M]\ncounter = "C"\n{SUM}')
    assert [bench.receive(d) for d in ([1, 1], [2, 9], [3, 3])] == [0, BAD_CHECKSUM, 0]
    assert verdicts(bench, [5]) == [BAD_COUNTER]


def test_a_split_counter_runs_through_both_signals(rig):
    sender = rig(COUNTED, '[send.M]\nperiod_ms = 1\ncounter = ["C", "H"]')
    receiver = rig(COUNTED, '[receive.M]\ncounter = ["C", "H"]')
    sent = [sender.send() for _ in range(70)]
    assert [data[0] for data in sent] == [n % 16 | n // 16 % 4 << 6 for n in range(70)]
    assert {receiver.receive(data) for data in sent} == {ACCEPTED}


def test_a_frozen_counter_repeats_under_a_right_checksum(rig):
    bench = rig(COUNTED, f'[send.M]\nperiod_ms = 1\ncounter = "C"\n{SUM}')
    sent = [bench.send(faults=faults) for faults in (0, 0, FROZEN_COUNTER, 0)]
    assert sent == [b"\0\0", b"\1\1", b"\1\1", b"\2\2"]
