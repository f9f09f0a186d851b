import itertools
import json
from pathlib import Path

import can
import numpy as np
import pytest
from asammdf import MDF
from mcap.reader import make_reader
from mcap.writer import Writer
from pyarrow import parquet

from hilbench import InputError, Recording
from hilbench.telemetry import columns
from hilbench.telemetry import export as exporting
from hilbench.telemetry.export import export

KEPT = Path(__file__).parent / "recordings" / "format-1.mcap"


def from_csv(path):
    header = path.read_text().splitlines()[0].split(",")
    return dict(zip(header, np.genfromtxt(path, delimiter=",", skip_header=1).T, strict=True))


def from_parquet(path):
    table = parquet.read_table(path)
    assert table.schema.field("speed").metadata == {b"unit": b"m/s"}
    return {name: table[name].to_numpy() for name in table.column_names}


def from_mdf(path):
    with MDF(path) as mdf:
        assert mdf.get("speed").unit == "m/s"
        rows = {signal.name: signal.samples for signal in mdf.iter_channels()}
        return {"time": rows.pop("run_time"), "elapsed": mdf.get_master(0)} | rows


@pytest.mark.parametrize(
    ("suffix", "read"), [(".csv", from_csv), (".parquet", from_parquet), (".MF4", from_mdf)]
)
def test_rows_read_back_unchanged(tmp_path, monkeypatch, suffix, read):
    monkeypatch.setattr(exporting, "_GROUP_ROWS", 1)
    recording, target = Recording(KEPT), tmp_path / f"out{suffix}"
    assert export(recording, target) == {"rows": 300}
    found, rows = read(target), recording.read()
    assert found.keys() == rows.keys() and list(tmp_path.iterdir()) == [target]
    for name, values in rows.items():
        np.testing.assert_array_equal(found[name].astype(values.dtype), values, name)


def test_a_slow_mdf_export_prints_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("time.perf_counter", itertools.count(0, 60).__next__)
    export(Recording(KEPT), tmp_path / "out.mf4")
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("suffix", [".blf", ".asc", ".log"])
def test_frames_read_back_unchanged(tmp_path, suffix):
    recording, target = Recording(KEPT), tmp_path / f"out{suffix}"
    export(recording, target)
    with can.LogReader(target) as log:
        messages, frames = list(log), recording.frames()
    assert [(m.arbitration_id, bytes(m.data), m.is_rx) for m in messages] == [
        (f["can_id"], bytes(f["data"][: f["length"]]), f["direction"] == 1) for f in frames
    ]
    gaps = np.diff([m.timestamp for m in messages])
    np.testing.assert_allclose(gaps, np.diff(frames["elapsed"]), atol=2e-6)


def test_export_keeps_an_existing_file_unless_forced(cli, tmp_path):
    (target := tmp_path / "out.csv").write_text("mine")
    assert "--force" in cli("export", KEPT, target, code=2).stderr
    assert target.read_text() == "mine"
    done = cli("export", KEPT, target, "--force", "--only", "speed_kph", "--json")
    assert json.loads(done.stdout)["rows"] == 300
    assert target.read_text().startswith("time,elapsed,run,speed_kph\n0.001,0.001,0,")


def test_a_name_stays_text_in_csv(tmp_path):
    rows = exporting.Rows(None, {"=1+1": "1"}, [])
    exporting._write_csv(rows, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "'=1+1\n"


def test_the_mcap_library_finds_the_topics_and_the_dbc():
    with KEPT.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        topics = {channel.topic for _, channel, _ in reader.iter_messages()}
        assert b"BO_ " in next(reader.iter_attachments()).data
    assert topics >= {"setup", "request", "state", "frames", "ticks", "summary"}


def test_a_file_cut_anywhere_gives_its_beginning_or_says_it_is_cut(tmp_path):
    whole, speed, path = KEPT.read_bytes(), Recording(KEPT)["speed"], tmp_path / "cut.mcap"
    for size in [*range(100), *range(100, len(whole), 997), len(whole) - 1]:
        path.write_bytes(whole[:size])
        try:
            recording = Recording(path)
        except InputError as error:
            assert "cut short" in str(error)
            continue
        assert "cut short" in recording.warnings[0]
        found = recording.read().get("speed", [])
        np.testing.assert_array_equal(found, speed[: len(found)])


def test_a_damaged_byte_never_gives_a_wrong_value(tmp_path):
    whole, speed, path = KEPT.read_bytes(), Recording(KEPT)["speed"], tmp_path / "bad.mcap"
    for at in range(0, len(whole), 397):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            found = (recording := Recording(path))["speed"]
        except InputError:
            continue
        np.testing.assert_array_equal(found, speed if recording.complete else speed[: len(found)])


def test_foreign_files_and_later_formats_are_named(tmp_path):
    path = tmp_path / "other.mcap"
    for profile, message in (("ros2", "another program's"), ("hilbench", "has format '2'")):
        writer = Writer(str(path))
        writer.start(profile)
        writer.add_metadata(profile, {"format": "2"})
        writer.finish()
        with pytest.raises(InputError, match=message):
            Recording(path)
    with pytest.raises(InputError, match="no MCAP file"):
        Recording(__file__)


@pytest.mark.parametrize("kind", ["<f8", "<f4", "<u8", "i1"])
def test_packing_keeps_every_bit(kind):
    values = np.random.default_rng(1).integers(0, 256, (50, 24), "u1").view(kind)
    schema = (columns.Field("x", kind, 2, values.shape[1]),)
    again = columns.unpack(schema, columns.pack(schema, {"x": values}))["x"]
    assert again.tobytes() == values.tobytes()
