"""Ends a command in good order on Ctrl-C, SIGTERM or a closed terminal."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def interruptible() -> Iterator[None]:
    """The first signal raises KeyboardInterrupt; after the clean-up, exit with 128 + its number.

    A second signal ends the process at once.
    """
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        raise KeyboardInterrupt

    for each in _SIGNALS:
        if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:  # nohup
            signal.signal(each, interrupt)
    try:
        yield
    finally:
        if received:
            with suppress(OSError):
                sys.stdout.flush()
                print("hilbench: interrupted", file=sys.stderr, flush=True)
            os._exit(128 + received[0])  # a thread may be deep in the compiler
