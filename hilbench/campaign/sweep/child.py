"""The process that holds a worker's bench. It ends with its parent, or when left idle."""

import os
import pickle
import shutil
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from msgspec.structs import replace

IDLE_S = 60.0


def _end_with_parent(root: Path) -> None:
    """Its input ends even if the parent is killed. The ECU's own guard then ends the ECU."""
    os.read(0, 1)
    shutil.rmtree(root, ignore_errors=True)
    os._exit(0)


def serve(parent: Connection, root: Path) -> None:
    from hilbench.campaign.player import Player, Share
    from hilbench.errors import HilbenchError
    from hilbench.procedures.catalogue import blame

    def teller(kind: str) -> Callable[[str], None]:
        return lambda body: parent.send((kind, body))

    bundle, player = pickle.loads(parent.recv_bytes()), None
    stamps = None
    while parent.poll(IDLE_S):
        point, share, finished = parent.recv()
        parent.send(("stage", "planning"))
        try:
            # After an edit, the rest of the sweep runs on copies of the files that it began with.
            if not player or stamps != bundle.stamps():
                if player:
                    player.close()
                player, stamps = None, bundle.stamps()
                study, files = bundle.unpack(root)
                player = Player(study, True, teller("stage"), teller("begins"), files)
            for result in player.play(point, Share(*share), finished):
                parent.send(("result", replace(result, plots=[], events=[], tolerances=[])))
            parent.send(("end", None))
        except Exception as error:
            if player:
                player.close()
            parent.send(("error", str(error) if isinstance(error, HilbenchError) else blame(error)))
    if player:
        player.close()


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, args=[Path(sys.argv[2])], daemon=True).start()
    try:
        serve(Connection(int(sys.argv[1])), Path(sys.argv[2]))
    except EOFError, OSError:
        pass  # the parent has gone
    finally:
        shutil.rmtree(sys.argv[2], ignore_errors=True)
