"""Follows one bench: its telemetry, and if it is a service, its status."""

import threading
import time
from typing import Self

import msgspec

from hilbench.errors import HilbenchError
from hilbench.telemetry.control import DEFAULT_SERVICE, Address, Client, NoAnswer
from hilbench.telemetry.requests import Status
from hilbench.telemetry.subscriber import DEFAULT_TELEMETRY, Subscriber
from hilbench.views.live import Live

_STATUS_S, _PATIENCE_S = 0.25, 2.0


class Watch:
    """With `telemetry` it listens there. Otherwise it asks the service, again and again."""

    def __init__(self, telemetry: str | None, address: Address | None) -> None:
        self.live, self.address, self._fixed = Live(), address, telemetry
        self.status: Status | None = None
        self.lease: str | None = None  # which asking for the status keeps alive
        self._unreachable = ""
        self._subscriber = Subscriber(telemetry) if telemetry else None
        self._asked, self._ending = threading.Event(), threading.Event()

    def __enter__(self) -> Self:
        if self.address:
            threading.Thread(target=self._ask, name="hilbench status", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        if self._subscriber:
            self._subscriber.close()

    def pump(self, wait_s: float = 0.0) -> None:
        """Take in what has arrived."""
        endpoint = self._endpoint()
        if endpoint and not (self._subscriber and self._subscriber.endpoint == endpoint):
            if self._subscriber:
                self._subscriber.close()
            self._subscriber = Subscriber(endpoint)
        if not self._subscriber:
            time.sleep(wait_s)
            return
        for topic, body in self._subscriber.receive(wait_s):
            self.live.take(topic, body, time.monotonic())

    def trouble(self) -> str:
        """Why what is shown is not the present, or nothing if it is."""
        live, status, now = self.live, self.status, time.monotonic()
        if live.problem or not live.is_stale(now):
            return live.problem
        if status and status.state == "failed":
            cause = f"the bench has failed: {status.failure}"
        elif status and not status.telemetry:
            cause = "the service publishes no telemetry; set its telemetry.endpoint"
        elif (
            status
            and status.telemetry
            and not self._fixed
            and self.address
            and self.address.host
            and (not status.telemetry.startswith("tcp://") or "//127." in status.telemetry)
        ):
            cause = f"the service publishes only on its own machine, at {status.telemetry}"
        elif status and status.clock == "lockstep":
            cause = "lockstep is waiting for a request"
        elif self._subscriber:
            cause = f"waiting for samples on {self._subscriber.endpoint}"
        else:
            cause = self._unreachable or "looking for the service"
        age_s = live.age_s(now)
        return f"No data yet: {cause}" if age_s is None else f"Stale for {age_s:.0f} s: {cause}"

    def _endpoint(self) -> str | None:
        if self._fixed or not self.address:
            return self._fixed
        if status := self.status:
            return self.address.telemetry(status)
        is_plain_run = self._asked.is_set() and self.address.service == DEFAULT_SERVICE
        return DEFAULT_TELEMETRY if is_plain_run else None

    def _ask(self) -> None:
        assert self.address
        with Client(self.address, timeout_s=_PATIENCE_S) as client:
            while not self._ending.wait(_STATUS_S if self._asked.is_set() else 0):
                lease = self.lease
                try:
                    self.status = msgspec.convert(client.call("status", lease=lease), Status)
                except HilbenchError as error:
                    if lease is None or isinstance(error, NoAnswer):
                        self.status, self._unreachable = None, str(error)
                    elif lease == self.lease:
                        self.lease = None
                self._asked.set()
