"""Starts and stops the ECU's process, and keeps its last output."""

import os
import signal
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress

from hilbench.bench.config import Config
from hilbench.errors import InputError

_LAST_LINES, _LINE_CHARACTERS = 20, 500
_GRACE_S = 0.4

# Leads the ECU's process group. When the bench dies, even by SIGKILL, this shell's input ends, and
# it kills the group: the ECU and whatever the ECU has started.
_GUARD = "trap '' TERM; read _; kill -KILL 0"


def ecu_command(config: Config) -> list[str] | None:
    if config.ecu.stub is None:
        return config.ecu.command
    command = [
        sys.executable,
        "-P",
        "-m",
        "firmware_stubs",
        "--functions",
        ",".join(config.ecu.stub),
    ]
    return command + (["--calibration", config.ecu.calibration] if config.ecu.calibration else [])


class EcuProcess:
    def __init__(self, config: Config, command: list[str], environment: dict[str, str]) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        import tty  # here, so that other systems get as far as being told that they need Linux

        # A terminal, since C's stdio holds back what it prints to a pipe, and a crash loses that.
        self._output, terminal = os.openpty()
        tty.setraw(terminal)
        try:
            self._process = subprocess.Popen(
                command,
                cwd=config.folder,
                env=os.environ | {"PYTHONUNBUFFERED": "1", "TERM": "dumb"} | environment,
                stdin=subprocess.DEVNULL,
                stdout=terminal,
                stderr=terminal,
                process_group=self._guard.pid,
            )
        except (OSError, ValueError) as error:
            os.close(self._output)
            self._guard.communicate()
            cause = getattr(error, "strerror", error)
            raise InputError(
                f"{config.name}: ecu.command: cannot run {command[0]}: {cause}"
            ) from None
        finally:
            os.close(terminal)
        self.pid = self._process.pid
        self._lines: deque[str] = deque(maxlen=_LAST_LINES)
        self._listener = threading.Thread(target=self._listen, name="ECU output", daemon=True)
        self._listener.start()

    def move_to(self, core: int) -> None:
        """In lockstep the two take turns, and handing over on one core is several times quicker."""
        with suppress(OSError):
            os.sched_setaffinity(self.pid, {core})

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def ending(self) -> str | None:
        """How the ECU has ended, if it has."""
        if (code := self.exit_code) is None:
            return None
        self._listener.join(_GRACE_S)
        if code < 0:
            return f"the ECU was ended by signal {-code} ({signal.strsignal(-code)})"
        return f"the ECU exited with status {code}"

    def last_output(self) -> str:
        lines = "".join(f"\n  {line}" for line in list(self._lines))
        return f"; its last output:{lines}" if lines else "; it printed nothing"

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._guard.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE_S)
        with suppress(ProcessLookupError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._process.kill()  # it may have left the group
        self._process.wait()
        self._guard.communicate()

    def _listen(self) -> None:
        with open(self._output, errors="replace") as output, suppress(OSError):  # EIO at the end
            while line := output.readline(_LINE_CHARACTERS):
                self._lines.append(line.rstrip())
