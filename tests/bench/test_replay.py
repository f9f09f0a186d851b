import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import numpy as np
import pytest
import zmq

import hilbench
from hilbench.bench.config import DEMO
from hilbench.bench.replay import Replay
from hilbench.telemetry import columns
from hilbench.telemetry.container import Output, read_entries
from tests.scripted_ecu import ScriptedEcu
from tests.serving import eventually

KEPT = Path(__file__).parent.parent / "telemetry" / "recordings" / "format-1.mcap"
ACC = """
ecu.stub = ["acc", "aeb"]
start.speed_kph = 60
driver = { acc_on = 1, acc_set_speed_kph = 80 }
traffic.lead = { gap_m = 25, speed_kph = 20 }
"""


def replayed(path, **options):
    with Replay(hilbench.Recording(path), **options) as replay:
        return replay.check()


def rewritten(source, target, change):
    output = Output(target.open("wb"))
    for entry in read_entries(source):
        output.write(entry._replace(data=change(entry) or entry.data))
    output.finish()
    output.close()
    return target


@pytest.fixture(scope="module")
def session(private, tmp_path_factory):
    """Two runs in lockstep, with every kind of request."""
    path = tmp_path_factory.mktemp("session") / "session.mcap"
    with hilbench.Bench(private(ACC), lockstep=True) as bench:
        bench.record(path)
        trace = bench.trace()
        bench.run(0.5)
        bench.set(mu=0.5)
        bench.inject("delay", signal="ax", delay_ms=30)
        name = bench.inject("delay", message="*", delay_ms=15)
        bench.run_until("time > 1")
        bench.clear(name)
        bench.run(0.5)
        bench.swap({"traffic": {"van": {"gap_m": 30, "speed_kph": [[0, 10], [1, 20]]}}})
        bench.run(0.5)
        bench.restart()
        bench.run(0.3)
        return path, trace, bench.summary()


def test_a_session_with_requests_a_swap_and_a_restart_replays_to_its_digest(session):
    path, _, summary = session
    again = replayed(path)
    assert (again.digest, again.ticks, again.books) == (summary.digest, 300, summary.books)


def test_the_reader_gives_what_a_trace_saw(session):
    path, trace, _ = session
    recording, count = hilbench.Recording(path), len(trace)
    rows = recording.read()
    for name in set(trace.names) - {"digest"}:
        exact = trace[name].astype(rows[name].dtype)
        np.testing.assert_array_equal(rows[name][:count], exact, name)
    assert np.isnan(rows["van.gap"][:count]).all() and np.isfinite(rows["van.gap"]).sum() == 500
    assert rows["run"].tolist() == [0] * (count + 500) + [1] * 300
    assert (np.diff(rows["elapsed"]) > 0).all()
    np.testing.assert_array_equal(rows["elapsed"][:count], trace["time"])
    np.testing.assert_allclose(recording["speed_kph"][:count], trace["speed_kph"], rtol=1e-6)
    ticks = recording.ticks()
    digests = ticks["digest"][ticks["tick"] > 0][:count] & np.uint64(2**52 - 1)
    np.testing.assert_array_equal(digests, trace["digest"])


def test_a_recording_cannot_begin_in_the_middle_of_a_run(private, tmp_path):
    with hilbench.Bench(private(ACC), lockstep=True) as bench:
        bench.run(0.01)
        with pytest.raises(hilbench.InputError, match="restart first"):
            bench.record(tmp_path / "late.mcap")
    assert not list(tmp_path.iterdir())


def test_a_recording_keeps_its_vehicle(private, tmp_path):
    with hilbench.Bench(private(ACC), lockstep=True) as bench:
        bench.record(tmp_path / "r.mcap")
        with pytest.raises(hilbench.InputError, match="one vehicle"):
            bench.adopt(private(ACC, "vehicle.mass_kg=1900"))


def test_requests_in_real_time_replay_at_their_ticks(private, tmp_path):
    bench = hilbench.Bench(private(ACC))
    bench.record(tmp_path / "r.mcap")
    with bench:
        for step in range(8):
            bench.run(0.05)
            bench.set(steer_deg=step)
            bench.inject("delay", signal="ax", delay_ms=20, for_s=0.1)
            bench.inject("drop", message="*", value=0.2, for_s=0.03)
        bench.swap({"road": {"mu": 0.4}})
        bench.run(0.2)
    again, summary = replayed(tmp_path / "r.mcap"), bench.summary()
    assert (again.digest, again.missed) == (summary.digest, summary.missed)
    assert (again.lateness_us, again.work_us) == (summary.lateness_us, summary.work_us)


def start(path, *more, **options):
    settings = ['telemetry.endpoint=""', f"link.channel=test-{os.getpid()}", *more]
    command = [sys.executable, "-m", "hilbench", "run", "--json", "--record", str(path)]
    command += [word for setting in settings for word in ("--set", setting)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen(command, **pipes, **options)
    assert any(line.startswith("running") for line in process.stderr)
    return process


def await_ticks(path, count):
    """Until the file, which is still being written, holds that many."""
    eventually(lambda: len(hilbench.Recording(path)["time"]) >= count)


def test_a_run_with_a_stall_replays_bit_for_bit(cli, tmp_path):
    with start(tmp_path / "r.mcap", "bench.duration_s=3") as process:
        await_ticks(tmp_path / "r.mcap", 1)
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.06)
        process.send_signal(signal.SIGCONT)
        ran = json.loads(process.communicate()[0])
    assert ran["missed"] >= 50 and ran["timing"] == "degraded"
    again = json.loads(cli("replay", tmp_path / "r.mcap", "--json").stdout)
    assert again | {"wall_s": 0} == ran | {"wall_s": 0}


