"""The energy books. Each line comes from its own states or power; only the residual is a sum."""

from typing import NamedTuple

from hilbench.plant.layout import Lanes, View
from hilbench.plant.maths import flushed, total


class Lines(NamedTuple):
    """Joules in one step."""

    kinetic: Lanes
    stored: Lanes
    drive: Lanes
    brake: Lanes
    dissipated: Lanes
    grade: Lanes
    limiter: Lanes


def settle(inertia: Lanes, start: Lanes, end: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """A state's value to keep, the change of its energy, and the energy that flushing it took."""
    kept = flushed(end)
    lost = end - kept
    change = total(0.5 * inertia * (kept - start) * (kept + start))
    return kept, change, total(0.5 * inertia * lost * lost)


def enter(car: View, lines: Lines) -> None:
    """Add a step to the tick's books and, by Kahan's summation, to the run's."""
    supplied = lines.drive - lines.brake - lines.dissipated + lines.grade + lines.limiter
    flow = abs(lines.drive) + abs(lines.brake) + abs(lines.dissipated)
    entries = lines._asdict() | {
        "residual": lines.kinetic + lines.stored - supplied,
        "flow": flow + abs(lines.grade) + abs(lines.limiter),
    }
    for name, joules in entries.items():
        setattr(car.tick, name, getattr(car.tick, name) + joules)
        before, owed = getattr(car.books, name), joules + getattr(car.books_carry, name)
        after = before + owed
        setattr(car.books, name, after)
        setattr(car.books_carry, name, owed - (after - before))
