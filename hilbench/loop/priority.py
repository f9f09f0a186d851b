"""Asks the kernel for what a punctual thread needs, and reports what it got."""

import ctypes
import os
import socket
from contextlib import suppress

from hilbench.results import Rights

PRIORITY = 50
_PR_SET_TIMERSLACK = 29
_MCL_CURRENT, _MCL_ONFAULT = 1, 4
MAX_SPIN_NS = 200_000


def default_spin_ns(period_ns: int) -> int:
    """At most half a period: the kernel throttles a real-time thread that never sleeps."""
    if os.environ.get("WITH_VCAN_STEADY") == "1":
        return 0  # that clock is punctual anyway, and its one processor is the ECU's too
    return min(MAX_SPIN_NS, period_ns // 2)


class Priority:
    """A core that no other bench has claimed, and for real time SCHED_FIFO and locked memory."""

    def __init__(self, realtime: bool, core: int | None = None) -> None:
        self.rights, self._realtime = Rights(core=core), realtime
        self._claim = socket.socket(socket.AF_UNIX)  # bound as a lock; it never listens
        for candidate in sorted(os.sched_getaffinity(0), reverse=True) if core is None else ():
            with suppress(OSError):
                self._claim.bind(f"\0hilbench-core-{candidate}")
                self.rights.core = candidate
                break

    def raise_this_thread(self) -> None:
        if self.rights.core is not None:
            os.sched_setaffinity(0, {self.rights.core})
        if self._realtime:
            libc = ctypes.CDLL(None)
            libc.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1), 0, 0, 0)
            self.rights.memory_locked = libc.mlockall(_MCL_CURRENT | _MCL_ONFAULT) == 0
            with suppress(PermissionError):
                policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
                os.sched_setscheduler(0, policy, os.sched_param(PRIORITY))
                self.rights.fifo = True

    def close(self) -> None:
        self._claim.close()
        if self.rights.memory_locked:
            ctypes.CDLL(None).munlockall()
