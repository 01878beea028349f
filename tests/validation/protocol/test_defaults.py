"""A record and a lock keep a protocol with its defaults written out, so every default must read back as itself."""

import json
from pathlib import Path

import pytest

from device.errors import InputError
from validation.studies import protocol_of, read_outline, resolve

SAMPLES = sorted((Path(__file__).parents[3] / "protocols").rglob("*.yaml"))


def without_each_key(section):
    for key, value in section.items() if isinstance(section, dict) else ():
        yield {name: each for name, each in section.items() if name != key}
        yield from (section | {key: less} for less in without_each_key(value))
    for place, item in enumerate(section) if isinstance(section, list) else ():
        yield from ([*section[:place], less, *section[place + 1 :]] for less in without_each_key(item))


@pytest.mark.parametrize(
    "sample", [path for path in SAMPLES if "\nkind: " in path.read_text()], ids=lambda path: path.name
)
def test_every_default_reads_back(sample):
    whole, read = read_outline(sample), 0
    for document in [whole, *without_each_key(whole)]:
        try:
            written = protocol_of(document | {"kind": whole["kind"]}, Path())
        except InputError:
            continue
        document = document | {"kind": whole["kind"]}
        assert (
            protocol_of(document, Path(), json.loads(json.dumps(resolve(document)))).model_dump()
            == written.model_dump()
        )
        read += 1
    assert read > 1