def test_a_killed_run_leaves_a_recording_that_replays_and_is_named_as_cut(cli, tmp_path):
    with start(tmp_path / "r.mcap") as process:
        await_ticks(tmp_path / "r.mcap", 1000)
        process.kill()
    done = cli("replay", tmp_path / "r.mcap", "--json")
    assert "cut short" in done.stderr and json.loads(done.stdout)["sim_s"] >= 1


def test_a_full_disk_ends_the_recording_but_not_the_run(tmp_path):
    with start(tmp_path / "r.mcap", "bench.duration_s=3") as process:
        await_ticks(tmp_path / "r.mcap", 1)
        size = (tmp_path / "r.mcap").stat().st_size
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size + 9000,) * 2)
        out, errors = process.communicate()
    assert process.returncode == 3 and "r.mcap ended early: File too large" in errors
    assert json.loads(out)["ticks"] == 3000
    assert 0 < replayed(tmp_path / "r.mcap").ticks < 3000


def test_an_existing_file_is_kept_unless_forced(cli, tmp_path):
    (path := tmp_path / "r.mcap").write_text("mine")
    assert "--force" in cli("run", "--record", path, code=2).stderr
    assert path.read_text() == "mine"


def test_a_difference_names_its_first_tick_and_another_cpu(cli, session, tmp_path):
    def change(entry):
        if entry.topic == "setup":
            setup = json.loads(entry.data)
            return msgspec.json.encode(setup | {"software": setup["software"] | {"CPU": "z80"}})
        if entry.topic == "request" and b'"mu":0.5' in entry.data:
            return entry.data.replace(b'"mu":0.5', b'"mu":0.4')

    errors = cli("replay", rewritten(session[0], tmp_path / "r.mcap", change), code=3).stderr
    # Friction is set in tick 500, and the tyres roll onto it at the end of that tick.
    assert "differs at tick 501 " in errors and "another CPU: it was recorded with z80" in errors


def test_a_sent_frame_that_differs_is_found(session, tmp_path):
    def change(entry):
        if entry.topic == "frames":
            table = columns.unpack(entry.schema, entry.data)
            table["data"][(table["direction"] == 2) & (table["bus_tick"] > 700), 0] ^= 1
            return columns.pack(entry.schema, table)

    with pytest.raises(hilbench.RunError, match=r"frame 0x\w+ is not sent"):
        replayed(rewritten(session[0], tmp_path / "r.mcap", change))


def test_a_replay_needs_no_folder_and_runs_no_function_of_the_users(private, tmp_path):
    (folder := tmp_path / "config").mkdir()
    (folder / "sum.py").write_text("def low(data, can_id, counter):\n    return data[2] + 1\n")
    shipped = hilbench.load_config()
    custom = {"checksum": {"scheme": "custom", "function": f"{folder}/sum.py:low"}}
    tables = {}
    for way in ("send", "receive"):
        name, table = next((k, t) for k, t in getattr(shipped, way).items() if "checksum" in t)
        kept = table["checksum"].get("signal") if isinstance(table["checksum"], dict) else None
        message = shipped.mapping.databases[0].messages
        signals = next(m for m in message if m.name == name).signals
        kept = kept or next(s.name for s in signals if "CRC" in s.name.upper())
        tables[way] = {name: table | {"checksum": custom["checksum"] | {"signal": kept}}}
    shutil.copy(shipped.dbc_paths()["link"], folder / "car.dbc")
    config = private(tables | {"link": {"dbc": str(folder / "car.dbc")}})
    count = iter(range(10**6))

    def spoil(_name, frame):
        frame.data[0] = (frame.data[2] + 1 + (next(count) % 3 == 2)) % 256

    with ScriptedEcu(config.links["link"].channel, [name]) as ecu:
        ecu.spoil = spoil
        with hilbench.Bench(config, lockstep=True) as bench:
            bench.record(tmp_path / "r.mcap")
            bench.inject("delay", message="receive.*", delay_ms=20, at_s=0.2)
            live = bench.run(0.6).received[0]
    shutil.rmtree(folder)
    with Replay(hilbench.Recording(tmp_path / "r.mcap")) as replay:
        replay.check()
        again = replay.session.summary().received[0]
    assert live.accepted and live.bad_checksum
    assert (again.accepted, again.bad_checksum) == (live.accepted, live.bad_checksum)


def test_a_replay_at_a_speed_publishes_from_the_time_asked(session, tmp_path):
    endpoint, times = f"ipc://{tmp_path}/t", []
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.subscribe(b"state")
        socket.connect(endpoint)
        replayed(session[0], speed=5, endpoint=endpoint, from_s=1)
        while socket.poll(200):
            times += json.loads(socket.recv_multipart()[1])["time"]
    assert times[:2] == [1.0, 1.05] and times[-1] == 0.3


def test_the_kept_recording_of_format_1_opens():
    recording = hilbench.Recording(KEPT)
    assert recording.complete and recording.setup.config == DEMO.name
    np.testing.assert_array_equal(recording["time"], np.arange(1, 301) / 1000)
    assert f"{recording.ticks()['digest'][-1]:016x}" == recording.summaries[0].digest
    assert (recording.frames()["direction"] == 2).sum() == recording.summaries[0].frames.sent
    try:
        assert replayed(KEPT).digest == recording.summaries[0].digest
    except hilbench.RunError as error:  # a later plant may well give other bits
        assert "The likely cause is another" in str(error)


def test_a_recording_that_ends_before_the_car_moves_has_empty_quantities(private, tmp_path):
    with hilbench.Bench(private('ecu.stub = ["abs"]'), lockstep=True) as bench:
        bench.record(tmp_path / "held.mcap")
    recording = hilbench.Recording(tmp_path / "held.mcap")
    assert len(recording.frames()) and not len(recording["speed_kph"])
