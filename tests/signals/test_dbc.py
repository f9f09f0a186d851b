import re
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilbench.errors import InputError
from hilbench.frames import EXTENDED
from hilbench.signals.dbc import load_dbc
from hilbench.signals.draft import draft_config
from hilbench.signals.listing import contents

CLEAN = """VERSION ""

NS_ :
\tCM_
\tBA_DEF_
\tSIG_VALTYPE_
\tBO_TX_BU_

BS_:

BU_: CAR ECU

BO_ 256 IMU: 8 CAR
 SG_ YAW : 7|16@0- (0.25,-1) [-10|10] "°/s" ECU
 SG_ LEVEL : 32|32@1- (1,0) [0|0] "" ECU

BO_ 2147488308 PAGES: 8 ECU
 SG_ PAGE M : 0|8@1+ (1,0) [0|0] "" CAR
 SG_ A m1 : 8|8@1+ (1,0) [0|0] "" CAR

CM_ SG_ 256 YAW "Left is positive";
BA_DEF_ BO_ "GenMsgCycleTime" INT 0 1000;
BA_DEF_DEF_ "GenMsgCycleTime" 100;
BA_ "GenMsgCycleTime" BO_ 2147488308 20;
BA_ "GenSigStartValue" SG_ 2147488308 A 7;
VAL_ 2147488308 A 1 "one" 2 "two; or more" ;
SIG_VALTYPE_ 256 LEVEL : 1;
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "car.dbc").write_bytes(text.encode(encoding))
        return load_dbc(tmp_path / "car.dbc")

    return load


def essence(database):
    return [asdict(message) | {"attributes": None} for message in database.messages]


def test_a_clean_file_reads_as_written(load):
    database = load(CLEAN)
    imu, pages = database.messages
    (yaw, level), (_, a) = imu.signals, pages.signals
    assert (database.nodes, database.skipped) == (["CAR", "ECU"], [])
    assert (imu.can_id, imu.period_ms, imu.senders) == (256, 100, ("CAR",))
    assert (pages.can_id, pages.period_ms) == (0x1234 | EXTENDED, 20)
    assert (yaw.start, yaw.width, yaw.little_endian, yaw.signed) == (7, 16, False, True)
    assert (yaw.factor, yaw.offset, yaw.unit, yaw.comment) == (0.25, -1, "°/s", "Left is positive")
    assert (level.is_float, yaw.is_float) == (True, False)
    assert (a.selector, a.selected_by, a.start_value) == ("PAGE", ((1, 1),), 7)
    assert a.names == {1: "one", 2: "two; or more"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_saved_on_another_system_reads_the_same(load, encoding, newline):
    assert essence(load(CLEAN.replace("\n", newline), encoding)) == essence(load(CLEAN))


SECOND = "BO_ 2147488308 PAGES"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2147488308", "4660"),
        ("BO_ 2147488308 PAGES", "BO_ 4660 PAGES"),
        ("BO_ 256 IMU:", "BO_ 0x100  IMU :"),
        ("PAGE M :", "PAGE m:"),
        ("(0.25,-1)", "( .25 , -1E0 )"),
        (" SG_ A m1 : 8|8@1+ (1,0) [0|0]", "\tSG_\tA\tm1:8|8@1+(1, 0)[0|0]"),
        ('(1,0) [0|0] "" CAR', '(1,0) [] "" CAR // remark'),
        ("LEVEL : 1;", "LEVEL 1"),
        ("LEVEL : 1;", "LEVEL : 1;\nSIG_VALTYPE_ 256 YAW : 0;"),
        ("Left is positive", "Left is\npositive"),
        (" 20;\nBA_", " 20.0; BA_"),
        (" 20;\n", ' "20"\n'),
        ('1 "one" 2', '1 "one"\n  2'),
        ('A 1 "one" 2 "two; or more" ;', 'A T;\nVAL_TABLE_ T 1 "one" 2 "two; or more";'),
        ('VERSION ""', "Exported by a tool\n// it says"),
        (" SG_ LEVEL", 'CM_ BO_ 2147488308 "";\n SG_ LEVEL'),
        (SECOND, f'CM_ BO_ 999 "never closed\n{SECOND}'),
        (SECOND, f'CM_ "a 5" disc";\n{SECOND}'),
        (SECOND, f'CM_ "C:\\";\n{SECOND}'),
        (SECOND, f'CM_ "about\nBO_ and\nSG_ lines";\n{SECOND}'),
        (SECOND, f'CM_ "was\nBO_ 5 OLD: 8 CAR\n SG_ X : 0|8@1+ (1,0)\nbefore";\n{SECOND}'),
        (SECOND, f'// BO_ 5 OLD: 8 CAR\n// SG_ X : 0|8@1+ (1,0) [0|0] "" CAR\n{SECOND}'),
        (SECOND, f'CM_ SG_ 256 "names no signal";\n{SECOND}'),
        (SECOND, f'VAL_ 256 GONE 1 "x";\nVAL_ 256 YAW one "x;\n{SECOND}'),
        (SECOND, f'BA_ "GenMsgCycleTime" BO_ 999 5;\nBA_ broken\nBA_DEF_ SG_ "X" ENUM;\n{SECOND}'),
        (SECOND, f'BA_ "GenSigStartValue" SG_ 256 YAW "n/a";\n{SECOND}'),
        (
            SECOND,
            f"BO_ 3221225472 VECTOR__INDEPENDENT_SIG_MSG: 0 X\n"
            f' SG_ S : 0|8@1+ (1,0) [0|0] "" X\n{SECOND}',
        ),
    ],
)
def test_a_quirk_or_a_faulty_comment_or_attribute_changes_nothing(load, old, new):
    assert old in CLEAN
    assert essence(load(CLEAN.replace(old, new))) == essence(load(CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("BO_ 256 IMU: 8", "BO_ 256 IMU 8", "line 13: cannot read"),
        ("BO_ 256 IMU: 8 CAR\n", "", "line 13: cannot read"),
        (SECOND, "bo_ 2147488308 PAGES", "line 17: cannot read"),
        (SECOND, "// BO_ 2147488308 PAGES", "line 18: "),
        (SECOND, "B0_ 2147488308 PAGES", "line 17: "),
        ("(0.25,-1)", "(0,25,-1)", "line 14: cannot read"),
        ("7|16@0-", "7|16@2-", "line 14: cannot read"),
        (" SG_ LEVEL", " LEVEL", "line 15: cannot read"),
        ("ECU\n SG_ LEVEL", "ECU SG_ LEVEL", "line 14: cannot read"),
        ("LEVEL : 1;", "LEVEL : x;", "line 27: cannot read"),
        (CLEAN, "time,speed\n0,1\n", "no message"),
    ],
)
def test_a_layout_that_cannot_be_read_rightly_is_refused_with_its_line(load, old, new, cause):
    with pytest.raises(InputError, match=rf"car\.dbc: {cause}"):
        load(CLEAN.replace(old, new))


def test_utf_16_and_a_missing_file_are_named(load, tmp_path):
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(CLEAN, "utf-16")
    with pytest.raises(InputError, match=r"gone\.dbc: No such file"):
        load_dbc(tmp_path / "gone.dbc")


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("7|16@0-", "59|16@0-", "ends outside"),
        ("7|16@0-", "7|0@0-", "has 0 bits"),
        ("0.25,-1", "0,-1", "has factor 0"),
        ("256 LEVEL : 1", "256 YAW : 1", "float of 16 bits"),
        ("SG_ LEVEL", "SG_ YAW", "shares its name"),
        ("SG_ YAW", "SG_ YAW m1", "no single usable multiplexer"),
    ],
)
def test_a_faulty_signal_is_kept_and_marked(load, old, new, fault):
    imu = load(CLEAN.replace(old, new)).messages[0]
    assert len(imu.signals) == 2
    assert fault in imu.by_name["YAW"].fault


def test_attributes_give_long_names_send_types_and_fd(load):
    database = load(
        CLEAN
        + """BA_DEF_ BO_ "GenMsgSendType" ENUM "Cyclic","Event";
        BA_DEF_ BO_ "VFrameFormat" ENUM "StandardCAN","StandardCAN_FD";
        BA_ "GenMsgSendType" BO_ 256 1;
        BA_ "VFrameFormat" BO_ 256 1;
        BA_ "SystemMessageLongSymbol" BO_ 256 "INERTIAL";
        BA_ "SystemSignalLongSymbol" SG_ 2147488308 PAGE "PAGE_NUMBER";
        BO_TX_BU_ 256 : CAR,SPARE;
        VAL_ 256 YAW 32768 "SNA";"""
    )
    imu, pages = database.messages
    assert (imu.name, imu.on_event, imu.period_ms, imu.fd) == ("INERTIAL", True, 0, True)
    assert (imu.senders, imu.signals[0].names) == (("CAR", "SPARE"), {-32768: "SNA"})
    assert (pages.fd, pages.by_name["A"].selector) == (False, "PAGE_NUMBER")


def test_messages_that_share_a_name_or_an_id_are_all_kept(load):
    database = load(CLEAN + "BO_ 257 IMU: 1 CAR\nBO_ 256 OTHER: 1 CAR\n")
    assert [m.name for m in database.messages] == ["IMU_100", "PAGES", "IMU_101", "OTHER"]
    assert database.messages[0].signals[1].is_float


@pytest.mark.parametrize(
    ("name", "messages", "signals"),
    [
        ("toyota_new_mc_pt_generated", 57, 336),
        ("vw_mqb", 113, 1348),
        ("acura_rdx_2018_can_generated", 35, 258),
        ("chrysler_cusw", 26, 97),
        ("chrysler_ram_hd_generated", 23, 146),
    ],
)
def test_a_real_dbc_loads_with_every_signal_in_its_message(shared, name, messages, signals):
    path = shared / f"can/dbc/{name}.dbc"
    database = load_dbc(path)
    blocks = re.split(r"(?m)^BO_ ", path.read_text("utf-8"))[1:]
    written = {
        re.match(r"\d+ (\w+)", block)[1]: set(re.findall(r"(?m)^ SG_ (\w+)", block))
        for block in blocks
    }
    assert {m.name: {s.name for s in m.usable} for m in database.messages} == written
    assert (len(written), sum(map(len, written.values()))) == (messages, signals)


PIECES = re.findall(r"\w+|\W", CLEAN)
EDITS = st.tuples(
    st.integers(0, len(PIECES) - 1),
    st.sampled_from([*sorted(set(PIECES)), "", "\\", "9" * 30, "1e999", "m1M", "\x85", "²", "٣"]),
)


@settings(max_examples=400)
@given(st.lists(EDITS, min_size=1, max_size=4))
def test_a_damaged_file_loads_or_is_refused_without_a_crash(tmp_path_factory, edits):
    path = tmp_path_factory.getbasetemp() / "damaged.dbc"
    text = "".join(dict(edits).get(at, piece) for at, piece in enumerate(PIECES))
    path.write_text(text, "utf-8")
    try:
        listed = contents(load_dbc(path))["messages"]
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert sum(len(m["signals"]) for m in listed) >= len(re.findall(r"(?m)^ SG_ .*@", text))
        assert "[link]" in draft_config(path).config
