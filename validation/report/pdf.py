"""HTML to PDF/A-3b. On one installation, the same page gives the same bytes."""

import contextlib
import io
import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from PIL import ImageFile

from device.errors import GreyzoneError
from validation.wording import listed
from validation.work.progress import console


class ReportError(GreyzoneError):
    """The report could not be made."""


def render_pdf(html: str, attached: Mapping[str, bytes], created: datetime, identifier: str) -> bytes:
    """`attached` holds, by file name, the data that the page shows."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # WeasyPrint prints advice of its own there
            import weasyprint
    except OSError as error:
        raise ReportError(
            f"The PDF could not be made, for lack of WeasyPrint's system libraries ({str(error).split(':')[0]}).",
            "Debian or Ubuntu: apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-noto-core",
            "Fedora: dnf install pango. macOS: brew install pango. Conda: conda install -c conda-forge pango",
        ) from None
    # WeasyPrint turns this on for the whole process, after which a cut-off image would be scored as if whole.
    ImageFile.LOAD_TRUNCATED_IMAGES = False
    # Everything is inside the page, so no file and no address is ever fetched.
    document = weasyprint.HTML(string=html, url_fetcher=weasyprint.URLFetcher(allowed_protocols=["data"]))
    attachments = [
        weasyprint.Attachment(
            file_obj=io.BytesIO(data), name=name, created=created, modified=created, relationship="Data"
        )
        for name, data in attached.items()
    ]
    with _fonts_dated(created):
        content: bytes = document.write_pdf(
            pdf_variant="pdf/a-3b", pdf_identifier=identifier, attachments=attachments, finisher=_conform
        )
    return content


def _conform(document: Any, pdf: Any) -> None:
    """PDF/A forbids missing glyphs, and asking the viewer to interpolate a picture, as WeasyPrint does by default."""
    if missing := sorted({point for font in document.fonts.values() for point in font.missing}):
        console.print(
            f"No installed font has {listed(f'U+{point:04X}' for point in missing)}. The PDF shows a box instead, and "
            "is not valid PDF/A. Install a font for that script, such as Noto's, and use `greyzone report`."
        )
    for part in pdf.objects:
        if "Interpolate" in getattr(part, "extra", ()):
            part.extra["Interpolate"] = "false"


@contextlib.contextmanager
def _fonts_dated(created: datetime) -> Iterator[None]:
    """Where fontTools rewrites a font, it stamps it with the time unless this variable gives one."""
    before = os.environ.get("SOURCE_DATE_EPOCH")
    os.environ["SOURCE_DATE_EPOCH"] = str(int(created.timestamp()))
    try:
        yield
    finally:
        del os.environ["SOURCE_DATE_EPOCH"]
        os.environ.update({} if before is None else {"SOURCE_DATE_EPOCH": before})
