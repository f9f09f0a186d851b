"""Sets a recording beside what another process saw on the bus, and accounts for every frame."""

import threading
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import can
import numpy as np

from benchmarks.table import Row
from hilbench import Recording
from hilbench.bench.config import Config
from hilbench.loop.state import WITHHELD, WITHHELD_BROKEN
from hilbench.telemetry.layout import RECEIVED, SENT

_WITHHOLDING = ("drop", "silence", "delay")


class Tally:
    """By id: how many frames, and a CRC over all their bytes in order."""

    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()
        self.crcs: Counter[int] = Counter()

    def add(self, can_id: int, count: int, data: bytes) -> None:
        self.counts[can_id] += count
        self.crcs[can_id] = zlib.crc32(data, self.crcs[can_id])


@contextmanager
def listening(channel: str) -> Iterator[Tally]:
    """Enter it before the bench starts, and leave it after the bench has ended."""
    tally, ending = Tally(), threading.Event()

    def listen() -> None:
        with can.Bus(interface="hilbench", channel=channel) as bus:
            while (frame := bus.recv(0.2)) or not ending.is_set():
                if frame:
                    tally.add(frame.arbitration_id, 1, bytes(frame.data))

    thread = threading.Thread(target=listen)
    thread.start()
    try:
        yield tally
    finally:
        ending.set()
        thread.join()


def accounts(recording: Recording, config: Config, heard: Tally, broken: int) -> list[Row]:
    """For a recording of one run. `broken` frames were put on the bus on purpose."""
    kept, statuses, sent_at = Tally(), Counter(), {}
    for block in recording.logs("frames"):
        statuses.update(block["status"][block["direction"] == RECEIVED].tolist())
        for can_id in np.unique(block["can_id"]).tolist():
            its = block[block["can_id"] == can_id]
            kept.add(can_id, len(its), its["data"][np.arange(64) < its["length"][:, None]].data)
            sent_at.setdefault(can_id, []).append(its["bus_tick"][its["direction"] == SENT])
    sent_at = {can_id: np.concatenate(parts) for can_id, parts in sent_at.items()}
    (summary,) = recording.summaries.values()
    counted, slots = summary.frames, _slots(recording, config, sent_at)
    withheld = statuses[WITHHELD] + statuses[WITHHELD_BROKEN]
    rejected = sum(count for status, count in statuses.items() if status > 0)
    differences = {
        "Due, and neither sent nor explained": slots["unexplained"],
        "Sent or dropped by the summary, less those recorded": (
            counted.sent + counted.dropped - sum(map(len, sent_at.values()))
        ),
        "Received, and not accepted, rejected or withheld": (
            counted.received - statuses[0] - rejected - withheld
        ),
        "Heard by a listener, less those recorded": heard.counts.total() - kept.counts.total(),
        "Ids whose bytes the listener heard otherwise": sum(
            heard.crcs[can_id] != kept.crcs[can_id] for can_id in heard.crcs | kept.crcs
        ),
        f"Of {broken} short frames, those not rejected or withheld": (
            broken - statuses[1] - statuses[WITHHELD_BROKEN]
        ),
    }
    figures = {
        "Frames sent": counted.sent,
        "... not sent in their period, under a fault": slots["fault"],
        "... not sent in their period, in a stall": slots["stall"],
        "... dropped by the link": counted.dropped,
        "Frames received": counted.received,
        "... rejected": rejected,
        "... dropped or delayed by a fault": withheld,
    }
    return [
        *(Row(what, count, "") for what, count in figures.items()),
        *(Row(what, count, "", "0", count == 0) for what, count in differences.items()),
    ]


def _slots(recording: Recording, config: Config, sent_at: dict[int, np.ndarray]) -> Counter[str]:
    """Why each period of each message that has no frame has none."""
    catching_up = np.concatenate([block["catch_up"] > 0 for block in recording.logs("ticks")])
    sending = np.append(0, np.cumsum(~catching_up))  # how many ticks before each could send
    reasons, tick_ns = Counter(), config.period_ns
    for name, message in zip(config.mapping.sent_names, config.mapping.codec.sent, strict=True):
        period, ticks = int(message["period_ns"]) // tick_ns, sent_at[int(message["can_id"])]
        due = np.arange(np.bincount(ticks % period).argmax(), len(catching_up) - period, period)
        empty = due[np.searchsorted(ticks, due) == np.searchsorted(ticks, due + period)]
        stalled, faulty = sending[empty] == sending[empty + period], np.zeros(len(empty), bool)
        for request in recording.requests:
            fault = request.body.get("fault", {})
            if fault.get("kind") in _WITHHOLDING and fault["message"] in (name, "send.*", "*"):
                lasts_s = fault["for_s"] + (fault["delay_ms"] or 0) / 1e3
                end = request.bus_tick + lasts_s * 1e9 / tick_ns + 1
                faulty |= (empty + period > request.bus_tick) & (empty <= end)
        reasons["stall"] += int(stalled.sum())
        reasons["fault"] += int((faulty & ~stalled).sum())
        reasons["unexplained"] += int((~faulty & ~stalled).sum())
    return reasons
