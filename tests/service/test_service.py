import json
import math
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import can
import numpy as np
import pytest
import zmq
from mcap.reader import make_reader

from hilbench import Bench, InputError, Recording, RemoteBench, Replay, RunError
from hilbench.service import lease
from hilbench.service.doors import Remote
from hilbench.service.recordings import Recordings
from hilbench.service.server import Service
from hilbench.telemetry.control import Address, Client, local_endpoint
from hilbench.telemetry.keys import create_keys
from tests.serving import FOLLOWING, eventually, serving, unique

SLOW = {"start": {"speed_kph": 20}, "driver": {"speed_hold_kph": 20}}


@pytest.fixture(scope="module")
def _stepped(private):
    with serving(private(FOLLOWING), lockstep=True) as service:
        yield service


@pytest.fixture
def stepped(_stepped):
    with Client(Address(_stepped.name)) as client:
        client.call("stop")
        client.call("reset")
    return _stepped


@pytest.fixture(scope="module")
def live(private):
    with serving(private(FOLLOWING)) as service:
        yield service


@pytest.fixture
def client():
    clients = []

    def connect(service):
        clients.append(Client(Address(service.name), "another"))
        return clients[-1]

    yield connect
    for each in clients:
        each.close()


def test_a_remote_bench_gives_what_a_local_one_does(stepped, private):
    def script(bench):
        bench.restart()
        trace = bench.trace("speed", "lead.gap", "ttc", every=5)
        bench.run(0.5)
        bench.set({"lead.speed_kph": np.float64(30)}, mu=0.8)
        name = bench.inject("bias", signal="yaw_rate_degps", value=2)
        bench.play(at_s=1, set={"steer_deg": 3}, over_s=0.2)
        closed_in = bench.run_until("gap < 60", timeout_s=10)
        bench.clear(name)
        assert not bench.run_until("speed > 100", timeout_s=0.1)
        bench.swap(SLOW)
        summary = bench.run(0.2)
        assert math.isnan(bench["gap"])
        return trace, (closed_in, summary.digest, bench.time_s, bench["speed_kph"], bench.events)

    with RemoteBench(stepped.name) as bench:
        remote_trace, remote = script(bench)
    with Bench(private(FOLLOWING), lockstep=True) as bench:
        local_trace, local = script(bench)
    assert remote == local
    assert len(remote_trace) == len(local_trace) > 100
    for name in ("time", "speed_kph", "lead.gap_cm", "ttc"):
        np.testing.assert_array_equal(remote_trace[name], local_trace[name])


def test_it_begins_parked_and_stop_parks_with_the_bus_alive(live, client):
    other = client(live)
    assert (other.status().state, other.status().speed_kph) == ("idle", 0)
    other.call("swap", scenario=SLOW, place=True)
    other.call("set", settings={"accelerator": 1, "mu": "ice"})
    other.call("inject", fault={"kind": "silence", "message": "send.*"})
    assert other.status().faults == ["silence send.*"]
    other.call("stop")
    status = other.status()
    assert (status.state, status.faults) == ("idle", [])
    values = other.call("read", names=["standstill", "gear", "accelerator"])
    assert values == {"standstill": 1, "gear": 0, "accelerator": 0}
    channel = live.operator.config.links["link"].channel
    with can.Bus(interface="hilbench", channel=channel) as bus:
        assert len({bus.recv(10).arbitration_id for _ in range(50)}) > 4


def test_one_client_controls_and_the_others_watch(stepped, client):
    other = client(stepped)
    with RemoteBench(stepped.name, program="the first") as bench:
        with pytest.raises(RunError, match=r"the first .* has control"):
            other.call("set", settings={"mu": 0.5})
        with pytest.raises(RunError, match="has control"), RemoteBench(stepped.name):
            pass
        bench.start()
        bench.run(0.1)
        assert other.status().controller.startswith("the first")
        assert other.call("read", names=["speed"])["speed"] == pytest.approx(20, abs=0.2)
    assert (other.status().controller, other.status().state) == (None, "idle")
    assert abs(other.status().speed_kph) < 0.2


