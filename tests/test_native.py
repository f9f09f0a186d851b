import os
import shutil
import subprocess
import sys
from pathlib import Path

import hilbench


def test_editing_a_callee_in_another_file_never_leaves_stale_code(tmp_path):
    package = shutil.copytree(Path(hilbench.__file__).parent, tmp_path / "hilbench")
    header = "from hilbench.native import compiled\n"
    (package / "loop/caller.py").write_text(
        f"{header}from hilbench.world.callee import answer\n@compiled\ndef ask(): return answer()"
    )
    code = "from hilbench.loop.caller import ask; print(ask(), len(ask.stats.cache_hits))"

    def ask(answer):
        (package / "world/callee.py").write_text(
            f"{header}@compiled\ndef answer():\n    return {answer}\n"
        )
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(
            [sys.executable, "-Bc", code], cwd=tmp_path, env=environment
        ).split()

    assert [ask(1), ask(1), ask(2)] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]
