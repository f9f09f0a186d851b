"""All the links of a bench, opened together."""

import json
import time
from contextlib import ExitStack
from pkgutil import resolve_name
from typing import Self

from hilbench.errors import HilbenchError, InputError, located
from hilbench.links import records, wires
from hilbench.links.config import LOCAL, SOCKETCAN, UART, LinkConfig, check_interface
from hilbench.links.hub import Hub
from hilbench.links.link import Link
from hilbench.native import new_record

# Each is imported when it is used: python-can is slow to import, and Windows has no termios.
_KINDS = {LOCAL: "hub:Hub", SOCKETCAN: "socketcan:SocketCan", UART: "uart:Uart"}


class Links:
    """A context manager. Inside it, `wires` is what the functions of `links.wires` take.

    Link `i` of `wires.links`, and of a frame, is the `i`th of `configs`.
    """

    def __init__(self, configs: dict[str, LinkConfig]) -> None:
        if len(configs) > records.MAX_LINKS:
            raise InputError(f"link: {len(configs)} links; the limit is {records.MAX_LINKS}")
        self.wires = new_record(records.WIRES)
        self._polls, self.wires["polls"] = records.allocate(records.POLLS)
        self._keys = {name: f"link.{name}" if len(configs) > 1 else "link" for name in configs}
        self._links: dict[str, Link] = {}
        for i, (name, config) in enumerate(configs.items()):
            with located(self._keys[name]):
                self._links[name] = _kind(config)(name, config, i, self.wires["links"][i])
        self.wires["link_count"] = len(configs)
        self._open = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for name, link in self._links.items():
                stack.callback(link.close)
                try:
                    link.open()
                except HilbenchError as error:
                    raise type(error)(f"{self._keys[name]}: {error}") from None
            self._open = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def notes(self) -> list[tuple[str, str, str]]:
        """What has happened since the last call: link name, kind and text.

        The kinds are link_down, link_up, bus_off, print and refused.
        """
        return [(name, *note) for name, link in self._links.items() for note in link.notes()]

    def listen(self, seconds: float) -> dict[str, set[int]]:
        """The ids that other nodes send, for each link. Not while the loop runs.

        Local buses are not waited for: they began with this bench. Frames lost before now, with
        nobody reading, are forgotten.
        """
        names = list(self._links)
        heard: dict[str, set[int]] = {name: set() for name in names}
        if all(isinstance(link, Hub) for link in self._links.values()):
            return heard
        wires.wait(self.wires, 0)  # these compile before the time starts
        count = wires.receive(self.wires)
        deadline = time.monotonic() + seconds
        while True:
            for link, can_id in self.wires["inbox"][:count][["link", "can_id"]].tolist():
                heard[names[link]].add(can_id)
            if (left := deadline - time.monotonic()) <= 0:
                break
            wires.wait(self.wires, 1 + int(min(left, 0.05) * 1000))
            count = wires.receive(self.wires)
        self.wires["links"]["overflow"] = 0
        return heard

    def diagnose(self, name: str) -> str | None:
        """What seems wrong with a link's wiring, and what to check; None if nothing does."""
        return self._links[name].diagnose()

    def ecu_environment(self) -> dict[str, str]:
        """What makes `can.Bus()`, in a child process, open the first link."""
        link = next(iter(self._links.values()))
        arguments = link.config.bus_arguments() | {"channel": link.channel}
        named = [key for key in ("interface", "channel", "bitrate") if key in arguments]
        environment = {f"CAN_{key.upper()}": str(arguments.pop(key)) for key in named}
        return environment | {"CAN_CONFIG": json.dumps(arguments, default=str)}


def _kind(config: LinkConfig) -> type[Link]:
    check_interface(config)
    return resolve_name(f"hilbench.links.{_KINDS.get(config.interface, 'adapter:Adapter')}")
