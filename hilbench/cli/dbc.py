from pathlib import Path
from typing import Annotated, Any

import typer

from hilbench.cli.common import Json, console, print_json, table


def command(
    file: Annotated[Path, typer.Argument(help="The DBC file.")],
    decode: Annotated[
        str | None,
        typer.Option(metavar="ID#HEX", help="Decode this frame; an id of 8 digits is extended."),
    ] = None,
    message: Annotated[str | None, typer.Option(help="List only this message.")] = None,
    json: Json = False,
) -> None:
    """List a DBC, or decode one frame with the bench's codec."""
    from hilbench.signals.dbc import load_dbc
    from hilbench.signals.listing import contents, decoded

    database = load_dbc(file)
    document = contents(database, message) if decode is None else decoded(database, decode)
    if json:
        print_json(document)
    elif decode is None:
        _show_contents(document)
    else:
        _show_frame(document)


def _show_contents(document: dict[str, Any]) -> None:
    """Plain lines, to grep; a rich table of a whole car's signals takes seconds."""
    messages, lines = document["messages"], []
    for message in messages:
        period = f", every {message['period_ms']:g} ms" if message["period_ms"] else ""
        senders = f", from {', '.join(message['senders'])}" if message["senders"] else ""
        lines.append(
            f"{message['name']}  0x{message['id']:0{8 if message['extended'] else 3}X}, "
            f"{message['length']} bytes{', FD' * message['fd']}{period}{senders}{_fault(message)}"
        )
        width = max((len(signal["name"]) for signal in message["signals"]), default=0)
        lines += [f"  {s['name']:{width}}  {_describe(s)}" for s in message["signals"]]
    count = sum(len(message["signals"]) for message in messages)
    lines += [*document["skipped"], f"{len(messages)} messages, {count} signals"]
    print("\n".join("".join(filter(str.isprintable, line)) for line in lines))


def _describe(signal: dict[str, Any]) -> str:
    layout = (
        f"{signal['start']:>3}|{signal['width']:<2} {signal['byte_order']:6} {signal['type']:8}"
    )
    parts = [f"{layout} step {signal['factor']:g}"]
    if signal["limits"]:
        parts.append("{:g} to {:g} {}".format(*signal["limits"], signal["unit"]).rstrip())
    if signal["multiplexer"]:
        pages = "/".join(f"{a}" if a == b else f"{a}-{b}" for a, b in signal["pages"])
        parts.append(f"if {signal['multiplexer']} is {pages}")
    parts += [f"{raw}={name}" for raw, name in signal["names"].items()]
    return ", ".join(parts) + _fault(signal)


def _fault(item: dict[str, Any]) -> str:
    return f"  FAULT: {item['fault']}" if item["fault"] else ""


def _show_frame(document: dict[str, Any]) -> None:
    values = table("Signal", ">Raw", ">Value", "Unit", "Meaning", title=document["message"])
    for name, value in document["signals"].items():
        shown = str(value) if isinstance(value, int) else f"{value:.10g}"
        meaning = document["names"].get(name, "")
        values.add_row(name, str(document["raw"][name]), shown, document["units"][name], meaning)
    for name, fault in document["faults"].items():
        values.add_row(name, "", "", "", f"FAULT: {fault}")
    console().print(values)
