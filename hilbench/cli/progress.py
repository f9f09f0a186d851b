"""Shows a run's progress and events on stderr, as they happen."""

from typing import Self

from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from hilbench.bench.bench import Bench
from hilbench.cli.common import console
from hilbench.results import Batch
from hilbench.views.events import event_line


class RunDisplay:
    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._bar = Progress(
            SpinnerColumn(),
            BarColumn(24),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=5,
            disable=not self._console.is_terminal,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=None)
        self._running = False

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def stage(self, text: str) -> None:
        self._bar.update(self._task, description=text)
        if self._bar.disable:
            self._console.print(text)

    def follow(self, bench: Bench) -> None:
        self._bench = bench
        for note in bench.config.mapping.notes:
            self._console.print(f"note: {note}", style="yellow")
        bench.add_sink(self._show)

    def running(self) -> None:
        bench, self._running = self._bench, True
        clock = "in lockstep" if bench.lockstep else "in real time"
        publisher = bench.session.publisher
        telemetry = f", telemetry on {publisher.endpoint}" if publisher else ""
        rate = bench.config.bench.rate_hz
        self._console.print(f"running {bench.config.name} {clock} at {rate:g} Hz{telemetry}")
        self._bar.update(self._task, total=bench.config.bench.duration_s or None)

    def _show(self, batch: Batch) -> None:
        for event in batch.events:
            self._console.print(event_line(event))
        if self._running and not self._bar.disable:
            now, speed = self._bench.time_s, self._bench["speed_kph"]
            self._bar.update(
                self._task, completed=now, description=f"{now:6.1f} s {speed:6.1f} km/h"
            )
