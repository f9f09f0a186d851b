"""A service on a thread of the test's process, for the tests of its clients."""

import threading
import time
import uuid
from contextlib import ExitStack, contextmanager

from hilbench.service.server import Service

ANY_PORT = 'telemetry.endpoint="tcp://127.0.0.1:*"'
FOLLOWING = """
ecu.stub = ["acc", "aeb"]
start.speed_kph = 72
driver = { acc_on = true, acc_set_speed_kph = 72 }
traffic.lead = { gap_m = 80, speed_kph = 72 }
"""


def unique():
    return f"test-{uuid.uuid4().hex[:12]}"


@contextmanager
def serving(config, name=None, **options):
    with Service(config, name or unique(), **options) as service, ExitStack() as stack:
        thread = threading.Thread(target=service.serve, daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(service.end)
        yield service


def eventually(check, patience_s=60):
    deadline = time.monotonic() + patience_s
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found
