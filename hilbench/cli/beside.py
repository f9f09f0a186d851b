"""The `--dashboard` option of the commands that run a bench."""

from collections.abc import Iterator
from contextlib import contextmanager

from hilbench.bench.bench import Bench
from hilbench.cli.common import console
from hilbench.errors import InputError
from hilbench.views.dashboard.process import dashboard_process


@contextmanager
def dashboard_of(bench: Bench, wanted: bool, service: str = "") -> Iterator[str | None]:
    """Gives the page's address. The page of a service may control it."""
    if not wanted:
        yield None
        return
    if not (publisher := bench.session.publisher):
        raise InputError(
            f'{bench.config.name}: telemetry.endpoint = "", and --dashboard needs one, such as '
            "tcp://127.0.0.1:5556"
        )
    options = (
        ["--control", f"--service={service}"] if service else ["--telemetry", publisher.endpoint]
    )
    with dashboard_process(*options) as (url, _):
        console(stderr=True).print(f"dashboard on {url}", soft_wrap=True)
        yield url
