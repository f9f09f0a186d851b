"""The guest's kernel: a distribution's package, unpacked into the cache and never installed."""

import hashlib
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from compression import gzip, lzma, zstd
from graphlib import TopologicalSorter
from pathlib import Path

from hilbench.errors import RunError

# The guest cannot do without these, as modules or built in.
NEEDED = ("virtio_pci", "virtio_console", "9p", "9pnet_virtio", "overlay", "can_raw", "vcan")
# What they depend on, in one version of Linux or another, and what tests of CAN software use.
_WELCOME = (
    *("virtio", "virtio_ring", "virtio_pci_modern_dev", "virtio_pci_legacy_dev"),
    *("netfs", "fscache", "9pnet", "can", "can_dev"),
    *("can_bcm", "can_gw", "can_isotp", "can_j1939", "slcan", "sch_tbf"),
)
_META_PACKAGES = ("linux-image-amd64", "linux-image-generic")  # Debian's, Ubuntu's
_PART = re.compile(r"Depends: (linux-(?:image|binary|modules|modules-extra)-\d\S*)")
_MODULE = re.compile(r"([\w-]+)\.ko(|\.xz|\.zst|\.gz)")


def unpacked(cache: Path, packages: list[Path]) -> Path:
    """A folder with `vmlinuz`, the modules, and their load order in `modules`.

    With no `packages`, apt downloads this distribution's, once.
    """
    stamps = [(str(path.resolve()), path.stat().st_mtime_ns) for path in packages]
    digest = hashlib.sha256(repr((NEEDED, _WELCOME, stamps)).encode()).hexdigest()
    folder = cache / f"kernel-{digest[:12]}"
    if not folder.is_dir():
        with tempfile.TemporaryDirectory(dir=cache) as staging:
            made = Path(staging, "kernel")
            made.mkdir()
            _unpack(packages or _download(Path(staging)), made)
            try:
                made.rename(folder)
            except OSError:
                if not folder.is_dir():  # otherwise a parallel run won
                    raise
    return folder


def program(name: str, package: str) -> str:
    if path := shutil.which(name):
        return path
    raise RunError(f"{name} is missing: apt-get install {package}")


def _parts_of(package: str) -> Iterator[str]:
    shown = subprocess.run(["apt-cache", "depends", package], capture_output=True, text=True)
    for part in _PART.findall(shown.stdout):
        yield part
        if "modules" not in part:
            yield from _parts_of(part)


def _download(folder: Path) -> list[Path]:
    if not shutil.which("apt-cache"):
        raise RunError("the guest's kernel comes from apt; without it, run `sudo modprobe vcan`")
    parts = next(filter(None, (sorted(set(_parts_of(meta))) for meta in _META_PACKAGES)), None)
    if not parts:
        raise RunError(f"apt knows neither {' nor '.join(_META_PACKAGES)}: run `apt-get update`")
    print(f"with-vcan: unpacking {', '.join(parts)} into {folder.parent}", file=sys.stderr)
    command = ["apt-get", "download", *parts]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RunError(f"cannot download the kernel; try `apt-get update`: {done.stderr[-400:]}")
    return sorted(folder.glob("*.deb"))


def _files(package: Path) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file in a package that the guest can use."""
    command = [program("dpkg-deb", "dpkg"), "--fsys-tarfile", "--", str(package)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as reader:
        try:
            with tarfile.open(fileobj=reader.stdout, mode="r|") as archive:
                for member in archive:
                    name = Path(member.name).name
                    wanted = name.startswith("vmlinuz") or name == "modules.builtin"
                    if member.isfile() and (wanted or _module_name(name) in NEEDED + _WELCOME):
                        yield name, archive.extractfile(member).read()  # type: ignore[union-attr]
        except tarfile.TarError:
            raise RunError(f"{package} is not a whole .deb package") from None


def _module_name(file_name: str) -> str | None:
    match = _MODULE.fullmatch(file_name)
    return match[1].replace("-", "_") if match else None


def _decompress(name: str, content: bytes) -> bytes:
    if name.endswith(".zst"):
        return zstd.decompress(content)
    if name.endswith(".xz"):
        return lzma.decompress(content)
    return gzip.decompress(content) if name.endswith(".gz") else content


def _unpack(packages: list[Path], folder: Path) -> None:
    depends: dict[str, list[str]] = {}
    built_in: set[str | None] = set()
    for package in packages:
        for name, content in _files(package):
            if module := _module_name(name):
                content = _decompress(name, content)
                (folder / f"{module}.ko").write_bytes(content)
                listed = re.search(rb"(?<!\w)depends=([\w,-]*)\0", content)
                depends[module] = re.findall(r"[\w-]+", listed[1].decode()) if listed else []
            elif name == "modules.builtin":
                built_in = {_module_name(Path(line).name) for line in content.decode().split()}
            else:
                (folder / "vmlinuz").write_bytes(content)
    graph = {name: [need.replace("-", "_") for need in needs] for name, needs in depends.items()}
    order = list(TopologicalSorter(graph).static_order())
    missing = sorted({*NEEDED, *order} - depends.keys() - built_in)
    missing += [] if (folder / "vmlinuz").exists() else ["vmlinuz"]
    if missing:
        raise RunError(
            f"{', '.join(package.name for package in packages)}: no {', '.join(missing)}; "
            "name every package of a kernel that has them in WITH_VCAN_KERNEL"
        )
    (folder / "modules").write_text(" ".join(name for name in order if name in depends))
