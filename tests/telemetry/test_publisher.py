import json
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import zmq

from hilbench import Bench, InputError, RunError, load_config
from hilbench.telemetry.publisher import Publisher, bind
from hilbench.telemetry.subscriber import Subscriber

ANY_PORT = 'telemetry.endpoint="tcp://127.0.0.1:*"'


@pytest.fixture
def subscribe():
    context = zmq.Context()

    def connect(bench, **options):
        socket = context.socket(zmq.SUB)
        for name, value in options.items():
            setattr(socket, name, value)
        socket.connect(bench.session.publisher.endpoint)
        socket.subscribe("")
        assert socket.poll(30_000)
        return socket

    yield connect
    context.destroy(0)


def read_all(socket):
    topics = {}
    while socket.poll(500):
        topic, body = socket.recv_multipart()
        topics.setdefault(topic.decode(), []).append(json.loads(body))
    return topics


def test_every_topic_arrives_and_matches_the_run(subscribe):
    with Bench(load_config(None, [ANY_PORT]).private(), lockstep=True) as bench:
        socket = subscribe(bench)
        time.sleep(1.2)  # a late subscriber waits for the next `run`
        trace = bench.trace("speed", "lead.gap", every=10)
        summary = bench.run()
    topics = read_all(socket)
    for name in ("speed", "lead.gap"):
        assert (
            np.concatenate([state[name] for state in topics["state"]]).tolist()
            == trace[name].tolist()
        )
    assert topics["books"][-1]["brake"][-1] == summary.books["brake"]
    assert topics["latency"][-1]["work_us"]["p50"] == summary.work_us.p50
    assert "aeb_active on" in [event["text"] for event in topics["event"]]
    run = topics["run"][-1]
    assert (run["schema"], run["config_digest"], run["units"]["speed"]) == (
        1,
        summary.config_digest,
        "m/s",
    )
    for messages in topics.values():
        assert set(np.diff([message["seq"] for message in messages])) <= {1}


def test_a_stalled_subscriber_changes_nothing_and_sees_the_gap(subscribe):
    overrides = [ANY_PORT, "telemetry.rate_hz=1000"]
    with Bench(load_config(None, overrides).private(), lockstep=True) as bench:
        socket = subscribe(bench, rcvhwm=1, rcvbuf=4096)
        digest = bench.run().digest
        socket.rcvtimeo = 30_000
        sequence = []
        while len(sequence) < 2 or sequence[-1] == sequence[-2] + 1:
            if not socket.poll(100):
                bench.run(0.1)
            topic, body = socket.recv_multipart()
            sequence += [json.loads(body)["seq"]] * (topic == b"state")
            assert len(sequence) < 1000
    with Bench(load_config().private(), lockstep=True) as bench:
        assert bench.run().digest == digest


def test_the_subscriber_in_the_manual_works():
    page = (Path(__file__).parents[2] / "docs/telemetry.md").read_text()
    code = re.search(r"```python\n(.*?)```", page, re.S)[1]
    assert len(code.splitlines()) <= 10
    with Bench(load_config(None, [ANY_PORT]).private(), lockstep=True) as bench:
        code = code.replace("tcp://127.0.0.1:5556", bench.session.publisher.endpoint)
        reader = subprocess.Popen(
            [sys.executable, "-u", "-c", code], stdout=subprocess.PIPE, text=True
        )
        while reader.poll() is None and not zmq.select([reader.stdout], [], [], 0.05)[0]:
            bench.run(0.01)
        line = reader.stdout.readline()
        reader.kill()
        reader.communicate()
    assert float(re.search(r"([\d.]+) km/h", line)[1]) == pytest.approx(90, abs=12)


def test_a_busy_or_malformed_endpoint_is_named():
    with Bench(load_config(None, [ANY_PORT]).private(), lockstep=True) as first:
        taken = first.session.publisher.endpoint
        for endpoint, error in ((taken, RunError), ("localhost:5556", InputError)):
            config = load_config(None, {"telemetry": {"endpoint": endpoint}}).private()
            with pytest.raises(error, match=f"telemetry.endpoint: '?{endpoint}"):
                Bench(config).__enter__()


def test_an_ipc_endpoint_takes_the_place_of_no_file_and_no_other_bench(tmp_path):
    def publisher(name):
        return Publisher(f"ipc://{tmp_path / name}", 1, summary=None)

    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="a file has that name"):
        publisher("notes")
    assert (tmp_path / "notes").read_text() == "mine"
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(tmp_path / "bench"))
        other.listen()
        with pytest.raises(RunError, match="in use"):
            publisher("bench")
    with zmq.Context() as context, context.socket(zmq.PUB) as again:
        bind(again, f"ipc://{tmp_path}/bench")  # what a killed bench has left is replaced


def test_an_address_that_zeromq_cannot_use_is_refused_with_the_way_out():
    with pytest.raises(InputError, match="addresses in numbers"):
        Publisher("tcp://no-such-interface:*", 1, summary=None)
    with pytest.raises(InputError, match="use an IPv4 address"):
        Subscriber("tcp://[::1]:5556")
