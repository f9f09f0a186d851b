"""The loop's counters and histograms, as the structs that a run reports."""

import numpy as np

from hilbench.loop.rig import Rig
from hilbench.loop.state import BINS, BINS_PER_OCTAVE
from hilbench.native import Record
from hilbench.results import FrameCounts, Percentiles, ReceivedMessage, SentMessage

_OCTAVE, _STEP = np.divmod(np.arange(BINS), BINS_PER_OCTAVE)
_BIN_TOPS_NS = 2.0**_OCTAVE * (1 + (_STEP + 1) / BINS_PER_OCTAVE)


def percentiles(rig: Rig, which: int) -> Percentiles | None:
    counts, longest = rig.run["histograms"][which].cumsum(), int(rig.run["longest_ns"][which])
    if not counts[-1]:
        return None
    tops = _BIN_TOPS_NS[np.searchsorted(counts, counts[-1] * np.array([0.5, 0.99, 0.999]))]
    return Percentiles(*(round(min(ns, longest) / 1e3, 3) for ns in (*tops.tolist(), longest)))


def frame_counts(rig: Rig, links: Record) -> FrameCounts:
    """`links` holds the links' counters since the run began. The handshake is left out."""
    return FrameCounts(
        sent=int(links["sent"].sum() - rig.run["handshakes_sent"]),
        received=int(links["received"].sum() - rig.run["handshakes_received"]),
        rejected=int(rig.run["rejected"] + links["garbled"].sum()),
        dropped=int(links["dropped"].sum() + links["overflow"].sum() + rig.run["delay_overflow"]),
    )


def sent_messages(rig: Rig) -> list[SentMessage]:
    counts = rig.mapping.codec.sent[["frames", "saturated"]].tolist()
    return [
        SentMessage(name, frames, over, tuple(rig.mapping.saturated_signals(i) if over else ()))
        for i, (name, (frames, over)) in enumerate(zip(rig.mapping.sent_names, counts, strict=True))
    ]


def received_messages(rig: Rig) -> list[ReceivedMessage]:
    now_ns = int(rig.run["bus_tick"]) * rig.timing.period_ns
    messages = []
    for name, row in zip(rig.mapping.received_names, rig.mapping.codec.received, strict=True):
        timed = row["accepted"] > 1 and not rig.timing.lockstep
        messages.append(
            ReceivedMessage(
                name=name,
                accepted=int(row["accepted"]),
                bad_length=int(row["bad_length"]),
                bad_checksum=int(row["bad_checksum"]),
                bad_counter=int(row["bad_counter"]),
                bad_value=int(row["bad_value"]),
                timeouts=int(row["timeouts"]),
                timed_out=bool(row["timed_out"]),
                age_ms=max(now_ns - int(row["last_ns"]), 0) / 1e6 if row["accepted"] else None,
                period_min_ms=int(row["period_min_ns"]) / 1e6 if timed else None,
                period_max_ms=int(row["period_max_ns"]) / 1e6 if timed else None,
            )
        )
    return messages
