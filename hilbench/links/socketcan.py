"""SocketCAN: python-can opens the socket, and the loop then uses it directly."""

import socket
from typing import Any

from can import CanError
from can.interfaces.socketcan import SocketcanBus

from hilbench.errors import InputError, RunError
from hilbench.links import netdev, records
from hilbench.links.link import Link

_SO_RXQ_OVFL = 40
_RECEIVE_BUFFER_BYTES = 1 << 20


class SocketCan(Link):
    kind = records.CAN
    _bus: SocketcanBus | None = None

    def connect(self) -> None:
        device = netdev.inspect(self.channel)
        if fault := netdev.fault(device, self.config):
            command = netdev.setup_command(device, self.config)
            raise RunError(f"{self.channel} {fault}; run `{command}`")
        options: dict[str, Any] = self.config.options | {"fd": True}  # to hear every node
        try:
            self._bus = SocketcanBus(self.channel, **options)
        except (OSError, CanError) as error:
            raise RunError(f"cannot open {self.channel}: {error}") from None
        except (TypeError, KeyError) as error:
            raise InputError(f"options: python-can refuses them: {error}") from None
        self._bus.socket.setsockopt(socket.SOL_SOCKET, _SO_RXQ_OVFL, 1)
        self._bus.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
        self.line["kernel_drops"] = 0
        self.attach(self._bus.fileno())

    def disconnect(self) -> None:
        if self._bus:
            self._bus.shutdown()
            self._bus = None

    def is_back(self) -> bool:
        return netdev.is_up(self.channel)
