"""The bench's end of the local bus: it admits the peers that the loop then serves."""

import errno
import socket
from contextlib import suppress

from hilbench.errors import InputError, RunError
from hilbench.links import packets, records
from hilbench.links.link import WATCH_S, Link
from hilbench.links.wires import hand_over


class Hub(Link):
    kind = records.HUB
    _listener: socket.socket | None = None

    def connect(self) -> None:
        try:
            address = packets.bus_address(self.channel)
        except ValueError as error:
            raise InputError(f"channel = {self.channel!r}: {error}") from None
        self._peers: dict[int, socket.socket] = {}
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        try:
            self._listener.bind(address)
        except OSError as error:
            cause = "is busy: another bench has it" if error.errno == errno.EADDRINUSE else error
            raise RunError(
                f"channel {self.channel!r} {cause}; stop that one, or choose another with "
                "--set link.channel=NAME"
            ) from None
        hand_over.compile("int64, int64, int64")  # type: ignore[attr-defined] # before a peer waits
        self._listener.listen(records.MAX_PORTS)

    def disconnect(self) -> None:
        if self._listener:
            self._listener.close()
            for peer in self._peers.values():
                peer.close()

    def interrupt(self) -> None:
        assert self._listener
        self._listener.shutdown(socket.SHUT_RDWR)

    def keep(self) -> None:
        assert self._listener
        while not self.stopping.is_set():
            try:
                peer, _ = self._listener.accept()
            except OSError:  # stopping, or out of descriptors for now
                self.stopping.wait(WATCH_S)
                continue
            self._admit(peer)

    def diagnose(self) -> str | None:
        if self.counts["dropped"] or self.counts["overflow"]:
            return (
                f"a process on {self.channel} sends frames but does not read them fast enough: "
                "have it call recv() until that returns None"
            )
        return None

    def _admit(self, peer: socket.socket) -> None:
        ports = self.line["ports"]
        for number in [n for n in self._peers if ports[n]["state"] == records.ENDED]:
            self._peers.pop(number).close()
        free = set(range(records.MAX_PORTS)) - self._peers.keys()
        with suppress(OSError):  # it may have left already, and the loop will find that
            if not packets.is_own(peer):
                self.note("refused", f"another user's process tried to join {self.channel}")
                peer.close()
            elif not free:
                self.note("refused", f"{self.channel} has its limit of {records.MAX_PORTS} peers")
                with peer:
                    peer.send(packets.FULL, socket.MSG_NOSIGNAL)
            else:
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, packets.SEND_BUFFER_BYTES)
                self._peers[min(free)] = peer
                self.attach(peer.fileno(), min(free))
                peer.send(packets.WELCOME, socket.MSG_NOSIGNAL | socket.MSG_DONTWAIT)
