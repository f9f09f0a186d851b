"""The `with-vcan` command: on this kernel if it has vcan, otherwise in a guest."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from hilbench.errors import HilbenchError, InputError, RunError
from hilbench.vcan import guest

FAILED = 125
USAGE = """\
usage: with-vcan COMMAND [ARGUMENT...]

Runs COMMAND where a real Linux vcan0 exists, with CAN FD.

  WITH_VCAN_STEADY       1 gives the guest one processor and a clock that counts its
                         instructions, so a slow or busy host cannot make it late
  WITH_VCAN_FORCE_GUEST  1 boots the guest even if this kernel has vcan
  WITH_VCAN_TIMEOUT      the guest's time limit in seconds (1800)
  WITH_VCAN_MEMORY       the guest's memory in MiB (2048)
  WITH_VCAN_CPUS         the guest's processors (2)
  WITH_VCAN_KERNEL       the guest's kernel, as .deb files with ":" between (apt's own)

COMMAND sees WITH_VCAN_MODE=native or WITH_VCAN_MODE=guest.
Exit status: COMMAND's; 124 at the time limit; 125 if with-vcan itself fails.
"""


def _number(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not (text.isascii() and text.isdigit() and 0 < len(text.lstrip("0")) < 10):
        raise InputError(f"{name}={text}: must be a positive whole number")
    return int(text)


def _switch(name: str) -> bool:
    text = os.environ.get(name) or "0"
    if text not in ("0", "1"):
        raise InputError(f"{name}={text}: must be 0 or 1")
    return text == "1"


def _succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def _native_prefix() -> list[str] | None:
    """What to put in front of a command so that it has vcan0 on this kernel, if anything can."""
    if not Path("/sys/module/vcan").is_dir():  # there once loaded, or if built in
        return None
    ip = shutil.which("ip", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")
    if not ip:
        raise RunError("ip is missing: apt-get install iproute2")
    link = f"{shlex.quote(ip)} link"
    make = f"{link} add vcan0 type vcan && {link} set vcan0 mtu 72 up"
    setup, start = f"{link} set lo up && {make}", 'exec "$@"'
    for how in ("-n", "-rn"):  # a network namespace, then one inside a user namespace
        if shutil.which("unshare") and _succeeds("unshare", how, "sh", "-c", setup):
            return ["unshare", how, "sh", "-c", f"{setup} || exit {FAILED}; {start}", "with-vcan"]
    _succeeds("sh", "-c", make)  # which leaves an existing vcan0 alone
    shown = subprocess.run([ip, "link", "show", "vcan0", "up"], capture_output=True).stdout
    return ["sh", "-c", start, "with-vcan"] if b" mtu 72 " in shown else None


def _run(command: list[str]) -> int:
    machine = guest.Guest(
        timeout_s=_number("WITH_VCAN_TIMEOUT", 1800),
        memory_mib=_number("WITH_VCAN_MEMORY", 2048),
        processors=_number("WITH_VCAN_CPUS", 2),
        steady=_switch("WITH_VCAN_STEADY"),
        packages=[Path(p) for p in os.environ.get("WITH_VCAN_KERNEL", "").split(":") if p],
    )
    if not (_switch("WITH_VCAN_FORCE_GUEST") or machine.steady) and (prefix := _native_prefix()):
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(prefix[0], [*prefix, *command], os.environ | {"WITH_VCAN_MODE": "native"})
    for ending in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda number, _frame: sys.exit(128 + number))
    return guest.run(machine, command)


def main() -> None:
    command = sys.argv[1:]
    if command[:1] in (["-h"], ["--help"]):
        print(USAGE, end="")
        return
    command = command[1:] if command[:1] == ["--"] else command
    if not command:
        print(USAGE, end="", file=sys.stderr)
        sys.exit(FAILED)
    try:
        sys.exit(_run(command))
    except (HilbenchError, OSError, subprocess.SubprocessError) as error:
        print(f"with-vcan: {error}", file=sys.stderr)
        sys.exit(FAILED)
