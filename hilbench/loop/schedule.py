"""When each message's first frame is due."""

import numpy as np

from hilbench.errors import InputError
from hilbench.loop.state import MAX_MESSAGES
from hilbench.signals.mapping import Mapping

BURST = 8  # frames that may share a tick: a SocketCAN queue holds 10 by default
_HORIZON = 2000  # ticks over which the load is evened out


def first_due_ns(mapping: Mapping, period_ns: int, realtime: bool) -> np.ndarray:
    """Mapped messages go out together, as one sample of the car. The restbus fills the gaps.

    In lockstep no queue can overflow for long, and every tick that sends costs a handshake, so the
    restbus is not spread out.
    """
    sent = mapping.codec.sent
    if max(len(sent), len(mapping.codec.received)) > MAX_MESSAGES:
        raise InputError(f"more than the limit of {MAX_MESSAGES} messages each way")
    offsets = np.maximum(sent["offset_ns"], 0)
    loads = np.zeros((int(sent["link"].max(initial=0)) + 1, _HORIZON), np.int64)
    for i in np.lexsort((sent["period_ns"], sent["restbus"], sent["offset_ns"] < 0)):
        message, load = sent[i], loads[sent[i]["link"]]
        if 0 < message["period_ns"] < period_ns:
            raise InputError(
                f"send.{mapping.sent_names[i]}: its period of {message['period_ns'] / 1e6:g} ms is "
                f"shorter than a tick of {period_ns / 1e6:g} ms; raise bench.rate_hz"
            )
        if not message["period_ns"]:
            continue
        ticks = min(round(message["period_ns"] / period_ns), _HORIZON)
        if message["offset_ns"] < 0 and realtime:
            busiest = load[: _HORIZON // ticks * ticks].reshape(-1, ticks).max(axis=0)
            fits = np.flatnonzero(busiest < BURST)
            slot = busiest.argmin() if message["restbus"] or not fits.size else fits[0]
            offsets[i] = slot * period_ns
        load[offsets[i] // period_ns % ticks :: ticks] += 1
    return offsets
