"""The errors that users see, and the exit code of each."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class HilbenchError(Exception):
    exit_code: int


class InputError(HilbenchError, ValueError):
    """A file, option or argument is wrong."""

    exit_code = 2


class RunError(HilbenchError, RuntimeError):
    """A link, the ECU or the bench failed, so the run proves nothing."""

    exit_code = 3


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put a file or key in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def suggest(name: str, known: Iterable[str]) -> str:
    """The tail of an "unknown name" message: the nearest known name, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    if near := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean {by_folded[near[0]]}?"
    choices = list(by_folded.values())
    more = f" and {len(choices) - 24} more" if len(choices) > 24 else ""
    return f"choose from {', '.join(choices[:24])}{more}" if choices else "there are none"
