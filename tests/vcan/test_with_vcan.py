import os
import shutil
import subprocess
import sys
from compression import gzip, lzma, zstd

import pytest

from hilbench.errors import RunError
from hilbench.vcan import kernel

MODULES = {"vcan": "can-dev", "can-dev": "", "can-raw": "can", "can": "", "e1000": "ptp"}
BUILT_IN = ("virtio_pci", "virtio_console", "9p", "9pnet_virtio", "overlay")


def module(name):
    return f"\x7fELF {name}\0depends={MODULES[name]}\0".encode()


@pytest.fixture
def package(need, tmp_path):
    need(shutil.which("dpkg-deb"), "dpkg-deb")

    def package(name, files):
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\n".encode()
        for path, content in (files | {"DEBIAN/control": control}).items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_bytes(content)
        subprocess.run(["dpkg-deb", "--build", tmp_path / name], check=True, capture_output=True)
        return tmp_path / f"{name}.deb"

    return package


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("", bytes), (".xz", lzma.compress), (".zst", zstd.compress), (".gz", gzip.compress)],
)
def test_a_kernel_in_several_packages_with_compressed_modules_unpacks(
    package, tmp_path, suffix, compress
):
    files = {f"lib/modules/6/kernel/{n}.ko{suffix}": compress(module(n)) for n in MODULES}
    files["lib/modules/6/modules.builtin"] = "".join(f"kernel/{n}.ko\n" for n in BUILT_IN).encode()
    parts = [package("image", {"boot/vmlinuz-6-generic": b"linux"}), package("modules", files)]
    folder = kernel.unpacked(tmp_path, parts)
    order = (folder / "modules").read_text().split()
    assert sorted(order) == ["can", "can_dev", "can_raw", "vcan"]
    assert order.index("can_dev") < order.index("vcan")
    assert order.index("can") < order.index("can_raw")
    assert (folder / "vcan.ko").read_bytes() == module("vcan")
    assert (folder / "vmlinuz").read_bytes() == b"linux"


def test_a_kernel_without_vcan_is_refused_and_not_kept(package, tmp_path):
    with pytest.raises(RunError, match=r"image\.deb: no .*vcan"):
        kernel.unpacked(tmp_path, [package("image", {"boot/vmlinuz-6": b"linux"})])
    assert not list(tmp_path.glob("kernel-*"))


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        ([], {}, "usage"),
        (["true"], {"WITH_VCAN_CPUS": "0"}, "WITH_VCAN_CPUS=0: must be a positive"),
        (["true"], {"WITH_VCAN_STEADY": "yes"}, "must be 0 or 1"),
    ],
)
def test_its_own_failures_have_status_125(arguments, settings, words):
    command = [sys.executable, "-m", "hilbench.vcan", *arguments]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert (done.returncode, words in done.stderr) == (125, True)