def test_anyone_can_stop_a_long_request_and_its_controller_is_told(live, client):
    other = client(live)

    def control():
        with RemoteBench(live.name) as bench:
            bench.swap(SLOW, place=True)
            with pytest.raises(RunError, match="stopped by another"):
                bench.run(1000)
            bench.set(accelerator=1)

    with ThreadPoolExecutor() as pool:
        controlling = pool.submit(control)
        eventually(lambda: other.status().state == "running")
        other.call("stop")
        with pytest.raises(RunError, match="control was lost: stopped by another"):
            controlling.result()
    assert other.call("read", names=["standstill"]) == {"standstill": 1}


def test_the_car_is_stopped_when_its_controller_goes_silent(stepped, client, monkeypatch):
    gone, other = client(stepped), client(stepped)
    gone.call("start", lease=gone.call("take"))
    assert other.status().speed_kph == pytest.approx(72, abs=0.1)
    monkeypatch.setattr(lease, "LEASE_S", 0.05)
    eventually(lambda: other.status().state == "idle")
    assert other.status().controller is None
    assert abs(other.status().speed_kph) < 0.2


def test_a_stop_event_parks_a_car_that_nobody_controls(live, client):
    other = client(live)
    other.call("swap", scenario=SLOW | {"event": [{"at_s": 0.1, "stop": True}]}, place=True)
    eventually(lambda: other.status().state == "idle")
    assert abs(other.status().speed_kph) < 0.2


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b"", "JSON object"),
        (b"\xff\x00", "JSON object"),
        (b'{"op": "\xff"}', "JSON object"),
        (b"[1]", "JSON object"),
        (b'{"a":' * 100_000, "JSON object"),
        (b" " * (5 << 20), "limit of 4 MB"),
        (b'{"op": "stat"}', "did you mean"),
        (b'{"op": []}', "no such request"),
        (b'{"op": "set"}', "settings"),
        (b'{"op": "set", "settings": {"mu": 9}}', "outside"),
        (b'{"op": "set", "settings": {"mu": null}}', "not a finite number"),
        (b'{"op": "set", "settings": {}, "x": 1}', "unknown key"),
        (b'{"op": "inject", "fault": {}}', "kind"),
        (b'{"op": "play", "event": {"self": 1}}', "unknown key"),
        (b'{"op": "swap", "scenario": {"road": {"mu": "tar"}}}', "road.mu"),
        (b'{"op": "read", "names": ["sped"]}', "did you mean speed"),
        (b'{"op": "run"}', "needs control"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_bad_request_gets_an_error_and_the_service_goes_on(_stepped, body, said):
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.linger, socket.rcvtimeo = 0, 30_000
        socket.connect(local_endpoint(_stepped.name))
        socket.send(body)
        reply = socket.recv_json()
        assert said in reply["error"]
        assert reply["code"] == 2
        socket.send_json({"op": "status", "id": 7})
        reply = socket.recv_json()
        assert (reply["id"], reply["result"]["clock"]) == (7, "lockstep")


def test_a_trace_too_sparse_to_count_is_refused_and_spoils_no_later_run(stepped):
    with RemoteBench(stepped.name) as bench:
        with pytest.raises(InputError, match="from 1 to 1e9"):
            bench.trace("speed", every=2**63)
        assert bench.run(0.01).ticks == 10


def test_the_local_socket_hangs_up_on_another_user(stepped, need):
    need(os.geteuid() == 0, "root, to act as a second user")
    asks = """
import os, sys, zmq
os.setuid(int(sys.argv[2]))
socket = zmq.Context().socket(zmq.REQ)
socket.connect(sys.argv[1])
socket.send_json({"op": "status"})
print(socket.poll(int(sys.argv[3])), flush=True)
os._exit(0)
"""
    command = [sys.executable, "-c", asks, local_endpoint(stepped.name)]
    assert subprocess.check_output([*command, "0", "30000"]) == b"1\n"
    assert subprocess.check_output([*command, "65534", "1000"]) == b"0\n"


def test_tcp_admits_only_the_allowed_key(private, tmp_path):
    rig, laptop, stranger = (create_keys(tmp_path / name) for name in ("rig", "laptop", "other"))
    assert rig[1].stat().st_mode & 0o777 == 0o600
    remote = Remote("tcp://127.0.0.1:*", rig[1], [laptop[0]])
    with serving(private(FOLLOWING), remote=remote, lockstep=True) as service:
        endpoint = service.doors.endpoint
        with RemoteBench(endpoint, laptop[1], rig[0]) as bench:
            assert bench.run(0.1).ticks == 100
            with pytest.raises(InputError, match="from another machine"):
                bench.run_procedures([tmp_path / "mine.py"])
        for key, server_key in ((stranger[1], rig[0]), (laptop[1], stranger[0])):
            refused = Client(Address(endpoint, key, server_key), timeout_s=0.5)
            with pytest.raises(RunError, match="the keys"):
                refused.call("start")
        with zmq.Context() as context, context.socket(zmq.DEALER) as plain:
            plain.linger = 0
            plain.connect(endpoint)
            plain.send_json({"op": "start"})
            assert not plain.poll(500)
        assert service.operator.state == "idle"


def test_wrong_keys_and_options_are_named(private, tmp_path, stepped):
    public, secret = create_keys(tmp_path / "rig")
    (junk := tmp_path / "junk").write_text('public-key = "short"')
    for key, server_key, said in [
        (None, None, "needs your secret key"),
        (public, public, "holds no secret key"),
        (secret, junk, "not a key file"),
        (secret, tmp_path / "absent", "No such file"),
    ]:
        with pytest.raises(InputError, match=said):
            Address("tcp://127.0.0.1:1", key, server_key)
    with pytest.raises(InputError, match="exists already"):
        create_keys(tmp_path / "rig")
    secret.chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        Address("tcp://127.0.0.1:1", secret, public)
    config = private(FOLLOWING)
    with pytest.raises(InputError, match="--allow"):
        Service(config, unique(), Remote("tcp://127.0.0.1:*")).__enter__()
    with pytest.raises(RunError, match="running already"):
        Service(config, stepped.name).__enter__()


def test_a_dead_ecu_ends_control_and_the_bench_is_opened_again(private, client):
    with serving(private(FOLLOWING)) as service:
        other = client(service)
        with pytest.raises(RunError, match="ended by signal 9"), RemoteBench(service.name) as bench:
            os.kill(service.operator.bench.session.ecu.pid, signal.SIGKILL)
            bench.run(1000)
        eventually(lambda: other.status().state == "idle")
        assert "signal 9" in other.status().failure
        other.call("reset")
        assert other.status().failure is None


def test_the_bus_is_alive_before_an_outside_ecu_is(private, client):
    with serving(private({})) as service:
        other = client(service)
        eventually(lambda: other.call("summary")["frames"]["sent"] > 10)
        other.call("reset")
        eventually(lambda: other.call("summary")["frames"]["sent"] > 10)


def test_a_procedure_gives_its_results_and_leaves_the_car_parked(stepped):
    seen = []
    with RemoteBench(stepped.name) as bench:
        with pytest.raises(InputError, match="fixed while the service runs"):
            bench.run_procedures(["aeb-ncap"], overrides=["vehicle.mass_kg=900"])
        results = bench.run_procedures(["aeb-ncap"], ["CCRs-20*"], each=seen.append)
        assert (bench.status().state, bench["standstill"]) == ("idle", 1)
    assert results == seen
    assert {(r.case[:7], r.verdict) for r in results} == {("CCRs-20", "pass")}


def test_a_scene_begins_with_nothing_left_of_the_one_before(stepped):
    with RemoteBench(stepped.name) as bench:
        bench.swap({"start": {"speed_kph": 50}, "traffic": {"wall": {"gap_m": 25}}}, place=True)
        assert bench.run_until("aeb_active", timeout_s=3)
        with pytest.raises(InputError, match=r"road\.mu"):
            bench.scene({"road": {"mu": "tar"}})
        bench.scene(SLOW)
        assert (bench["ecu_ready"], bench["speed_kph"]) == (1, pytest.approx(20, abs=0.2))
        assert not bench.run_until("aeb_active or accel < -0.5", timeout_s=1)


def test_stop_ends_a_procedure_without_a_verdict(live, client):
    other, seen = client(live), []

    def control():
        with RemoteBench(live.name) as bench:
            bench.run_procedures(["aeb-ncap"], each=seen.append)

    with ThreadPoolExecutor() as pool:
        controlling = pool.submit(control)
        eventually(lambda: other.status().case and other.status().speed_kph > 1)
        other.call("stop")
        with pytest.raises(RunError, match="stopped by another"):
            controlling.result()
    assert (other.status().state, other.status().case, seen) == ("idle", None, [])


def test_serve_and_ctl_from_a_shell(cli):
    name = unique()
    assert "hilbench serve --name" in cli("ctl", "--service", name, code=3).stderr
    options = ["--set", f"link.channel={name}", "--set", 'telemetry.endpoint=""', "--lockstep"]
    command = [sys.executable, "-m", "hilbench", "serve", "--name", name, *options]

    def ctl(*words, **options):
        return cli("ctl", *words, "--service", name, **options)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any(line.startswith("serving") for line in server.stderr)
            assert json.loads(ctl("start", "--json").stdout)["state"] == "running"
            assert ctl("get", "speed_kph", "lead.gap").stdout == "speed_kph = 90\nlead.gap = 50\n"
            assert "silence send.*" in ctl("inject", "silence", "message=send.*").stdout
            assert "outside" in ctl("set", "mu=7", code=2).stderr
            assert "NAME=VALUE" in ctl("set", "mu", code=2).stderr
            assert "PASS" in ctl("test", "aeb-ncap", "--case", "CCRs-20*").stdout
        finally:
            server.terminate()
            server.communicate()
    assert server.returncode == 128 + signal.SIGTERM


def test_a_recording_holds_the_requests_and_a_reopened_bench_gets_a_new_one(
    private, client, tmp_path
):
    first, second = tmp_path / "day.mcap", tmp_path / "day-2.mcap"
    with serving(private(FOLLOWING), record=Recordings(first), lockstep=True) as service:
        other = client(service)
        other.call("start")
        other.call("set", settings={"mu": 0.4321})
        assert other.status().recording == str(first)
        os.kill(service.operator.bench.session.ecu.pid, signal.SIGKILL)
        eventually(lambda: other.status().recording == str(second))
    with first.open("rb") as file:
        messages = make_reader(file).iter_messages(["request", "event"])
        text = b" ".join(message.data for _, _, message in messages)
    assert b"0.4321" in text
    assert b"start, by another" in text
    with pytest.raises(InputError, match="exists"):
        Service(private(FOLLOWING), unique(), record=Recordings(first)).__enter__()


def test_a_served_day_replays_with_all_that_its_clients_did(private, client, tmp_path):
    with serving(private(FOLLOWING), record=Recordings(tmp_path / "days")) as service:
        other = client(service)
        other.call("swap", scenario=SLOW, place=True)
        other.call("inject", fault={"kind": "delay", "message": "*", "delay_ms": 30})
        with pytest.raises(InputError):
            other.call("set", settings={"steer_deg": 5, "mu": 9})
        other.call("play", event={"set": {"steer_deg": 20}, "over_s": 0.1})
        other.call("clear")
        other.call("reset")
        with RemoteBench(service.name) as bench:
            bench.swap(SLOW, place=True)
            bench.run_until("scene_time > 0.1")
    (path,) = (tmp_path / "days").iterdir()
    recording = Recording(path)
    with Replay(recording) as replay:
        assert replay.check().digest == service.operator.bench.summary().digest
    assert replay.ticks_checked == len(recording.ticks())
    assert {"inject", "play", "clear", "swap"} < {request.kind for request in recording.requests}


def test_status_says_why_a_recording_has_ended(private, client, need):
    need(os.path.exists("/dev/full"), "/dev/full")
    full = Recordings(Path("/dev/full"), overwrite=True)
    with (
        pytest.raises(RunError, match="ended early"),
        serving(private({}), record=full) as service,
    ):
        other = client(service)
        assert "No space left" in eventually(lambda: other.status().failure)
        sent = other.call("summary")["frames"]["sent"]
        eventually(lambda: other.call("summary")["frames"]["sent"] > sent)
        assert other.status().recording is None
