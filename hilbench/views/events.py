"""An event as a line of a terminal."""

from rich.text import Text

from hilbench.results import Event

_STYLES = {
    "scene": "cyan",
    "ecu": "green",
    "fault": "magenta",
    "print": "dim",
    "recovered": "",
    "control": "blue",
}


def event_line(event: Event) -> Text:
    line = f"{event.time_s:9.3f} s  {event.kind:<9} {printable(event.text)}"
    return Text(line, _STYLES.get(event.kind, "red"))


def printable(text: str) -> str:
    """So that text from an ECU or a client cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in text)
