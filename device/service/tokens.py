"""Who may call the service."""

import hashlib
import os
import re
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from device.errors import InputError
from device.files import staged

VARIABLE = "GREYZONE_TOKEN"
_TOKEN = re.compile(r"[!-~]{16,}")
_RULE = "at least 16 ASCII characters without spaces"
Right = Literal["submit", "read", "delete"]
_LIMITS = ("submit", "read")


@dataclass(frozen=True)
class Caller:
    name: str
    limit: str | None = None
    """The one thing that it may do, if it may not do all."""

    def may(self, right: Right) -> bool:
        return self.limit in (None, right)


class Tokens:
    """The token in the environment or, without one, those in a file that is made on first use."""

    def __init__(self, file: Path) -> None:
        if (token := os.environ.get(VARIABLE)) is not None:
            if not _TOKEN.fullmatch(token):
                raise InputError(f"{VARIABLE} must be {_RULE}. Unset it to have a token made.")
            self.source, clients = VARIABLE, {token: Caller("default")}
        else:
            self.source, clients = str(file), _read(file)
        self._clients = {_digest(token): client for token, client in clients.items()}

    def caller(self, token: str) -> Caller | None:
        # Digests are compared, so the time that this takes says nothing about a token.
        return self._clients.get(_digest(token))


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _read(file: Path) -> dict[str, Caller]:
    if not file.exists():
        with staged(file) as partial:
            partial.touch(mode=0o600)
            partial.write_text(f"default {secrets.token_urlsafe(32)}\n")
    clients: dict[str, Caller] = {}
    problems = []
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    for number, line in enumerate(lines, start=1):
        match line.split():
            case []:
                pass
            case [first, *_] if first.startswith("#"):
                pass
            case [_, token, *_] if token in clients:
                problems.append(f"{file}, line {number}: this token is given twice. Each client needs its own.")
            case [client, token] if _TOKEN.fullmatch(token):
                clients[token] = Caller(client)
            case [client, token, limit] if _TOKEN.fullmatch(token) and limit in _LIMITS:
                clients[token] = Caller(client, limit)
            case _:
                problems.append(
                    f"{file}, line {number}: write a client's name, a space, and a token of {_RULE}. "
                    "To limit it, add a space and submit or read."
                )
    if problems or not clients:
        raise InputError(*problems or [f"{file} holds no token. Delete the file to have one made."])
    return clients
