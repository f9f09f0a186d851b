"""From the words of `hilbench ctl` to requests, and from their replies to text."""

import math
import re
from pathlib import Path
from typing import Any

from hilbench.cli.common import EXIT_CODES, console, print_json
from hilbench.errors import InputError, suggest
from hilbench.settings import parse_overrides
from hilbench.telemetry.control import Address, Client
from hilbench.telemetry.keys import create_keys
from hilbench.telemetry.requests import Status
from hilbench.views.events import printable

Where = tuple[str, Path | None, Path | None]

_USAGE = {  # the words that follow, the least and the most
    **dict.fromkeys(("status", "start", "stop", "reset"), ("", 0, 0.0)),
    "get": (" NAME...", 1, math.inf),
    "set": (" NAME=VALUE...", 1, math.inf),
    "inject": (" KIND KEY=VALUE...", 1, math.inf),
    "clear": (" [NAME]", 0, math.inf),
    "test": (" [PROCEDURE...]", 0, math.inf),
    "keygen": (" NAME", 1, 1),
}


def checked(request: str, words: list[str], has_test_options: bool) -> list[str]:
    if request not in _USAGE:
        raise InputError(f"no request is called {request}; {suggest(request, _USAGE)}")
    usage, least, most = _USAGE[request]
    if not least <= len(words) <= most or (has_test_options and request != "test"):
        raise InputError(f"write `hilbench ctl {request}{usage}`")
    return words


def keygen(stem: Path, json: bool) -> None:
    public, secret = create_keys(stem)
    if json:
        print_json({"public": str(public), "secret": str(secret)})
    else:
        console().print(f"Hand out {public}. Keep {secret} on this machine.")


def send(where: Where, request: str, words: list[str], json: bool) -> None:
    out = console()
    with Client(Address(*where), "hilbench ctl") as client:
        if request == "get":
            values = client.call("read", names=words)
            lines = [
                f"{k} = {'none' if v is None else format(v, '.6g')}" for k, v in values.items()
            ]
            print_json(values) if json else out.print("\n".join(lines))
            return
        if request == "set":
            client.call("set", settings=_pairs(words))
        elif request == "inject":
            client.call("inject", fault=_pairs(words[1:]) | {"kind": words[0]})
        elif request == "clear":
            client.call("clear", name=" ".join(words) or None)
        elif request != "status":
            client.call(request)
        status = client.status()
    print_json(status) if json else out.print(printable(_described(status)), soft_wrap=True)


def test(where: Where, names: list[str], cases: list[str], overrides: list[str], json: bool) -> int:
    from msgspec.structs import replace

    from hilbench.telemetry.remote import RemoteBench
    from hilbench.verdicts import CaseResult, overall, tally

    def show(result: CaseResult) -> None:
        line = f"{result.verdict.upper()} {result.title} {result.why}"
        console(stderr=json).print(line.rstrip(), soft_wrap=True)

    with RemoteBench(*where, program="hilbench ctl test") as bench:
        results = bench.run_procedures(names, cases, overrides, show)
    verdict = overall(results)
    if json:
        print_json({"verdict": verdict, "results": [replace(r, plots=[]) for r in results]})
    else:
        console().print(f"{verdict.upper()}: {tally(results)}")
    return EXIT_CODES[verdict]


def _pairs(words: list[str]) -> dict[str, Any]:
    """As `--set` reads them, but text needs no quotes: message=send.*"""
    quoted = [re.sub(r"=(\*|[A-Za-z_][\w. ]*\*|[A-Za-z_]\w* [\w ]*)$", r'="\1"', w) for w in words]
    for word, pair in zip(words, quoted, strict=True):
        try:
            if not parse_overrides([pair]):
                raise InputError
        except InputError:
            raise InputError(f"{word}: write NAME=VALUE, such as mu=0.5") from None
    return parse_overrides(quoted)


def _described(status: Status) -> str:
    lines = {
        "state": f"{status.state} at {status.time_s:.1f} s, {abs(status.speed_kph):.1f} km/h",
        "config": f"{status.config} ({status.clock})",
        "timing": f"{status.timing}, {status.missed:,} ticks missed",
        "control": status.controller or "free",
        "case": status.case,
        "faults": ", ".join(status.faults),
        "invalid": "; ".join(status.invalid),
        "failure": status.failure,
        "telemetry": status.telemetry,
        "recording": status.recording,
    }
    return "\n".join(f"{what:<10} {text}" for what, text in lines.items() if text)
