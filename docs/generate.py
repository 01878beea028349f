"""Write the protocol reference and the JSON Schemas from the protocol models, and the page of findings."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from validation.findings.catalogue import catalogue
from validation.studies import KINDS
from validation.studies.starters import schema_of

Schema = dict[str, Any]
INTRODUCTION = """\
# Protocol reference

`make reference` writes this page and [the JSON Schemas](schemas/) from the models. `greyzone init` puts the schema
beside the protocol, where editors with a YAML language server find it.

Every scalar is read as text and then converted, so `010`, `1E5` and `NO` need no quotes. Paths start at the
protocol file. A protocol may have 1 MB, 20 levels of nesting and 100,000 values.
"""
FINDINGS = """\
# Findings

Use this page when a run or a report names a code, such as `class-missing`. A finding is anything that stops, fails or
weakens a study, apart from a criterion that is not met. `results.json` lists them under `findings`, each with its
`code`, its `grade` and the `figures` that its sentence quotes. The codes stay the same from release to release, and the
sentences may not. `make reference` writes this page.

A protocol can accept a failing finding in advance. The study can then pass, and page one prints the finding with the
reason. A suite cannot accept the findings of its members.

```yaml
accept:
  class-missing: This study adds positive cases to an earlier one that had too few.
```
"""
GRADES = {
    "stop": "The study stops\n\nThe inputs contradict each other, are ambiguous or leak. The exit status is 2.",
    "fail": "The study fails\n\nThe evidence does not support a pass. The exit status is 1.",
    "caveat": "Caveats\n\nThey do not change the verdict. Page one lists them.",
    "limitation": "Limitations\n\nThey do not change the verdict. The report lists them at its end.",
}
_TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false"}


def generated() -> dict[str, str]:
    """The content of each file, by its path from this folder."""
    schemas = {kind: schema_of(kind) for kind in KINDS}
    sections = {name: part for schema in schemas.values() for name, part in schema["$defs"].items()}
    lines = [INTRODUCTION, "## Kinds\n"]
    lines += [line for kind, schema in schemas.items() for line in _section(f"kind: {kind}", schema)]
    lines += ["## Sections\n", *(line for name in sorted(sections) for line in _section(_title(name), sections[name]))]
    files = {f"schemas/{kind}.json": json.dumps(schema, indent=1) + "\n" for kind, schema in schemas.items()}
    return files | {"reference.md": "\n".join(lines), "findings.md": "\n".join(_findings())}


def _findings() -> Iterator[str]:
    yield FINDINGS
    for grade, heading in GRADES.items():
        yield f"## {heading}\n\n| Code | What it means | What to do |\n| --- | --- | --- |"
        for code, wording in sorted(catalogue().items()):
            if wording.grade == grade:
                advice = wording.advice + ("" if wording.acceptable else " It cannot be accepted.")
                yield f"| `{code}` | {_one_line(wording.meaning)} | {_one_line(advice)} |"
        yield ""


def _section(title: str, schema: Schema) -> Iterator[str]:
    yield f"### {title}\n"
    if "description" in schema:
        yield f"{_one_line(schema['description'])}\n"
    yield "| Key | Value | Default | Meaning |\n| --- | --- | --- | --- |"
    for key, field in schema["properties"].items():
        default = "required" if key in schema.get("required", []) else _default(field)
        yield f"| `{key}` | {_type(field)} | {default} | {_one_line(field.get('description', ''))} |"
    yield ""


def _default(field: Schema) -> str:
    value = field.get("default")
    return "" if value in (None, []) or isinstance(value, dict) else f"`{json.dumps(value).replace(chr(34), '')}`"


def _type(field: Schema) -> str:
    if "$ref" in field:
        title = _title(field["$ref"].rpartition("/")[2])
        return f"[{title}](#{title.lower()})"
    if members := field.get("anyOf", field.get("oneOf")):
        # An exact decimal is published as a number or a pattern of digits.
        decimal = any(member.get("type") == "number" for member in members)
        kept = [m for m in members if m.get("type") != "null" and not (decimal and m.get("type") == "string")]
        return " or ".join(dict.fromkeys(map(_type, kept)))
    if "enum" in field or "const" in field:
        return ", ".join(f"`{choice}`" for choice in field.get("enum", [field.get("const")]))
    if field.get("type") == "array":
        return f"list of {_type(field.get('items') or field['prefixItems'][0])}"
    if field.get("type") == "object":
        return f"by name: {_type(field['additionalProperties'])}"
    return "path" if field.get("format") == "path" else _TYPES.get(field["type"], field["type"])


def _title(name: str) -> str:
    return re.sub(r".*__", "", name)


def _one_line(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


if __name__ == "__main__":
    for name, content in generated().items():
        path = Path(__file__).parent / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content, encoding="utf-8")
