"""Shows a run's progress and events on stderr, as they happen."""

from hilbench.bench.bench import Bench
from hilbench.cli.bar import Bar
from hilbench.results import Batch
from hilbench.views.events import event_line


class RunDisplay(Bar):
    _running = False

    def follow(self, bench: Bench) -> None:
        self._bench = bench
        for note in bench.config.mapping.notes:
            self.console.print(f"note: {note}", style="yellow")
        bench.add_sink(self._show)

    def running(self) -> None:
        bench, self._running = self._bench, True
        clock = "in lockstep" if bench.lockstep else "in real time"
        publisher = bench.session.publisher
        telemetry = f", telemetry on {publisher.endpoint}" if publisher else ""
        rate = bench.config.bench.rate_hz
        self.console.print(f"running {bench.config.name} {clock} at {rate:g} Hz{telemetry}")
        self.update(total=bench.config.bench.duration_s or None)

    def _show(self, batch: Batch) -> None:
        for event in batch.events:
            self.console.print(event_line(event))
        if self._running and self.is_shown:
            now, speed = self._bench.time_s, self._bench["speed_kph"]
            self.update(completed=now, description=f"{now:6.1f} s {speed:6.1f} km/h")
