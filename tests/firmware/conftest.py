import shutil
import subprocess

import pytest

from hilbench import shipped

SOURCES = shipped.ROOT / "firmware_stubs" / "c"


@pytest.fixture(scope="session")
def build(need, tmp_path_factory):
    """build(target, *programs) makes the firmware without a warning, and returns its folder."""
    folder = tmp_path_factory.mktemp("firmware")

    def build(target, *programs):
        for program in ("make", *programs):
            need(shutil.which(program), program)
        command = ["make", "-s", "-C", SOURCES, target, f"BUILD={folder}", "EXTRA_CFLAGS=-Werror"]
        subprocess.run(command, check=True)
        return folder

    return build
