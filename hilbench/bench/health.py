"""Puts into words why a run cannot start, cannot go on, or proves nothing."""

import time

from hilbench import frames
from hilbench.bench.config import Config
from hilbench.links.links import Links
from hilbench.loop.rig import Rig
from hilbench.loop.state import Outcome
from hilbench.loop.statistics import received_messages
from hilbench.quantities import BY_NAME

_DEAD_BUS_S = 1.0  # how long a link may drop every frame before the run ends


class Health:
    def __init__(self, config: Config, rig: Rig, links: Links) -> None:
        self._config, self._rig, self._links = config, rig, links
        self._progress: dict[str, tuple[int, int, float]] = {}  # sent, dropped, and since when

    def conflict(self, link: str | None, can_id: int) -> str:
        sent = self._rig.mapping.codec.sent
        name = self._rig.mapping.sent_names[sent["can_id"].tolist().index(can_id)]
        where = f" on {self._config.links[link].channel}" if link else ""
        return (
            f"another node{where} already sends {name} (0x{can_id & frames.ID_MASK:X}), and the "
            "bench never talks over one; disconnect that node, or stop sending the message"
        )

    def ending(self, outcome: Outcome) -> str | None:
        if outcome == Outcome.CONFLICT:
            return self.conflict(None, int(self._rig.run["conflict_id"]))
        when = f"at {self._rig.values[BY_NAME['time'].cell]:.3f} s"
        if outcome == Outcome.NOT_FINITE:
            return f"the vehicle's state stopped being finite {when}"
        if outcome == Outcome.SILENT:
            return (
                f"the ECU did not answer the lockstep STEP {when} within ecu.step_timeout_s = "
                f"{self._config.ecu.step_timeout_s:g}"
            )
        return None

    def dead_bus(self) -> str | None:
        """A link that is up, yet has done nothing but drop frames for a while."""
        now = time.monotonic()
        for name, link in zip(self._config.links, self._links.wires["links"], strict=False):
            sent, dropped, since = self._progress.get(name, (-1, 0, now))
            if link["sent"] != sent or not link["up"]:
                self._progress[name] = (int(link["sent"]), int(link["dropped"]), now)
            elif link["dropped"] == dropped:
                self._progress[name] = (sent, dropped, now)
            elif now - since > _DEAD_BUS_S:
                return (
                    f"bus fault: {self._config.links[name].channel} takes no frames{self._wiring()}"
                )
        return None

    def no_answer(self) -> str:
        """Why the hold at the start did not end."""
        waited = f"within ecu.start_timeout_s = {self._config.ecu.start_timeout_s:g}"
        shake = self._rig.record["handshake"]
        if self._rig.timing.lockstep and not shake["count"]:
            hint = (
                "; it sends frames on its own clock, so run in real time" if shake["strays"] else ""
            )
            return f"no ECU joined the lockstep {waited}{hint}{self._wiring()}"
        missing = []
        cyclic = self._rig.mapping.codec.received["cyclic"]
        for message, awaited in zip(received_messages(self._rig), cyclic, strict=True):
            if awaited and not message.accepted:
                faults = message.faults.items()
                seen = ", ".join(f"{n} with a wrong {what}" for what, n in faults if n)
                missing.append(f"{message.name} ({seen})" if seen else message.name)
        if self._config.ecu.stub is not None and next(iter(self._config.links.values())).dbc:
            waited += "; the software ECU knows only the shipped DBC"
        return f"the ECU never answered: no valid {', '.join(missing)} {waited}{self._wiring()}"

    def doubts(self) -> list[str]:
        """What has made the run so far invalid, without ending it."""
        run, reasons = self._rig.run, []
        tick_s = self._rig.timing.period_ns / 1e9
        if run["ecu_lost"]:
            downs = self._links.wires["links"]["downs"].any()
            cause = "a link was down, or the ECU silent," if downs else "the ECU was silent"
            late = ", ".join(m.name for m in received_messages(self._rig) if m.timeouts)
            which = f" ({late} timed out)" if late else ""
            reasons.append(f"{cause} for {run['ecu_lost'] * tick_s:.3f} s{which}{self._wiring()}")
        if run["lifted"]:
            reasons.append(
                f"two wheels were off the road for {run['lifted'] * tick_s:.3f} s, "
                "which is outside the model's range"
            )
        return reasons

    def _wiring(self) -> str:
        return "".join(
            f"; {why}" for name in self._config.links if (why := self._links.diagnose(name))
        )
