"""A ready-made protocol with what it takes to run it."""

import json
from importlib import resources
from pathlib import Path
from typing import Any

from device.files import new_beside
from validation.studies import study_of


def schema_of(kind: str) -> dict[str, Any]:
    """The JSON Schema from which editors complete a protocol."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **study_of(kind).protocol.model_json_schema()}


def write_starter(kind: str, out: Path) -> Path:
    study = study_of(kind)
    # The folder may be the one that the user stands in, so it is filled and not replaced.
    with new_beside(out / "protocol.yaml") as folder:
        (folder / "protocol.yaml").write_bytes(
            (resources.files("validation") / f"data/protocols/{kind}.yaml").read_bytes()
        )
        (folder / "protocol.schema.json").write_text(json.dumps(schema_of(kind), indent=1) + "\n", encoding="utf-8")
        study.samples(folder)
    return out / "protocol.yaml"
