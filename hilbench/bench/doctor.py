"""Judges whether this machine can keep time and reach an ECU, and says what mends each fault."""

import os
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from threading import Event
from time import monotonic_ns
from typing import Literal

import numpy as np
from msgspec import Struct
from serial.tools import list_ports

from hilbench.bench.config import Config
from hilbench.errors import RunError
from hilbench.links import netdev
from hilbench.links.config import PTY, SOCKETCAN, UART, LinkConfig
from hilbench.loop.clock import first_deadline, wait_until
from hilbench.loop.priority import PRIORITY, Priority, default_spin_ns
from hilbench.results import Percentiles, Rights

SYSFS = Path("/sys")
GOOD_QUEUE = 64  # frames
_DEFAULT_PERIOD_NS = 1_000_000
_LATE_SHARE = 0.1  # of a tick, that 99% of wake-ups should stay within
_LIMITS = "| sudo tee -a /etc/security/limits.d/hilbench.conf  # then log in again"

Status = Literal["ok", "warn", "fail"]


class Finding(Struct):
    check: str
    status: Status  # warn: runs may be degraded. fail: the config cannot run.
    found: str
    mend: str | None = None


class Report(Struct):
    lateness_us: Percentiles
    rights: Rights
    checks: list[Finding]


def examine(config: Config | None, seconds: float) -> Report:
    """With no config, every CAN interface and USB serial port is examined, and none can fail."""
    if not sys.platform.startswith("linux"):
        raise RunError("the loop needs Linux (WSL2 will do)")
    period_ns = config.period_ns if config else _DEFAULT_PERIOD_NS
    spin_ns = config.timing(lockstep=False).spin_ns if config else default_spin_ns(period_ns)
    with closing(Priority(realtime=True, core=config.bench.core if config else None)) as priority:
        lateness = measure_lateness(priority, period_ns, spin_ns, seconds)
    checks = [judge_lateness(lateness, period_ns, priority.rights), *judge_rights(priority.rights)]
    for link in config.links.values() if config else _attached():
        checks += examine_link(link, "fail" if config else "warn")
    return Report(lateness, priority.rights, checks)


def measure_lateness(
    priority: Priority, period_ns: int, spin_ns: int, seconds: float
) -> Percentiles:
    """Wait for ticks as the loop does, in a thread with the loop's rights."""
    late_ns, abandoned = np.zeros(max(1, round(seconds * 1e9 / period_ns))), Event()
    wait_until(first_deadline(0), 0)  # compiles them, at ordinary priority

    def tick() -> None:
        priority.raise_this_thread()
        start = first_deadline(monotonic_ns())
        for n in range(len(late_ns)):
            deadline = start + (n + 1) * period_ns
            late_ns[n] = wait_until(deadline, spin_ns) - deadline
            if abandoned.is_set():
                return

    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(tick).result()
        finally:
            abandoned.set()
    return Percentiles(*(np.percentile(late_ns, [50, 99, 99.9, 100]) / 1e3).round(3).tolist())


def judge_lateness(lateness: Percentiles, period_ns: int, rights: Rights) -> Finding:
    found = (
        f"at {1e9 / period_ns:g} Hz: median {lateness.p50:,.1f} us, p99 {lateness.p99:,.1f} us, "
        f"worst {lateness.max:,.1f} us"
    )
    if lateness.p99 * 1e3 <= _LATE_SHARE * period_ns and lateness.max * 1e3 <= period_ns:
        return Finding("wake lateness", "ok", found)
    governor = _read(SYSFS / f"devices/system/cpu/cpu{rights.core or 0}/cpufreq/scaling_governor")
    if not rights.fifo:
        mend = "grant real-time priority, as below"
    elif governor not in (None, "performance"):
        mend = "sudo cpupower frequency-set -g performance"
    else:
        mend = "hilbench run --lockstep  # or use a quieter machine, and not a virtual one"
    return Finding("wake lateness", "warn", found, mend)


