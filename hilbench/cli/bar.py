"""The progress bar of every long command."""

from typing import Any, Self

from rich.progress import BarColumn, Progress, ProgressColumn, SpinnerColumn, TextColumn

from hilbench.cli.common import console


class Bar:
    """On stderr, inside a `with` block. Only a terminal shows it; a log gets the stages."""

    def __init__(self, *columns: ProgressColumn) -> None:
        self.console = console(stderr=True)
        self.is_shown = self.console.is_terminal
        self._progress = Progress(
            SpinnerColumn(),
            BarColumn(24),
            *columns,
            TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
            refresh_per_second=4,
            disable=not self.is_shown,
            redirect_stdout=False,
        )
        self._task = self._progress.add_task("", total=None)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.is_shown:
            self._progress.stop()

    def update(self, **fields: Any) -> None:
        """Takes `description`, `completed` and `total`."""
        self._progress.update(self._task, **fields)

    def stage(self, text: str) -> None:
        self.update(description=text)
        if not self.is_shown:
            self.console.print(text)
