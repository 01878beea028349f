"""A ready-made protocol with what it takes to run it."""

import json
from collections.abc import Callable
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

from device.errors import InputError
from device.files import new_beside
from validation.endpoints import DEFAULT, ENDPOINTS, write_samples
from validation.endpoints.binary.samples import write_lab_export
from validation.studies import KINDS, study_of
from validation.wording import did_you_mean, listed


def _write_submission(folder: Path) -> None:
    from validation.studies.suite.samples import write_submission

    write_submission(folder)


_FURTHER: dict[str, tuple[str, Callable[[Path], None]]] = {
    **{name: ("clinical", partial(write_samples, name)) for name in ENDPOINTS if name != DEFAULT},
    "verification": ("clinical", write_lab_export),
    "submission": ("suite", _write_submission),
}
"""Further samples, each with its kind and with what writes its inputs."""
STARTERS = [*KINDS, *_FURTHER]


def schema_of(kind: str) -> dict[str, Any]:
    """The JSON Schema from which editors complete a protocol."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **study_of(kind).protocol.model_json_schema()}


def ready_made(name: str) -> bytes:
    return (resources.files("validation") / f"data/protocols/{name}.yaml").read_bytes()


def write_starter(name: str, out: Path) -> Path:
    """`name` is a kind of study, or one of the further samples."""
    if name not in STARTERS:
        raise InputError(
            f'"{name}" is not a kind of protocol.{did_you_mean(name, STARTERS)} Choose from {listed(STARTERS, 30)}.'
        )
    kind, samples = _FURTHER.get(name) or (name, study_of(name).samples)
    # The folder may be the one that the user stands in, so it is filled and not replaced.
    with new_beside(out / "protocol.yaml") as folder:
        (folder / "protocol.yaml").write_bytes(ready_made(name))
        (folder / "protocol.schema.json").write_text(json.dumps(schema_of(kind), indent=1) + "\n", encoding="utf-8")
        samples(folder)
    return out / "protocol.yaml"
