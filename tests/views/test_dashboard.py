import http.client
import json
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import can
import pytest

from hilbench import Bench, Recording, RemoteBench, Replay
from hilbench.telemetry.control import Address, Client
from hilbench.views.dashboard.process import dashboard_process
from tests.scripted_ecu import DATABASE
from tests.serving import ANY_PORT, FOLLOWING, eventually, serving, unique

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def service(private):
    with serving(private(FOLLOWING, ANY_PORT, "start.speed_kph=30")) as served:
        yield served


@pytest.fixture(scope="module")
def dashboard(service):
    with dashboard_process("--control", "--port=0", f"--service={service.name}") as started:
        yield started


@pytest.fixture
def client(service):
    with Client(Address(service.name)) as connected:
        eventually(lambda: not connected.status().controller)
        connected.call("reset")
        yield connected


@pytest.fixture
def visit(browser):
    """Opens pages. At the end, none may have raised or asked another host for anything."""
    context, problems = browser.new_context(viewport={"width": 1280, "height": 720}), []

    def open_page(url):
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("request", lambda r: "//127.0.0.1:" in r.url or problems.append(r.url))
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert problems == []


def shows(page, selector, pattern):
    page.locator(selector).filter(has_text=re.compile(pattern)).first.wait_for(timeout=60_000)


def test_values_move_and_the_levers_reach_the_bench(client, dashboard, visit):
    page = visit(dashboard[0])
    shows(page, "#state", "idle")
    assert "#" not in page.url
    page.click("#start")
    shows(page, "#speed", r"^3\d$")
    shows(page, "#gap", r"^9\d")  # the lead pulls away from 80 m
    before = page.locator("#scene").screenshot()
    page.fill("#set-mu", "0.35")
    page.fill("#set-acc", "40")
    shows(page, "#mu", "0.35")
    eventually(lambda: client.call("read", names=["acc_set_speed_kph"])["acc_set_speed_kph"] < 41)
    page.click("#lead-brakes")
    eventually(lambda: client.call("read", names=["lead.speed"])["lead.speed"] < 18)
    assert page.locator("#scene").screenshot() != before
    assert client.status().controller.startswith("hilbench dashboard")
    page.click("#stop")
    shows(page, "#state", "idle")
    shows(page, "#speed", "^0$")


def test_a_fault_from_the_page_shows_on_the_wire(service, client, dashboard, visit):
    imu = DATABASE.get_message_by_name("IMU").frame_id
    channel = service.operator.config.links["link"].channel

    def imu_frames():
        with can.Bus(interface="hilbench", channel=channel) as bus:
            return sum(bus.recv(30).arbitration_id == imu for _ in range(100))

    page = visit(dashboard[0])
    assert imu_frames()
    page.select_option("#fault-on", "IMU")
    page.click("#inject")
    shows(page, "#messages tr.bad", "IMU")
    shows(page, "#events", "silence IMU begins")
    assert not imu_frames()
    page.click("#faults button")
    shows(page, "#events", "silence IMU ends")
    assert imu_frames()
    page.select_option("#fault-kind", "drop")
    page.fill("#fault-value", "7")
    page.click("#inject")
    shows(page, "#refusal", "0 to 1")


def test_any_quantity_or_signal_is_plotted_and_text_stays_text(service, client, dashboard, visit):
    page = visit(dashboard[0])
    shows(page, "#state", "idle")
    client.call("play", event={"name": MARKUP, "set": {"user_0": 4321}})
    client.call("inject", fault={"kind": "weak_brake", "wheel": "fl", "name": MARKUP + "!"})
    signal = next(s for s in service.operator.config.mapping.signal_names if "COUNTER" in s.upper())
    page.locator("#names option").first.wait_for(state="attached")
    for name, value in (("user_0", "^4321$"), (signal, r"^\d+$")):
        page.fill("#choose", name)
        page.press("#choose", "Enter")
        shows(page, f'.legend [data-name="{name}"] b', value)
    shows(page, "#events", re.escape(MARKUP))
    shows(page, "#faults", re.escape(MARKUP))
    assert page.locator("img").count() == 0


def test_a_page_waits_for_the_controller_but_can_stop_it(service, client, dashboard, visit):
    page = visit(dashboard[0])
    with pytest.raises(Exception, match="stopped by hilbench dashboard"):  # noqa: SIM117
        with RemoteBench(service.name, program="a script"):
            shows(page, "#controller", "a script")
            page.locator("#start:disabled").wait_for()
            page.click("#stop")
            eventually(lambda: not client.status().controller)


def test_closing_the_page_frees_control_and_leaves_the_run_alone(client, dashboard, visit):
    page = visit(dashboard[0])
    page.click("#start")
    shows(page, "#state", "running")
    page.close()
    eventually(lambda: not client.status().controller)
    assert client.status().state == "running"


