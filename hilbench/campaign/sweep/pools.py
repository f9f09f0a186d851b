"""Where tasks run: on this machine's cores, or on a Dask cluster. Neither opens a port here."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from typing import NamedTuple

from hilbench.campaign.sweep.worker import Job, end_job, run_task
from hilbench.errors import InputError, RunError

_CLUSTER_WINDOW = 1024
_CONNECT_S = 10


class Pool(NamedTuple):
    submit: Callable[..., Future]  # takes a point and a share
    window: int  # how many tasks to have under way
    about: str
    check: Callable[[], None] = lambda: None  # raises RunError if no task can finish any more


@contextmanager
def local_pool(job: Job, workers: int) -> Iterator[Pool]:
    threads = ThreadPoolExecutor(workers, "sweep")
    try:
        about = f"{workers} local worker{'s' * (workers > 1)}"
        yield Pool(lambda *task: threads.submit(run_task, job, *task), 4 * workers, about)
    finally:
        end_job(job.name)
        threads.shutdown(cancel_futures=True)


@contextmanager
def cluster_pool(job: Job, address: str) -> Iterator[Pool]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'hilbench[cluster]'") from None
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {address}: {error}; write tcp://HOST:PORT") from None
    except (OSError, TypeError) as error:
        raise RunError(f"--scheduler {address}: {error}") from None

    def check() -> None:
        if client.status != "running":
            raise RunError(f"the scheduler at {address} has gone")

    try:
        # As a task's result it travels once to each worker, and outlives any of them.
        sent = client.submit(Job, *job, key=f"hilbench-{job.name}")
        threads = sum(client.nthreads().values())
        about = f"{address}, which has {threads} worker threads now"
        executor, priorities = client.get_executor(pure=False), count(0, -1)

        def submit(*task: object) -> Future:
            """Dask would otherwise run tasks that are sent within 100 ms in any order."""
            return executor.submit(run_task, sent, *task, priority=next(priorities))

        yield Pool(submit, _CLUSTER_WINDOW, about, check)
    finally:
        with suppress(OSError, RuntimeError, TimeoutError):
            check()
            client.run(end_job, job.name, on_error="ignore", callback_timeout=_CONNECT_S)
        client.close()
