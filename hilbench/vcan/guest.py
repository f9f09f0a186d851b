"""Runs a command in a QEMU guest that sees the host's files and has no network device."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hilbench.errors import InputError, RunError
from hilbench.vcan import kernel

TIMED_OUT = 124
_PORTS = ("out", "err", "status")


@dataclass(frozen=True)
class Guest:
    timeout_s: int
    memory_mib: int
    processors: int
    steady: bool
    packages: list[Path]


def run(guest: Guest, command: list[str]) -> int:
    """Relay the command's output, and return its exit status."""
    if platform.machine() != "x86_64":
        raise RunError("the guest needs an x86-64 host; run `sudo modprobe vcan` instead")
    qemu = kernel.program("qemu-system-x86_64", "qemu-system-x86")
    work = Path.cwd().resolve()
    if work == Path("/"):
        raise InputError("the guest can write to the working directory, so it must not be /")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
    (cache / "with-vcan").mkdir(parents=True, exist_ok=True)
    busybox = _static_busybox()
    linux = kernel.unpacked(cache / "with-vcan", guest.packages)
    with tempfile.TemporaryDirectory(prefix="with-vcan.") as temporary:
        folder = Path(temporary)
        files = {"cache.path": str(cache), "cwd.path": str(work), "job": _job(command, work)}
        _write_initrd(folder, busybox, linux, files)
        arguments = [qemu, *_machine(guest, linux, folder), *_shares(cache, work)]
        if not _supervise(arguments, folder, guest.timeout_s):
            limit = f"{guest.timeout_s} s (WITH_VCAN_TIMEOUT)"
            print(f"with-vcan: the guest was stopped after {limit}", file=sys.stderr)
            return TIMED_OUT
        if status := (folder / "status").read_text().strip():
            return int(status)
        logs = "".join((folder / name).read_text(errors="replace") for name in ("log", "console"))
        raise RunError(f"the guest ended before the command did:\n{logs[-3000:]}")


def _static_busybox() -> str:
    busybox = kernel.program("busybox", "busybox-static")
    if subprocess.run(["ldd", busybox], capture_output=True).returncode == 0:
        raise RunError("busybox is not the static one: apt-get install busybox-static")
    return busybox


def _job(command: list[str], work: Path) -> str:
    environment = os.environ | {"WITH_VCAN_MODE": "guest", "TMPDIR": "/tmp", "PWD": str(work)}
    settings = shlex.join(f"{name}={value}" for name, value in environment.items())
    umask = os.umask(0)
    os.umask(umask)
    # Through "$@": a shell may quote the line of a command that a signal killed, and the
    # environment must stay out of logs. `nice` lets the command's name have an "=" in it.
    return (
        f"mount -t proc proc /proc && cd {shlex.quote(str(work))} || exit 125\n"
        f"umask {umask:03o}\n"
        f"set -- env -i -- {settings} {kernel.program('nice', 'coreutils')} -n 0 -- "
        f'{shlex.join(command)}\n"$@"\nexit $?\n'
    )


def _write_initrd(folder: Path, busybox: str, linux: Path, files: dict[str, str]) -> None:
    tree = folder / "tree"
    shutil.copytree(linux, tree, ignore=shutil.ignore_patterns("vmlinuz"))
    for name in ("bin", "dev", "sys", "host", "scratch"):
        (tree / name).mkdir()
    shutil.copy(busybox, tree / "bin" / "busybox")
    shutil.copyfile(Path(__file__).with_name("init.sh"), tree / "init")
    (tree / "init").chmod(0o755)
    for name, text in files.items():
        (tree / name).write_bytes(os.fsencode(text))
    listing = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    command = [busybox, "cpio", "-o", "-H", "newc", "-R", "0:0"]
    made = subprocess.run(
        command, input=listing.encode(), cwd=tree, capture_output=True, check=True
    )
    (folder / "initrd").write_bytes(made.stdout)


def _escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def _machine(guest: Guest, linux: Path, folder: Path) -> list[str]:
    # Steady: one nanosecond for each instruction, and idle time is skipped.
    clock = "-smp 1 -icount shift=0,sleep=off" if guest.steady else f"-smp {guest.processors}"
    # Nor may the guest's kernel be the one to stall it: making one huge page takes 2 ms there.
    punctual = " transparent_hugepage=never preempt=full" if guest.steady else ""
    arguments = [
        *f"-accel tcg -cpu max,la57=off {clock} -m {guest.memory_mib}".split(),
        *("-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot"),
        *("-kernel", str(linux / "vmlinuz"), "-initrd", str(folder / "initrd")),
        *("-serial", f"file:{folder / 'console'}"),
        *("-append", f"console=ttyS0 quiet panic=-1 mitigations=off{punctual}"),
        *("-device", "virtio-serial-pci,ioeventfd=off"),
    ]
    for name in _PORTS:
        arguments += ["-chardev", f"file,id={name},append=on,path={_escape(folder / name)}"]
        arguments += ["-device", f"virtserialport,chardev={name},name={name}"]
    return arguments


def _shares(cache: Path, work: Path) -> list[str]:
    common = "local,security_model=none,multidevs=remap"
    return [
        *("-virtfs", f"{common},mount_tag=root,readonly=on,path=/"),
        *("-virtfs", f"{common},mount_tag=cache,path={_escape(cache)}"),
        *("-virtfs", f"{common},mount_tag=work,path={_escape(work)}"),
    ]


def _supervise(arguments: list[str], folder: Path, timeout_s: int) -> bool:
    """Run QEMU and pass on what the command prints. False if it ran out of time."""
    for name in (*_PORTS, "console"):
        (folder / name).touch()
    if setpriv := shutil.which("setpriv"):  # so that not even kill -9 leaves the guest running
        arguments = [setpriv, "--pdeathsig", "KILL", *arguments]
    deadline = time.monotonic() + timeout_s
    with (
        (folder / "log").open("wb") as log,
        (folder / "out").open("rb") as out,
        (folder / "err").open("rb") as err,
        subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as qemu,
    ):
        try:
            while qemu.returncode is None and time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    qemu.wait(0.1)
                for source, sink in ((out, sys.stdout.buffer), (err, sys.stderr.buffer)):
                    shutil.copyfileobj(source, sink)
                    sink.flush()
            return qemu.returncode is not None
        finally:
            qemu.kill()