def test_without_the_key_a_page_only_watches(client, dashboard, visit):
    (url, key), pid = dashboard[0].split("#"), dashboard[1]
    for file in ("cmdline", "environ"):
        assert key.encode() not in Path(f"/proc/{pid}/{file}").read_bytes()
    page = visit(f"{url}#wrong")
    shows(page, "#watching", "Watching only")
    reply = page.evaluate("""() => new Promise((resolve) => {
        const socket = new WebSocket(`ws://${location.host}/socket`);
        socket.onopen = () => socket.send(JSON.stringify({ type: "ask", op: "start" }));
        socket.onmessage = ({ data }) => resolve(data);
    })""")
    assert "not given control" in reply
    assert client.status().state == "idle"


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/", {}, 200),
        ("/", {"Host": "rebound.invalid"}, 403),
        ("/../server.py", {}, 403),
        ("/socket", {}, 101),
        ("/socket", {"Origin": "http://other.invalid"}, 403),
        ("/socket", {"Origin": "http://127.0.0.1:1"}, 403),
        ("/socket", {"Origin": "null"}, 403),
        ("/socket", {"Host": "rebound.invalid", "Origin": "http://rebound.invalid"}, 403),
    ],
)
def test_other_origins_and_host_names_are_refused(dashboard, path, headers, status):
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    connection = http.client.HTTPConnection(urlsplit(dashboard[0]).netloc, timeout=30)
    connection.request("GET", path, headers=upgrade | {"Sec-WebSocket-Key": "a2V5"} | headers)
    response = connection.getresponse()
    connection.close()
    assert response.status == status
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_control_beyond_loopback_is_refused(cli):
    options = ("--control", "--host", "0.0.0.0", "--service", unique())
    assert "unencrypted" in cli("dashboard", *options, code=2).stderr


def test_stale_data_is_marked_and_a_restarted_bench_is_picked_up(private, visit):
    name = unique()
    with dashboard_process("--port=0", f"--service={name}") as (url, _):
        page = visit(url)
        shows(page, "#trouble", "No data yet: no service")
        for mu in ("0.61", "0.42"):
            with serving(private({}, ANY_PORT), name), Client(Address(name)) as client:
                client.call("set", settings={"mu": float(mu)})
                shows(page, "body:not(.stale) #mu", mu)
            shows(page, "body.stale #trouble", "Stale for")
    shows(page, "#trouble", "server does not answer")
    with dashboard_process(f"--port={urlsplit(url).port}", f"--service={name}"):
        shows(page, "#trouble", "No data yet")


def test_run_starts_a_dashboard_that_ends_with_it(visit):
    settings = ("--set", ANY_PORT, "--set", f"link.channel={unique()}", "--set=bench.duration_s=0")
    command = [sys.executable, "-m", "hilbench", "run", "--dashboard", *settings]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        try:
            page = visit(next(line for line in run.stderr if "dashboard on" in line).split()[-1])
            shows(page, "#state", "live")
            shows(page, "#events", r"\w")
        finally:
            run.terminate()
    shows(page, "#trouble", "server does not answer")


def test_a_replay_plays_to_the_page_and_is_not_shown_as_live(private, visit, tmp_path):
    with Bench(private({"ecu": {"stub": []}, "start": {"speed_kph": 43}})) as bench:
        bench.record(tmp_path / "r.mcap")
        bench.run(1)
    endpoint = f"ipc://@{unique()}"
    with dashboard_process("--port=0", f"--telemetry={endpoint}") as (url, _):
        page = visit(url)
        shows(page, "#trouble", "No data yet")
        page.evaluate("""() => {
            const badge = document.getElementById("state");
            window.seen = new Set();
            new MutationObserver(() => seen.add(badge.textContent))
                .observe(badge, { childList: true, characterData: true, subtree: true });
        }""")

        def is_shown():
            with Replay(Recording(tmp_path / "r.mcap"), 1, endpoint) as replay:
                replay.check()
            return page.evaluate("seen.has('replay')")

        eventually(is_shown)
        shows(page, "#speed", r"^4\d$")


def test_the_monitor_shows_the_same_bench(service, client, cli):
    client.call("start")
    client.call("play", event={"set": {"user_1": 77}})
    time.sleep(0.1)
    where = ("--service", service.name, "--timeout", 60)
    document = json.loads(cli("monitor", "--json", *where).stdout)
    assert (document["values"]["user_1"], document["status"]["state"]) == (77, "running")
    text = cli("monitor", "user_1", *where).stdout
    for part in (r"user_1 +77", "residual", "lateness", r"IMU +sent", "ACCEL_COMMAND +received"):
        assert re.search(part, text)
    assert "did you mean speed" in cli("monitor", "sped", *where, code=2).stderr
    assert "No data" in cli("monitor", "--service", unique(), "--timeout", 0.3, code=3).stderr
