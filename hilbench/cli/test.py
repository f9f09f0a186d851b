"""`hilbench test`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hilbench.cli.common import EXIT_CODES, Json, Overrides
from hilbench.cli.study_options import Cases, Clock, ConfigPath


def command(
    procedures: Annotated[
        list[str] | None,
        typer.Argument(help="Names, .xosc files or your Python files; none runs all that can."),
    ] = None,
    config: ConfigPath = None,
    cases: Cases = None,
    start_at: Annotated[
        str, Option("--from", metavar="CASE", help="Begin at this case.", show_default=False)
    ] = "",
    resume: Annotated[
        Path | None, Option(help="Keep finished cases in this file, and skip those it holds.")
    ] = None,
    lockstep: Clock = None,
    junit: Annotated[Path | None, Option(help="Write JUnit XML.")] = None,
    report: Annotated[Path | None, Option(help="Write one HTML file that opens offline.")] = None,
    recordings: Annotated[
        Path, Option(metavar="DIR", help="Keep recordings of cases that do not pass here.")
    ] = Path("hilbench-recordings"),
    no_recordings: Annotated[bool, Option("--no-recordings", help="Record nothing.")] = False,
    list_only: Annotated[
        bool, Option("--list", help="List the procedures, their parameters and cases.")
    ] = False,
    overrides: Overrides = None,
    json: Json = False,
) -> None:
    """Run standard test procedures against an ECU, and give a verdict on each case."""
    from hilbench.cli.interrupts import interruptible

    with interruptible():
        from hilbench.campaign.openscenario.procedure import with_files
        from hilbench.cli.verdicts import SuiteDisplay, print_plan, print_suite
        from hilbench.procedures.plan import Plan, load_test_config
        from hilbench.procedures.session import TestSession
        from hilbench.views.suite_files import check_targets, write_files

        chosen = with_files(procedures or ())
        plan = Plan(load_test_config(config, overrides), chosen, cases or (), start_at)
        if list_only:
            print_plan(plan, json)
            return
        check_targets(junit, report)
        session = TestSession(
            plan,
            config is None if lockstep is None else lockstep,
            resume,
            None if no_recordings else recordings,
        )
        suite, display = session.suite, SuiteDisplay(session.lockstep)
        try:
            with display:
                for result in session.run(display.stage, display.progress):
                    display.show(result)
        finally:
            if suite.results:
                if not suite.complete:
                    suite.notes.append(f"To go on from here: --from {display.running}")
                try:
                    write_files(suite, junit, report)
                finally:
                    print_suite(suite, json)
        raise typer.Exit(EXIT_CODES[suite.verdict])
