"""A ready-made protocol with what it takes to run it."""

import json
import shutil
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from device.errors import InputError
from device.files import staged
from validation.studies import study_of
from validation.wording import listed


def schema_of(kind: str) -> dict[str, Any]:
    """The JSON Schema from which editors complete a protocol."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **study_of(kind).protocol.model_json_schema()}


def write_starter(kind: str, out: Path) -> Path:
    study = study_of(kind)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "protocol.yaml").write_bytes(
            (resources.files("validation") / f"data/protocols/{kind}.yaml").read_bytes()
        )
        (folder / "protocol.schema.json").write_text(json.dumps(schema_of(kind), indent=1) + "\n", encoding="utf-8")
        study.samples(folder)
        # The folder may be the one that the user stands in, so it is filled and not replaced.
        names = sorted((path.name for path in folder.iterdir()), key=lambda name: name == "protocol.yaml")
        if taken := [name for name in names if (out / name).exists()]:
            raise InputError(f"{out} already has {listed(taken)}. Name another folder; nothing is overwritten.")
        for name in names:
            with staged(out / name) as partial:
                shutil.move(folder / name, partial)
    return out / "protocol.yaml"
