"""What the kernel says of a SocketCAN interface, and the commands that set one up."""

import errno
import json
import os
import shlex
import shutil
import socket
import struct
import subprocess
from dataclasses import dataclass
from typing import Any

from hilbench.errors import RunError
from hilbench.links.config import LinkConfig

_GET_FLAGS, _GET_MTU, _GET_ADDRESS, _GET_QUEUE = 0x8913, 0x8921, 0x8927, 0x8942
_UP, _ARPHRD_CAN, _FD_MTU = 1, 280, 72
_NAME_BYTES = 15


@dataclass(frozen=True)
class Device:
    name: str
    up: bool
    fd: bool
    queue_length: int
    # Only a real controller has the rest, and only `ip` tells it.
    state: str | None = None  # ERROR-ACTIVE, ERROR-WARNING, ERROR-PASSIVE, BUS-OFF or STOPPED
    bitrate: int | None = None
    data_bitrate: int | None = None
    restart_ms: int | None = None
    listen_only: bool = False
    virtual: bool = False


def _ask(name: str, request: int, kind: str) -> int:
    import fcntl  # here, so that other systems get as far as being told that they need Linux

    # An ioctl and not sysfs, which may show another network namespace.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as handle:
        answer = fcntl.ioctl(handle, request, struct.pack("16s24x", name.encode()))
    return int(struct.unpack_from(kind, answer, 16)[0])


def _details(name: str) -> dict[str, Any]:
    ip = shutil.which("ip", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")
    if not ip:
        return {}
    command = [ip, "-json", "-details", "link", "show", "dev", name]
    try:
        shown = subprocess.run(command, capture_output=True, check=True, timeout=30).stdout
        return dict(json.loads(shown)[0].get("linkinfo", {}))
    except subprocess.SubprocessError, ValueError, IndexError:  # BusyBox's has no -json
        return {}


def names() -> list[str]:
    """This machine's CAN interfaces."""
    return [name for _, name in socket.if_nameindex() if _is_can(name)]


def _is_can(name: str) -> bool:
    try:
        return len(name.encode()) <= _NAME_BYTES and _ask(name, _GET_ADDRESS, "H") == _ARPHRD_CAN
    except OSError as error:
        if error.errno != errno.ENODEV:
            raise
        return False


def is_up(name: str) -> bool:
    try:
        return bool(_ask(name, _GET_FLAGS, "H") & _UP)
    except OSError:
        return False


def inspect(name: str) -> Device:
    if not _is_can(name):
        quoted = shlex.quote(name)
        way_out = (
            f"run `with-vcan COMMAND`, or `sudo ip link add {quoted} type vcan && "
            f"sudo ip link set {quoted} mtu {_FD_MTU} up`"
            if name.startswith("vcan")
            else "plug the adapter in, or set `channel`"
        )
        have = ", ".join(names()) or "none"
        raise RunError(f"no CAN interface {name!r} (this machine has {have}); {way_out}")
    details = _details(name)
    controller = details.get("info_data", {}) if details.get("info_kind") == "can" else {}
    return Device(
        name,
        up=is_up(name),
        fd=_ask(name, _GET_MTU, "i") >= _FD_MTU,
        queue_length=_ask(name, _GET_QUEUE, "i"),
        state=controller.get("state"),
        bitrate=_bitrate(controller, "bittiming"),
        data_bitrate=_bitrate(controller, "data_bittiming"),
        restart_ms=controller.get("restart_ms"),
        listen_only="LISTEN-ONLY" in controller.get("ctrlmode", ()),
        virtual=details["info_kind"] != "can" if "info_kind" in details else "vcan" in name,
    )


def _bitrate(controller: dict[str, Any], phase: str) -> int | None:
    """`ip` has another key for a controller that offers only a list of fixed rates."""
    return controller.get(phase, {}).get("bitrate") or controller.get(f"{phase}_bitrate") or None


def fault(device: Device, config: LinkConfig) -> str | None:
    """Why the link cannot run on this interface as it is set. `setup_command` mends each."""
    if not device.up:
        return "is down"
    if device.state == "BUS-OFF":
        return "is bus-off"
    if device.listen_only:
        return "is listen-only"
    if config.fd and not device.fd:
        return "is not set up for CAN FD"
    rates = [("", device.bitrate, config.bitrate)]
    rates += [("data ", device.data_bitrate, config.data_bitrate)] if config.fd else []
    for phase, actual, wanted in rates:
        # A controller gives the nearest rate that its clock divides to.
        if actual and wanted and abs(actual - wanted) > 0.01 * wanted:
            return f"has a {phase}bit rate of {actual}, and the config says {wanted}"
    return None


def setup_command(device: Device, config: LinkConfig) -> str:
    """The command that brings the interface up as the config describes it."""
    settings = f"mtu {_FD_MTU}"
    if not device.virtual:
        settings = f"type can bitrate {config.bitrate or device.bitrate or 500000}"
        settings += f" dbitrate {config.data_bitrate} fd on" if config.fd else ""
        settings += " listen-only off" if device.listen_only else ""
    change = f"sudo ip link set {shlex.quote(device.name)}"
    return f"{change} down && {change} {settings} && {change} up"