def judge_rights(rights: Rights) -> list[Finding]:
    cores = len(os.sched_getaffinity(0))
    contained = Path("/.dockerenv").exists() or Path("/run/.containerenv").exists()
    return [
        _either(
            "real-time priority",
            rights.fifo,
            f"SCHED_FIFO {PRIORITY} {'granted' if rights.fifo else 'refused'}",
            "docker run --cap-add SYS_NICE ..."
            if contained
            else f'echo "$USER - rtprio {PRIORITY}" {_LIMITS}',
        ),
        _either(
            "locked memory",
            rights.memory_locked,
            "granted" if rights.memory_locked else "refused",
            "docker run --ulimit memlock=-1 ..."
            if contained
            else f'echo "$USER - memlock unlimited" {_LIMITS}',
        ),
        _either(
            "a core for the loop",
            rights.core is not None and cores > 1,
            f"other benches have all {cores}"
            if rights.core is None
            else f"core {rights.core}, of {cores} that this process may use",
            "give the bench two cores, or run with --lockstep",
        ),
    ]


def examine_link(link: LinkConfig, unusable: Status) -> list[Finding]:
    channel = str(link.channel)
    if link.interface == SOCKETCAN:
        try:
            return judge_interface(netdev.inspect(channel), link, unusable)
        except RunError as error:
            found, _, mend = str(error).partition("; ")
            return [Finding(channel, unusable, found, mend)]
    on_serial_port = link.interface in (UART, "slcan", "serial", "seeedstudio", "robotell")
    if on_serial_port and channel != PTY and "://" not in channel:
        return examine_port(Path(channel.partition("@")[0]), unusable)
    return []


def judge_interface(device: netdev.Device, link: LinkConfig, unusable: Status) -> list[Finding]:
    name, set_up = device.name, netdev.setup_command(device, link)
    if fault := netdev.fault(device, link):
        return [Finding(name, unusable, fault, set_up)]
    kind = "CAN FD" if device.fd else "classic CAN"
    if device.virtual:
        return [Finding(name, "ok", f"up, virtual, {kind}")]
    change = f"sudo ip link set {shlex.quote(name)}"
    state, rate = (device.state or "state unknown").lower(), device.bitrate or "unknown"
    return [
        _either(
            name,
            device.state in (None, "ERROR-ACTIVE"),
            f"up, {state}, {kind}, bit rate {rate}",
            f"{set_up}  # after checking the ECU's power and bit rate, and the termination",
        ),
        _either(
            f"{name} queue",
            device.queue_length >= GOOD_QUEUE,
            f"holds {device.queue_length} frames",
            f"{change} txqueuelen {GOOD_QUEUE}",
        ),
        _either(
            f"{name} restart",
            device.restart_ms != 0,
            {0: "never, after bus-off", None: "unknown"}.get(device.restart_ms, "automatic"),
            # Not `&&`: gs_usb and some other drivers refuse it, and must still come up again.
            f"{change} down; {change} type can restart-ms 100; {change} up  # if its driver can",
        ),
    ]


def examine_port(port: Path, unusable: Status) -> list[Finding]:
    if not port.exists():
        return [Finding(str(port), unusable, "no such port", "python -m serial.tools.list_ports")]
    if not os.access(port, os.R_OK | os.W_OK):
        mend = 'sudo usermod -aG dialout "$USER"  # then log in again'
        return [Finding(str(port), unusable, "permission denied", mend)]
    timer = SYSFS / "bus/usb-serial/devices" / port.resolve().name / "latency_timer"
    if (held_ms := _read(timer)) is None:
        return [Finding(str(port), "ok", "usable, with no latency timer")]
    found = f"usable, with a latency timer of {held_ms} ms"
    return [_either(str(port), int(held_ms) <= 1, found, f"echo 1 | sudo tee {timer}")]


def _attached() -> list[LinkConfig]:
    buses = [LinkConfig(interface=SOCKETCAN, channel=name, bitrate=0) for name in netdev.names()]
    ports = sorted(port.device for port in list_ports.comports() if port.vid is not None)
    return buses + [LinkConfig(interface=UART, channel=port) for port in ports]


def _either(check: str, good: bool, found: str, mend: str) -> Finding:
    return Finding(check, "ok", found) if good else Finding(check, "warn", found, mend)


def _read(path: Path) -> str | None:
    with suppress(OSError):
        return path.read_text().strip()
    return None
