"""`hilbench replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hilbench.cli.common import Json, console


def command(
    file: Annotated[Path, Argument(help="A recording.")],
    speed: Annotated[
        float | None, Option(help="Publish telemetry, at this multiple of real time.")
    ] = None,
    endpoint: Annotated[str, Option(help="Where --speed publishes.")] = "tcp://127.0.0.1:5556",
    from_s: Annotated[
        float, Option("--from", metavar="SECONDS", help="With --speed, hurry to this time first.")
    ] = 0.0,
    json: Json = False,
) -> None:
    """Run a recording again with no ECU, and check that every tick comes out the same."""
    from hilbench.cli.interrupts import interruptible

    with interruptible():
        from hilbench.telemetry.reader import Recording

        recording, say = Recording(file), console(stderr=True).print
        from hilbench.bench.replay import Replay
        from hilbench.cli.summary import print_summary

        for warning in recording.warnings:
            say(f"note: {warning}", style="yellow")
        with Replay(recording, speed, endpoint, from_s) as replay:
            publisher = replay.session.publisher
            say(f"replaying {file}" + (f", telemetry on {publisher.endpoint}" if publisher else ""))
            summary = replay.check()
        print_summary(summary, json)
        for reason in summary.invalid:
            say(f"note: the recorded run was invalid: {reason}", style="yellow")
        say("every tick is as recorded, bit for bit")
