"""Which code this is. A version number does not say, since the code changes between releases."""

import hashlib
import json
from functools import cache
from pathlib import Path

import device
from device.files import sha256
from validation.record.branding import BUILT_IN


@cache
def installed_hash() -> str:
    """One SHA-256 over the installed source files, wording and templates."""
    validation = Path(__file__).parent.parent
    roots = [(Path(device.__path__[0]), "*.py"), (validation, "*.py"), (validation, "*.toml"), (BUILT_IN, "*.*")]
    files = {
        f"{root.name}/{path.relative_to(root).as_posix()}": path for root, ends in roots for path in root.rglob(ends)
    }
    return hashlib.sha256(json.dumps({name: sha256(files[name]) for name in sorted(files)}).encode()).hexdigest()
