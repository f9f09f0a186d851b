"""The files that a suite can be written to."""

from pathlib import Path

from hilbench.errors import InputError
from hilbench.verdicts import Suite
from hilbench.views.junit import junit_xml


def check_targets(junit: Path | None, report: Path | None) -> None:
    """Refuse, before the suite runs, what could not be written after it."""
    if junit and junit.suffix.casefold() != ".xml":
        raise InputError(f"{junit}: give the JUnit file a name that ends in .xml")
    if junit and not junit.parent.is_dir():
        raise InputError(f"{junit}: there is no folder {junit.parent}")


def write_files(suite: Suite, junit: Path | None, report: Path | None) -> None:
    if junit:
        try:
            junit.write_text(junit_xml(suite), encoding="utf-8")
        except OSError as error:
            raise InputError(f"{junit}: {error.strerror}") from None
