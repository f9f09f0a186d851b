"""Runs `hilbench dashboard` beside a bench, in a process that ends with this one."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from hilbench.errors import RunError

_NICENESS = 5
_REMOTE_SETTINGS = ("HILBENCH_KEY", "HILBENCH_SERVER_KEY")


@contextmanager
def dashboard_process(*options: str) -> Iterator[tuple[str, int]]:
    """Gives the page's address, which comes through a pipe, and the process id."""
    command = [sys.executable, "-m", "hilbench", "dashboard", "--json", "--with-parent", *options]
    pipe = subprocess.PIPE
    local = {k: v for k, v in os.environ.items() if k not in _REMOTE_SETTINGS}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=local, process_group=0) as child:
        assert child.stdout
        with suppress(OSError):
            niceness = os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS
            os.setpriority(os.PRIO_PROCESS, child.pid, niceness)
        try:
            if not (line := child.stdout.readline()):
                raise RunError("the dashboard did not start")
            yield json.loads(line)["url"], child.pid
        except BaseException:
            child.kill()
            raise


def parent_lives() -> Callable[[], bool]:
    """The child's side: its standard input closes when the parent ends, however it does."""
    reading = threading.Thread(target=os.read, args=(sys.stdin.fileno(), 1), daemon=True)
    reading.start()
    return reading.is_alive
