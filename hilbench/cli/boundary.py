"""`hilbench boundary`."""

from contextlib import closing
from typing import Annotated

import typer
from typer import Option

from hilbench.cli.common import Json, Overrides, console, print_json, table
from hilbench.cli.study_options import Cases, Clock, ConfigPath, Procedures, Requirements
from hilbench.errors import InputError


def command(
    vary: Annotated[
        list[str],
        Option(
            metavar="KEY=LOW:HIGH",
            help="A config key, a procedure's parameter or latency_ms. :STEP sets the resolution.",
        ),
    ],
    procedures: Procedures = None,
    config: ConfigPath = None,
    cases: Cases = None,
    requirements: Requirements = None,
    scan: Annotated[
        int | None,
        Option(min=2, max=100, help="Values to try before bisecting: 9, or 3 in real time."),
    ] = None,
    lockstep: Clock = None,
    overrides: Overrides = None,
    json: Json = False,
) -> None:
    """Find the value of one key at which a verdict flips, such as the latency margin."""
    from hilbench.cli.interrupts import interruptible

    with interruptible():
        from hilbench.campaign.axes import parse_axis
        from hilbench.campaign.boundary import Probe, check_range, probe, search
        from hilbench.campaign.player import Player
        from hilbench.campaign.study import make_study

        if len(vary) > 1:
            raise InputError("--vary: a boundary is of one key; `hilbench sweep` takes several")
        check_range(axis := parse_axis(vary[0]))
        study = make_study(
            procedures or (), config, overrides or (), cases or (), requirements or (), [axis.key]
        )
        notes, clock = console(stderr=True), config is None if lockstep is None else lockstep

        def run(value: float) -> Probe:
            found = probe(player, axis.key, clock, value)
            notes.print(f"{axis.key} = {value}: {found.verdict}", found.case, found.why)
            return found

        with closing(Player(study, clock, notes.print)) as player:
            list(player.prove([axis]))
            found = search(axis, run, clock, scan)
        if json:
            print_json(found)
        else:
            shown, out = table(">From", ">To", "Verdict", title=axis.key), console()
            for stretch in found.stretches:
                shown.add_row(str(stretch.low), str(stretch.high), stretch.verdict)
            out.print(shown, "", f"{found.conclusion} ({len(found.runs)} runs)", sep="\n")
            commands = {each.value: each.command for each in found.runs}
            for flip in found.flips:
                out.print(f"Fails: {commands[flip.fails_at]}", soft_wrap=True)
        raise typer.Exit(found.exit_code)
