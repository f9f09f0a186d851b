"""CURVE keys, in ZeroMQ's certificate files."""

import os
from pathlib import Path

import zmq
import zmq.auth
from zmq.utils import z85

from hilbench.errors import InputError

_KEY_CHARACTERS, _MAX_FILE_BYTES = 40, 1 << 16


def create_keys(stem: Path) -> tuple[Path, Path]:
    """Write STEM.key, to hand out, and STEM.key_secret, which only its owner can read."""
    public, secret = Path(f"{stem}.key"), Path(f"{stem}.key_secret")
    for path in (public, secret):
        if os.path.lexists(path):
            raise InputError(f"{path}: exists already; choose another name, or delete it")
    try:
        secret.touch(0o600, exist_ok=False)
        zmq.auth.create_certificates(stem.parent, stem.name)
    except OSError as error:
        raise InputError(f"{secret}: {error.strerror}") from None
    return public, secret


def public_key(path: Path) -> bytes:
    return _load(path)[0]


def key_pair(path: Path) -> tuple[bytes, bytes]:
    public, secret = _load(path)
    if secret is None:
        raise InputError(f"{path}: holds no secret key; name the .key_secret file")
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise InputError(f"{path}: other users can read this secret key; run chmod 600 on it")
    if zmq.curve_public(secret) != public:
        raise InputError(f"{path}: its two keys are no pair; make new ones")
    return public, secret


def _load(path: Path) -> tuple[bytes, bytes | None]:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ValueError
        public, secret = zmq.auth.load_certificate(path)
        for key in (public, secret or public):
            if len(key) != _KEY_CHARACTERS or not set(key) <= set(z85.Z85CHARS):
                raise ValueError
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or 'not a file'}") from None
    except ValueError, IndexError:
        raise InputError(f"{path}: not a key file; `hilbench ctl keygen NAME` makes one") from None
    return public, secret
