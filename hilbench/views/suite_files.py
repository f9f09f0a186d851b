"""The files that a suite can be written to."""

import os
from pathlib import Path

from hilbench.errors import InputError
from hilbench.verdicts import Suite
from hilbench.views.junit import junit_xml
from hilbench.views.page import check_target, require_bokeh
from hilbench.views.suite_report import write_report


def check_targets(junit: Path | None, report: Path | None) -> None:
    """Refuse, before the suite runs, what could not be written after it."""
    if junit and junit.suffix.casefold() != ".xml":
        raise InputError(f"{junit}: give the JUnit file a name that ends in .xml")
    if junit and not junit.parent.is_dir():
        raise InputError(f"{junit}: there is no folder {junit.parent}")
    if report:
        check_target(report)
        require_bokeh()
    for path in filter(None, (junit, report)):
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"{path}: cannot be written; choose another name")


def write_files(suite: Suite, junit: Path | None, report: Path | None) -> None:
    if junit:
        try:
            junit.write_text(junit_xml(suite), encoding="utf-8")
        except OSError as error:
            raise InputError(f"{junit}: {error.strerror}") from None
    if report:
        write_report(suite, report)
