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


def test_fleets_of_two_widths_cached_by_two_processes_run_together_in_a_third(tmp_path):
    """As when `hilbench simulate` has cached one lane, and `hilbench fit` adds eight."""
    package = shutil.copytree(Path(hilbench.__file__).parent, tmp_path / "hilbench")
    too_long_to_inline = " x[0] = math.sin(x[0])\n" * 100
    (package / "loop/sizes.py").write_text(
        "import math\nfrom hilbench.native import cells, compiled, inner\n"
        f"@inner\ndef count(block):\n x = cells(block)\n{too_long_to_inline} return len(x) + x[0]\n"
        "@compiled\ndef size(blocks): return int(count(blocks[0]))\n"
    )
    code = (
        "import sys, numpy; from hilbench.loop.sizes import size\n"
        "for n in sys.argv[1:]: print(size(numpy.zeros(1, [('lanes', 'f8', (int(n),))])))"
    )

    def sizes(*lanes):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(
            [sys.executable, "-Bc", code, *lanes], cwd=tmp_path, env=environment, text=True
        ).split()

    assert [sizes("1"), sizes("8"), sizes("8", "1")] == [["1"], ["8"], ["8", "1"]]
