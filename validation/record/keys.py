"""Ed25519 keys: a private one in PKCS #8, and public ones as OpenSSH lines whose comment is the holder's name."""

import base64
import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from device.errors import InputError
from device.files import as_text, is_clutter, read_small, staged

MAX_BYTES = 1_000_000


def public_text(key: Ed25519PublicKey) -> str:
    return key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


def public_key(text: str) -> Ed25519PublicKey:
    """Raises ValueError for anything else."""
    if text.startswith("ssh-ed25519") and isinstance(
        key := serialization.load_ssh_public_key(text.encode()), Ed25519PublicKey
    ):
        return key
    raise ValueError("not an Ed25519 key")


def fingerprint(text: str) -> str:
    """As `ssh-keygen -l` prints it."""
    digest = hashlib.sha256(base64.b64decode(text.split()[1])).digest()
    return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"


def public_file(private: Path) -> Path:
    return Path(f"{private}.pub")


def write_key(path: Path, name: str, passphrase: str | None) -> str:
    """A new pair of files, or the rest of a pair that was cut short. Returns the key's fingerprint."""
    begun = _unpaired(path, passphrase)
    if not begun and (taken := [file for file in (path, public_file(path)) if file.exists()]):
        raise InputError(f"{taken[0]} exists. Name another file; a key is never overwritten.")
    if not name.split():
        raise InputError("--name must say whose key it is.")
    key = begun or Ed25519PrivateKey.generate()
    public = public_text(key.public_key())
    secrecy = (
        serialization.BestAvailableEncryption(os.fsencode(passphrase)) if passphrase else serialization.NoEncryption()
    )
    private = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, secrecy)
    with staged(public_file(path)) as second:
        second.write_text(f"{public} {' '.join(name.split())}\n", encoding="utf-8")
        if not begun:
            with staged(path) as first:
                first.touch(mode=0o600)
                first.write_bytes(private)
    return fingerprint(public)


def _unpaired(path: Path, passphrase: str | None) -> Ed25519PrivateKey | None:
    """The key at this path, if it has no public file and has the very protection that is asked for."""
    if public_file(path).exists() or not path.is_file() or path.stat().st_size > MAX_BYTES:
        return None
    key = _private(path.read_bytes(), os.fsencode(passphrase) if passphrase else None)
    return key if isinstance(key, Ed25519PrivateKey) else None


def _private(content: bytes, password: bytes | None) -> object:
    try:
        return serialization.load_pem_private_key(content, password)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None


def read_key(path: Path, passphrase: Callable[[], str]) -> Ed25519PrivateKey:
    if not path.is_file():
        raise InputError(f"{path}: no such file. `greyzone keygen` makes a key.")
    content = read_small(path, MAX_BYTES)
    password = os.fsencode(passphrase()) if b"BEGIN ENCRYPTED PRIVATE KEY" in content else None
    if isinstance(key := _private(content, password), Ed25519PrivateKey):
        return key
    if key is None and password is not None:
        raise InputError(f"{path}: the passphrase is wrong.")
    raise InputError(f"{path} is not a private Ed25519 key in PEM form. `greyzone keygen` makes one.")


def read_trusted(paths: Iterable[Path]) -> dict[str, str]:
    """Each key's holder, from files of public keys or folders of `.pub` files."""
    holders: dict[str, str] = {}
    problems = []
    for file in (file for path in paths for file in (_keys_in(path) if path.is_dir() else [path])):
        if not file.is_file():
            raise InputError(f"{file}: no such file of public keys.")
        try:
            lines = as_text(read_small(file, MAX_BYTES)).splitlines()
        except UnicodeDecodeError as error:
            raise InputError(f"{file}: not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
        for number, words in enumerate(map(str.split, lines), 1):
            if not words or words[0].startswith("#"):
                continue
            try:
                key, name = public_text(public_key(" ".join(words[:2]))), " ".join(words[2:])
            except (ValueError, UnsupportedAlgorithm):
                key = name = ""
            if not name:
                problems.append(f"{file}, line {number}: expected `ssh-ed25519 KEY Holder's name`, as in a .pub file.")
            elif holders.setdefault(key, name) != name:
                problems.append(f'{file}, line {number}: this key is already listed for "{holders[key]}".')
    if problems:
        raise InputError(*problems[:10])
    return holders


def _keys_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*.pub")) if not is_clutter(Path(path.name))]
