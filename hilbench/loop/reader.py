"""Empties the loop's rings, from an ordinary thread, and puts its events into words."""

import numpy as np

from hilbench.loop.journal import advance_cursor, peek
from hilbench.loop.rig import Rig
from hilbench.loop.state import Happened
from hilbench.native import Record
from hilbench.quantities import BY_NAME, QUANTITIES
from hilbench.results import Batch, Event
from hilbench.signals import codec

_FLAGS = [q for q in QUANTITIES if q.role == "command" and q.declared.meaning.startswith("Flag")]
_WATCHED = [quantity.cell for quantity in (*_FLAGS, BY_NAME["contact"])]
_TIME, _IMPACT = BY_NAME["time"].cell, BY_NAME["impact_speed"].cell
_REJECTED = {
    codec.BAD_LENGTH: "wrong length",
    codec.BAD_CHECKSUM: "wrong checksum",
    codec.BAD_COUNTER: "wrong counter",
    codec.BAD_VALUE: "a value that is not finite",
}


def _drain(ring: np.ndarray, cursor: Record, written: int) -> tuple[np.ndarray, int]:
    """Copy what is new, up to `written`. Also returns how many entries the loop overwrote first."""
    read = int(cursor["read"])
    first = max(read, written - len(ring))
    start, stop = first % len(ring), first % len(ring) + written - first
    entries = np.concatenate([ring[start:stop], ring[: max(stop - len(ring), 0)]])
    spoiled = min(max(peek(cursor)[0] + 1 - len(ring) - first, 0), len(entries))
    advance_cursor(cursor, 0, written - read)
    return entries[spoiled:], first - read + spoiled


class Reader:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._flags = np.zeros(len(_WATCHED), bool)

    def forget(self) -> None:
        self._flags[:] = False

    def read(self) -> Batch:
        record = self._rig.record
        # All at one moment, and the ticks first, so that no tick comes before its frames.
        cursors = [record[f"{ring}_cursor"] for ring in ("tick", "row", "event", "frame")]
        ends = [peek(cursor)[0] for cursor in cursors]
        rows, lost = _drain(record["rows"], cursors[1], ends[1])
        noted, _ = _drain(record["events"], cursors[2], ends[2])
        frames, ticks = record["frames"][:0], record["ticks"][:0]
        if record["setup"]["log_frames"]:
            frames, lost_frames = _drain(record["frames"], cursors[3], ends[3])
            ticks, lost_ticks = _drain(record["ticks"], cursors[0], ends[0])
            lost = max(lost, lost_ticks) + lost_frames
        events = [event for entry in noted.tolist() if (event := self._tell(*entry))]
        events += self._flag_changes(rows)
        return Batch(rows, sorted(events, key=lambda event: event.time_s), frames, lost, ticks)

    def _tell(self, tick: int, what: int, subject: int, detail: int) -> Event | None:
        time_s = tick * self._rig.timing.period_ns / 1e9
        if what in (Happened.BEGAN, Happened.ENDED):
            label = self._rig.plans[detail].program.labels.get(subject)
            text = label and (label.begins if what == Happened.BEGAN else label.ends)
            return Event(time_s, label.kind, text) if label and text else None
        if what == Happened.STALLED:
            return Event(time_s, "stall", f"the bench was {detail / 1e6:.1f} ms late")
        name = self._rig.mapping.received_names[subject]
        if what == Happened.REJECTED:
            return Event(time_s, "rejected", f"{name} rejected: {_REJECTED[detail]}")
        if what == Happened.TIMED_OUT:
            return Event(time_s, "timeout", f"{name} timed out, so its commands are neutral")
        return Event(time_s, "recovered", f"{name} is back")

    def _flag_changes(self, rows: np.ndarray) -> list[Event]:
        flags = np.vstack([self._flags, rows[:, _WATCHED] > 0])
        self._flags = flags[-1]
        events = []
        for row, column in np.argwhere(flags[1:] != flags[:-1]).tolist():
            time_s, is_on = float(rows[row, _TIME]), flags[row + 1, column]
            if column < len(_FLAGS):
                text = f"{_FLAGS[column].name} {'on' if is_on else 'off'}"
                events.append(Event(time_s, "ecu", text))
            elif is_on:
                events.append(
                    Event(time_s, "contact", f"contact at {3.6 * rows[row, _IMPACT]:.1f} km/h")
                )
        return events
