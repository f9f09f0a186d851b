"""A run's summary, for a terminal."""

from hilbench.cli.common import console, print_json, table
from hilbench.quantities import BOOKS
from hilbench.results import Summary


def print_summary(summary: Summary, json: bool) -> None:
    if json:
        print_json(summary)
        return
    out = console()
    books = table("Energy books", ">kJ", "")
    for line in BOOKS:
        joules = summary.books[line.name]
        if line.name == "residual":
            share = abs(joules) / (summary.books["flow"] or 1)
            books.add_row(line.name, f"{joules / 1e3:.1e}", f"{share:.1e} of the flow")
        else:
            books.add_row(line.name, f"{joules / 1e3:,.3f}", line.meaning)
    latencies = table("Latency, us", ">p50", ">p99", ">p99.9", ">max")
    for name, figures in (
        ("wake lateness", summary.lateness_us),
        ("tick work", summary.work_us),
        ("ECU response", summary.response_us),
    ):
        if figures:
            values = (figures.p50, figures.p99, figures.p999, figures.max)
            latencies.add_row(name, *(f"{value:,.1f}" for value in values))
    out.print("", books, "", latencies, "", sep="\n")
    for text in _lines(summary):
        out.print(text)


def _lines(summary: Summary) -> list[str]:
    frames, rights = summary.frames, summary.rights
    lines = [
        f"{summary.ticks:,} ticks, {summary.missed:,} missed: {summary.sim_s:g} s simulated in "
        f"{summary.wall_s:.2f} s. Timing {summary.timing}. Digest {summary.digest}.",
        f"Frames: {frames.sent:,} sent, {frames.received:,} received, "
        f"{frames.rejected:,} rejected, {frames.dropped:,} dropped.",
    ]
    if summary.clock == "realtime":
        core = "no core of its own" if rights.core is None else f"core {rights.core}"
        lines.append(
            f"The loop had {'SCHED_FIFO' if rights.fifo else 'no real-time priority'}, {core} and "
            f"{'locked' if rights.memory_locked else 'unlocked'} memory."
        )
    if summary.timing == "degraded":
        lines.append("The bench stalled or lost frames: `hilbench doctor` looks for the cause.")
    lines += [
        f"{message.name}: {message.saturated:,} values did not fit "
        f"{', '.join(message.saturated_signals) or 'their signals'}."
        for message in summary.sent
        if message.saturated
    ]
    lines += [
        f"{message.name}: rejected {count:,} frames with a wrong {fault}."
        for message in summary.received
        for fault, count in message.faults.items()
        if count
    ]
    if summary.impact_speed_mps is not None:
        lines.append(f"Contact at {3.6 * summary.impact_speed_mps:.1f} km/h.")
    return lines
