"""The radar's objects, once their range has been seen to move as their range rate says."""

from typing import NamedTuple

from firmware_stubs.wire import Inbound, Wire

CAR, PEDESTRIAN = 0, 1
_NO_OBJECT_M = 317.0
_PERIOD_S = 0.04
_CONFIRMING_FRAMES = 2
_RANGE_ERROR_M = 0.3


class Target(NamedTuple):
    kind: int
    range: float
    lateral: float  # from the path that the car is on
    range_rate: float
    lateral_rate: float
    accel: float


class _Track(NamedTuple):
    counter: int
    range: float
    range_rate: float
    agreed: int  # frames in a row; -1 if the last one contradicted the one before


class Radar:
    def __init__(self, wire: Wire) -> None:
        self._slots = [message for name, message in wire.inbound.items() if "RADAR" in name]
        self._tracks: list[_Track] = []
        self.contradicted = False

    def targets(self, yaw_rate: float, curvature: float) -> list[Target]:
        found, tracks = [], []
        for index, slot in enumerate(self._slots):
            seen = slot.signals
            if (distance := seen["Range"]) > _NO_OBJECT_M:
                break
            own = self._tracks[index] if index < len(self._tracks) else None
            if own is None or own.counter != slot.counter:
                own = self._follow(slot, own, yaw_rate)
            tracks.append(own)
            if own.agreed >= _CONFIRMING_FRAMES and seen["Kind"] <= PEDESTRIAN:
                lateral = seen["Lateral"] - 0.5 * curvature * distance * distance
                rates = seen["RangeRate"], seen["LateralRate"]
                found.append(Target(seen["Kind"], distance, lateral, *rates, seen["Accel"]))
        self._tracks = tracks
        self.contradicted = bool(tracks) and tracks[0].agreed < 0
        return found

    def _follow(self, slot: Inbound, own: _Track | None, yaw_rate: float) -> _Track:
        """Objects change slots as they pass each other, so any earlier track may be this one's."""
        seen = slot.signals
        distance, rate = seen["Range"], seen["RangeRate"]
        frames = (slot.counter - own.counter) % 15 if own else 1
        moved = (rate + yaw_rate * seen["Lateral"]) * _PERIOD_S
        if own and abs(distance - own.range - frames * moved) < _RANGE_ERROR_M:
            return _Track(slot.counter, distance, rate, max(own.agreed, 0) + 1)
        for other in self._tracks:
            near = abs(distance - other.range - moved) < _RANGE_ERROR_M + abs(moved)
            if other is not own and near and abs(rate - other.range_rate) < 1.0:
                return _Track(slot.counter, distance, rate, other.agreed)
        return _Track(slot.counter, distance, rate, -1 if own else 0)
