"""HTML to PDF."""

import contextlib
import io

from device.errors import GreyzoneError


class ReportError(GreyzoneError):
    """The report could not be made."""


def render_pdf(html: str) -> bytes:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # WeasyPrint prints advice of its own there
            import weasyprint
    except OSError as error:
        raise ReportError(
            f"The PDF could not be made, because WeasyPrint's system libraries are missing ({str(error).split(':')[0]}).",
            "Debian or Ubuntu: apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-noto-core",
            "Fedora: dnf install pango. macOS: brew install pango. Conda: conda install -c conda-forge pango",
        ) from None
    # Everything is inside the page, so no file and no address is ever fetched.
    document = weasyprint.HTML(string=html, url_fetcher=weasyprint.URLFetcher(allowed_protocols=["data"]))
    content: bytes = document.write_pdf()
    return content
