"""Who has control. Time is an argument."""

import secrets
from collections import deque
from dataclasses import dataclass

from hilbench.errors import InputError, RunError
from hilbench.telemetry.requests import LEASE_S, OPS, Request


@dataclass
class Lease:
    token: str
    who: str
    stop_after: bool
    heard_at: float


class Control:
    def __init__(self) -> None:
        self.lease: Lease | None = None
        self._ended: deque[tuple[str, str]] = deque(maxlen=64)  # token, and why

    def admit(self, op: str, request: Request, now: float) -> None:
        """Raise unless the request may be made. Any request of the controller renews its lease."""
        if self.is_held_by(request):
            assert self.lease
            self.lease.heard_at = now
        elif request.lease is not None and op != "stop":
            why = dict(self._ended).get(request.lease, "the service has been restarted")
            raise RunError(f"control was lost: {why}")
        elif self.lease and OPS[op].needs != "nothing":
            raise RunError(
                f"{self.lease.who} has control; wait for it, or end it with `hilbench ctl stop`"
            )
        elif OPS[op].needs == "lease":
            raise InputError(f"{op} needs control; send `take`, and its result as `lease`")

    def is_held_by(self, request: Request) -> bool:
        return self.lease is not None and self.lease.token == request.lease

    def take(self, who: str, stop_after: bool, now: float) -> str:
        self.lease = self.lease or Lease(secrets.token_hex(8), who, stop_after, now)
        return self.lease.token

    def has_lapsed(self, now: float) -> bool:
        return self.lease is not None and now - self.lease.heard_at > LEASE_S

    def end(self, why: str) -> Lease | None:
        lease, self.lease = self.lease, None
        if lease:
            self._ended.append((lease.token, why))
        return lease
