"""The verdict for CI systems: JUnit XML and a Markdown summary."""

import re
from xml.etree import ElementTree

from validation.analysis import numbers
from validation.analysis.results import Results
from validation.protocol.base import Protocol
from validation.record.record import Record
from validation.report.standing import about_thresholds, standing, training_lists, weaknesses
from validation.wording import printable

SYNTHETIC = "Synthetic data: this is no evidence about any patient or device."
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~#$@!]|(?<=www)\.|:(?=\S)")


def junit(protocol: Protocol, results: Results, record_hash: str) -> bytes:
    """A test for each criterion, and a failed one for whatever else fails the study."""
    cases = [(line.id, line.passed, numbers.sentence(line, protocol)) for line in results.criteria]
    cases += [(f"evidence-{number}", False, failure) for number, failure in enumerate(results.failures, 1)]
    if results.verdict == "fitted":
        cases = [("fit", True, "Thresholds were fitted, and nothing was tested.")]
    cases = cases or [("evidence", False, "The study has no criterion.")]
    name, failed = printable(results.protocol), sum(not passed for _, passed, _ in cases)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name=name, tests=str(len(cases)), failures=str(failed), errors="0"
    )
    properties = ElementTree.SubElement(suite, "properties")
    for key, value in {"record": record_hash, "verdict": results.verdict, "synthetic": results.synthetic}.items():
        ElementTree.SubElement(properties, "property", name=key, value=str(value).lower())
    for label, passed, message in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=printable(label))
        outcome = ElementTree.SubElement(case, "system-out" if passed else "failure")
        outcome.text = printable(message)
        if not passed:
            outcome.set("message", outcome.text)
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return content + b"\n"


def summary(protocol: Protocol, results: Results, record: Record) -> str:
    lines = [f"## {results.verdict.upper()}: {_text(protocol.id)}", "", f"Study: {_text(protocol.title)}", ""]
    lines += [f"**{SYNTHETIC}**", ""] if results.synthetic else []
    for tested in results.devices:
        bundle = f", {tested.hashed} `{tested.digest}`" if tested.digest else ""
        lines += [f"Tested: {_text(tested.name)} {_text(tested.version)}{bundle}", ""]
        lines += [_text(training_lists(tested)), ""] if training_lists(tested) else []
    for label, sentence in standing(record.manifest).items():
        lines += [f"{label}: {_text(sentence)}", ""]
    if results.criteria:
        lines += ["| Criterion | Measure | Estimate | Required | Found | Result |", "| --- " * 6 + "|"]
    for line in results.criteria:
        result = "met" if line.passed else f"NOT MET: {line.reason}" if line.reason else "NOT MET"
        estimate = numbers.with_bounds(line.estimate, numbers.form(line))
        measure = numbers.measure(line, protocol)
        cells = [line.id, measure, estimate, numbers.requirement(line), numbers.observed(line), result]
        lines.append(f"| {' | '.join(map(_text, cells))} |")
    if traces := getattr(results, "requirements", None):
        lines += ["", "| Requirement | Evidence | Result |", "| --- " * 3 + "|"]
        for trace in traces:
            evidence = ", ".join(f"{member}/{line.id}" for member, line in trace.evidence) or "none"
            lines.append(f"| {_text(trace.id)} | {_text(evidence)} | {'met' if trace.passed else 'NOT MET'} |")
    notes = {
        "Also fails because": results.failures,
        "Weakens the verdict": weaknesses(results, record.manifest),
        "Thresholds": about_thresholds(record, results),
        "Deviations": protocol.deviations,
    }
    for title, sentences in notes.items():
        if sentences:
            lines += ["", f"### {title}", "", *(f"- {_text(sentence)}" for sentence in sentences)]
    return "\n".join([*lines, "", f"Record `{record.hash}`", ""])


def _text(text: str) -> str:
    """Users' text on one line, with nothing in it that Markdown would act on."""
    return _MARKDOWN.sub(r"\\\g<0>", printable(" ".join(text.split())))
