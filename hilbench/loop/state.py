"""The one record that the compiled loop works on, and that Python reads and writes beside it."""

from enum import IntEnum

import numpy as np

from hilbench.frames import FRAME
from hilbench.plant.car import CAR
from hilbench.quantities import CELLS
from hilbench.world.script import SCRIPT
from hilbench.world.state import SCENE, WORLD

MAX_MESSAGES, MAX_FAULTS, MAX_PEERS = 4096, 32, 32
ROWS, EVENTS, LOGGED_FRAMES = 8192, 8192, 65536  # ring sizes
HISTORY, DELAYED_FRAMES = 16384, 8192  # ticks that a signal, and frames that a bus, can be delayed
NEVER = 2**62

# Latencies are counted in bins that are 1/64 of an octave wide, from 1 ns to 2**40 ns.
BINS_PER_OCTAVE, BINS = 64, 64 * 40
LATENESS, WORK, RESPONSE = range(3)

INBOUND, OUTBOUND = 1, 2
# A logged frame's status, beside the codec's own. A fault withholds a frame: drops or delays it.
UNMAPPED, WITHHELD, WITHHELD_BROKEN = -1, -2, -3


class Outcome(IntEnum):
    """Why the compiled call returned."""

    RUNNING = 0
    REACHED = 1  # the end tick, a watched action, or in lockstep the end of the hold
    HALTED = 2  # Python asked
    SILENT = 3  # a lockstep peer did not answer in time
    CONFLICT = 4  # another node sends one of the bench's ids
    NOT_FINITE = 5


class Mail(IntEnum):
    """What Python asks of the loop. It takes effect at the start of a tick."""

    ADMIT = 1  # the staged actions
    LOAD = 2  # the other plan, with the car where it is
    PLACE = 3  # the other plan, with the car at its start
    RELEASE = 4  # end the hold


class Happened(IntEnum):
    BEGAN = 1
    ENDED = 2
    TIMED_OUT = 3
    RECOVERED = 4
    REJECTED = 5
    STALLED = 6


def _integers(*names: str) -> list[tuple[str, str]]:
    return [(name, "i8") for name in names]


# One thread writes `written`, the other `read`; both only ever grow.
CURSOR = np.dtype(_integers("written", "read"), align=True)
EVENT = np.dtype(_integers("tick", "what", "subject", "detail"), align=True)
LOGGED = np.dtype([("frame", FRAME), *_integers("bus_tick", "direction", "status")], align=True)
DELAYED = np.dtype([("frame", FRAME), *_integers("due_ns", "direction", "message")], align=True)

# What a tick took from the clock and the links, and what came of it. `links_up` is a set of bits.
TICK = np.dtype(
    [
        *_integers("bus_tick", "tick", "late_ns", "work_ns", "catch_up"),
        *_integers("links_up", "link_downs", "lost_frames"),
        ("response_s", "f8"),
        ("digest", "u8"),
    ],
    align=True,
)

# The stretch of a recording that a replay plays next.
TAPE = np.dtype(
    [
        *_integers("first_tick", "next", "count"),
        ("ticks", TICK, (ROWS // 2,)),
        ("frames", LOGGED, (LOGGED_FRAMES // 2,)),
    ],
    align=True,
)

NOISE, BIAS, DRIFT, STUCK, LAG, DROP, DELAY, CORRUPT = range(8)  # on signals, then on frames
FAULT = np.dtype(
    [
        *_integers("kind", "target", "directions", "amount", "seed", "age", "action"),
        ("value", "f8"),
        ("frozen", "f8"),
    ],
    align=True,
)

# A scenario. There are two, so that Python can fill one while the loop plays the other.
PLAN = np.dtype(
    [("scene", SCENE), ("script", SCRIPT), ("fault_count", "i8"), ("faults", FAULT, (MAX_FAULTS,))],
    align=True,
)

SETUP = np.dtype(
    _integers(
        *("period_ns", "substeps", "lockstep", "spin_ns", "patience_ns", "log_frames"),
        *("stall_ns", "longest_timeout_ns", "timed", "replay"),
    ),
    align=True,
)

# What Python sets while the loop runs.
CONTROL = np.dtype(
    _integers("halt", "end_tick", "end_bus_tick", "watch", "obey_stop", "mail", "mail_bus_tick"),
    align=True,
)

HANDSHAKE = np.dtype(
    [
        *_integers("epoch", "reset_due", "wanted", "count", "pending", "step_ns", "late_joins"),
        ("strays", "i8"),
        ("peers", "i8", (MAX_PEERS,)),
    ],
    align=True,
)

# All that a restart sets to zero.
RUN = np.dtype(
    [
        *_integers("bus_tick", "tick", "scene_tick", "released", "heard", "epoch_ns", "catch_up"),
        *_integers("next_due_ns", "stalled", "missed", "degraded", "ecu_lost", "lifted"),
        *_integers("excused_ns", "lost_frames", "link_downs", "delayed_count", "conflict_id"),
        *_integers("delay_overflow", "rejected", "handshakes_sent", "handshakes_received"),
        ("digest", "u8"),
        ("longest_ns", "i8", (3,)),
        ("histograms", "i8", (3, BINS)),
        ("due_ns", "i8", (MAX_MESSAGES,)),
        ("held_until_ns", "i8", (2, MAX_MESSAGES)),
    ],
    align=True,
)

RIG = np.dtype(
    [
        ("setup", SETUP),
        ("control", CONTROL),
        ("current", "i8"),
        ("mailbox", CURSOR),
        ("row_cursor", CURSOR),
        ("event_cursor", CURSOR),
        ("frame_cursor", CURSOR),
        ("tick_cursor", CURSOR),
        ("now", TICK),
        ("outgoing", FRAME),
        ("handshake", HANDSHAKE),
        ("car", CAR),
        ("world", WORLD),
        ("run", RUN),
        ("sensed", "f8", (CELLS,)),
        ("plans", PLAN, (2,)),
        ("history", "f8", (MAX_FAULTS, HISTORY)),
        ("delayed", DELAYED, (DELAYED_FRAMES,)),
        ("events", EVENT, (EVENTS,)),
        ("frames", LOGGED, (LOGGED_FRAMES,)),
        ("ticks", TICK, (ROWS,)),
        ("rows", "f8", (ROWS, CELLS)),
        ("tape", TAPE),
    ],
    align=True,
)
