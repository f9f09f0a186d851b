"""A real `hilbench serve` with everything that may watch it, for the service's benchmarks."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from playwright.sync_api import Page, sync_playwright

from hilbench.views.dashboard.process import dashboard_process

NAME = f"benchmark-{os.getpid()}"

# Nine that decode every message, and one that never reads. They end when their input does.
_SUBSCRIBERS = """
import json, sys, zmq
context, poller = zmq.Context(), zmq.Poller()
sockets = [context.socket(zmq.SUB) for _ in range(10)]
sockets[0].rcvhwm, sockets[0].rcvbuf = 1, 4096
for socket in sockets:
    socket.connect(sys.argv[1])
    socket.subscribe("")
for source in (*sockets[1:], 0):
    poller.register(source, zmq.POLLIN)
while 0 not in (ready := dict(poller.poll())):
    for socket in ready:
        json.loads(socket.recv_multipart()[1])
"""


class Watched(NamedTuple):
    page: Page
    bench: psutil.Process
    dashboard: psutil.Process

    def browser(self) -> list[psutil.Process]:
        return [p for p in psutil.Process().children(recursive=True) if "chrom" in p.name()]


@contextmanager
def served(*options: str, telemetry: str = "") -> Iterator[tuple[int, dict[str, Any]]]:
    """The demo. Gives the process id, and what `--json` printed."""
    command = [sys.executable, "-m", "hilbench", "serve", "--json", "--name", NAME, *options]
    command += ["--set", f'link.channel="{NAME}"', "--set", f'telemetry.endpoint="{telemetry}"']
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            lines = itertools.takewhile(lambda line: line != b"}\n", process.stdout)
            yield process.pid, json.loads(b"".join(lines) + b"}")
        finally:
            process.terminate()


@contextmanager
def watched(recording: Path) -> Iterator[Watched]:
    """With a recording, a dashboard open in Chromium, and ten subscribers, one of them stalled."""
    with ExitStack() as stack:
        service = served(f"--record={recording}", telemetry="tcp://127.0.0.1:*")
        pid, about = stack.enter_context(service)
        command = [sys.executable, "-c", _SUBSCRIBERS, about["telemetry"]]
        stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
        url, server = stack.enter_context(dashboard_process("--port=0", f"--service={NAME}"))
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = stack.enter_context(chromium.launch(executable_path=shutil.which("chromium")))
        page = browser.new_page(viewport={"width": 1440, "height": 800})
        page.goto(url)
        page.wait_for_selector("body:not(.stale)")
        yield Watched(page, psutil.Process(pid), psutil.Process(server))
