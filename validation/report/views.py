"""The files that show a record."""

from pathlib import Path

from device.errors import InputError
from device.files import staged
from validation.analysis.results import Results
from validation.protocol.base import Protocol
from validation.record.record import PROTOCOL, RESULTS, Record, open_record
from validation.report.ci import junit, summary
from validation.report.pdf import ReportError, render_pdf
from validation.studies import read_protocol, study_of


def write_views(record: Record, *, report: bool) -> ReportError | None:
    """Returns why there is no PDF, if it could not be made: the record is worth keeping without one."""
    protocol, results = contents(record)
    (record.folder / "junit.xml").write_bytes(junit(results, record.hash))
    (record.folder / "summary.md").write_bytes(summary(protocol, results, record.hash).encode())
    if report:
        from validation.report.html import render_html

        html = render_html(record, protocol, results)
        (record.folder / "report.html").write_bytes(html.encode())
        try:
            (record.folder / "report.pdf").write_bytes(render_pdf(html))
        except ReportError as error:
            return error
    return None


def write_report(folder: Path, out: Path) -> None:
    """Render a record's report again, as PDF or HTML."""
    from validation.report.html import render_html

    record = open_record(folder)
    if out.suffix.lower() not in (".pdf", ".html"):
        raise InputError(f"{out}: the name must end in .pdf or .html.")
    if out.exists() or folder.resolve() in out.resolve().parents:
        raise InputError(f"{out} is in use or inside the record. Name a new file elsewhere; nothing is overwritten.")
    html = render_html(record, *contents(record))
    with staged(out) as partial:
        partial.write_bytes(render_pdf(html) if out.suffix.lower() == ".pdf" else html.encode())


def contents(record: Record) -> tuple[Protocol, Results]:
    protocol = read_protocol(record.folder / PROTOCOL)
    return protocol, study_of(protocol.kind).results.model_validate_json((record.folder / RESULTS).read_bytes())
