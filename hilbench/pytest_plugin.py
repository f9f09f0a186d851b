"""The `bench` fixture. Every pytest run loads this file, so it imports the bench only on use."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from hilbench.procedures.fixture import BenchUnderTest, Stand

_BENCH = pytest.StashKey["BenchUnderTest"]()
_INVALID = pytest.StashKey[str]()
_NO_OUTCOME = "hilbench: invalid, so neither passed nor failed"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("hilbench").addoption
    add("--hil-config", metavar="FILE", help="The bench's config. Default: the software ECU.")
    add("--hil-set", metavar="KEY=VALUE", action="append", help="Override a config key.")
    add(
        "--hil-clock",
        choices=("lockstep", "realtime"),
        help="Default: real time with a config, lockstep without.",
    )
    add("--hil-attach", metavar="SERVICE", help="Use a running `hilbench serve` instead.")
    add("--hil-key", metavar="FILE", help="Your secret key, for a service on another machine.")
    add("--hil-server-key", metavar="FILE", help="That service's public key.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "scene(tables): the bench's scenario, as TOML or a dict")


@pytest.fixture(scope="session")
def _hil_stand(pytestconfig: pytest.Config) -> Iterator["Stand"]:
    from hilbench.errors import HilbenchError
    from hilbench.procedures.fixture import Options, Stand

    options = Options(*(pytestconfig.getoption(f"hil_{name}") for name in Options._fields))
    workers = getattr(pytestconfig, "workerinput", {}).get("workercount", 1)
    try:
        stand = Stand(options, pytestconfig.invocation_params.dir, workers)
    except HilbenchError as error:
        raise pytest.fail.Exception(f"hilbench: {error}", pytrace=False) from None
    yield stand
    stand.close()


@pytest.fixture
def bench(_hil_stand: "Stand", request: pytest.FixtureRequest) -> Iterator["BenchUnderTest"]:
    """A hilbench bench, with the ECU ready and the car at the start of the test's scene."""
    from hilbench.errors import HilbenchError, RunError

    marker = request.node.get_closest_marker("scene")
    if marker and (marker.kwargs or len(marker.args) > 1):
        pytest.fail("hilbench: the scene mark takes one TOML string or dict, by position", False)
    try:
        request.node.stash[_BENCH] = lent = _hil_stand.lend(*(marker.args if marker else ()))
    except HilbenchError as error:
        prefix = _NO_OUTCOME if isinstance(error, RunError) else "hilbench"
        raise pytest.fail.Exception(f"{prefix}: {error}", pytrace=False) from None
    yield lent
    _hil_stand.take_back()
    if reason := request.node.stash.get(_INVALID, ""):
        pytest.fail(f"{_NO_OUTCOME}: {reason}", pytrace=False)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[Any]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """An invalid run voids the test's outcome, and its fixture then ends in an error."""
    report = yield
    lent = item.stash.get(_BENCH, None)
    if call.when != "call" or lent is None:
        return report
    if reason := lent.doubt(call.excinfo.value if call.excinfo else None):
        item.stash[_INVALID], report.outcome = reason, "skipped"
        report.longrepr = (str(item.path), (item.location[1] or 0) + 1, f"invalid: {reason}")
        vars(report).pop("wasxfail", None)
    elif report.failed:
        report.sections.append(("hilbench: before the failure", lent.last_moments()))
    return report
