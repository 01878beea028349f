"""Writes which keys the results of the current format must hold: `python -m tests.formats.paths RECORD...`.

Run it before the format is first released, on records of every kind and endpoint. The file is never changed afterwards.
"""

import sys
from collections import defaultdict
from pathlib import Path

from pydantic import BaseModel

from validation.findings import Finding
from validation.record.comparing import WORDING
from validation.record.formats import FOLDER, FORMAT
from validation.stats.estimate import Estimate
from validation.workflow.verify import sound_record

BY_METRIC = ("metrics", "context", "differences")
"""A later release may add to these, so only the keys of today are required."""


def gather(value, place, keys):
    if isinstance(value, Estimate | Finding):
        return  # each is compared by a rule of its own
    if isinstance(value, BaseModel) and not value.model_extra:
        children = dict(value) | {name: getattr(value, name) for name in type(value).model_computed_fields}
    elif isinstance(value, BaseModel | dict):
        children = dict(value)
        if place.rpartition(".")[2] not in BY_METRIC:
            keys[place].add("*")
            for child in children.values():
                gather(child, f"{place}.*", keys)
            return
    else:
        for child in value if isinstance(value, list | tuple) else ():
            gather(child, f"{place}.*", keys)
        return
    for key, child in children.items():
        if key not in WORDING and " " not in key:
            keys[place].add(key)
            gather(child, f"{place}.{key}", keys)


def main(records):
    file, keys = FOLDER / f"{FORMAT}.paths", defaultdict(set)
    for path, *known in map(str.split, file.read_text(encoding="utf-8").splitlines()):
        keys[path] |= set(known)
    for record in records:
        results = sound_record(Path(record))[1].results
        gather(results, results.kind, keys)
        keys[results.kind].add("verdict")
    lines = (" ".join([path, *(["*"] if "*" in found else sorted(found))]) for path, found in sorted(keys.items()))
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
