"""A record as one HTML page that refers to nothing outside itself."""

import base64
import mimetypes
from collections.abc import Callable
from importlib import import_module, resources
from importlib.util import find_spec

from jinja2 import FileSystemLoader, StrictUndefined
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup
from matplotlib.figure import Figure

from device.errors import IntegrityError
from validation import wording
from validation.analysis.results import Results
from validation.protocol.base import Protocol
from validation.record.record import Record, read_tables
from validation.report import figures, numbers
from validation.report.ci import SYNTHETIC, printable


class Page:
    """Numbers the sections, figures and tables as a template asks for them."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self.sections: list[str] = []
        self._figures = self._tables = 0

    def section(self, title: str) -> Markup:
        self.sections.append(title)
        return Markup('<h2 id="section-{0}">{0}&ensp;{1}</h2>').format(len(self.sections), title)

    def figure(self, figure: Figure, caption: str) -> Markup:
        return self._captioned(_data_url("image/svg+xml", figures.to_svg(figure)), caption)

    def picture(self, name: str, caption: str) -> Markup:
        return self._captioned(self.source(name), caption)

    def source(self, name: str) -> str:
        """One of the record's pictures, for the `src` of an image."""
        if name not in self._record.manifest.files:
            raise IntegrityError(f"{self._record.folder} has no picture {name}.")
        return _data_url(mimetypes.guess_type(name)[0], (self._record.folder / name).read_bytes())

    def caption(self, text: str) -> Markup:
        self._tables += 1
        return Markup("<caption><b>Table {}.</b> {}</caption>").format(self._tables, text)

    def diagram(self, caption: str, caller: Callable[[], str]) -> Markup:
        """A figure that the template itself draws, in a `call` block."""
        content = caller()
        self._figures += 1
        html = Markup("<figure>{}<figcaption><b>Figure {}.</b> {}</figcaption></figure>")
        return html.format(content, self._figures, caption)

    def _captioned(self, source: str, caption: str) -> Markup:
        return self.diagram(caption, lambda: Markup('<img src="{}" alt="{}">').format(source, caption))


def render_html(record: Record, protocol: Protocol, results: Results) -> str:
    environment = SandboxedEnvironment(
        loader=FileSystemLoader(str(resources.files("validation") / "data" / "reports")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    phrases = [wording.counted, wording.listed, wording.percent, numbers.metric_name, numbers.figure, numbers.bounds]
    phrases += [numbers.with_bounds, numbers.p_value, numbers.requirement, numbers.observed, numbers.about]
    environment.filters |= {phrase.__name__: phrase for phrase in phrases}
    environment.filters |= {"n": "{:,}".format, "sentence_case": lambda text: text[:1].upper() + text[1:]}
    environment.filters["shallow_first"] = lambda names: sorted(names, key=lambda name: name.count("/"))
    drawn = f"{figures.__name__}.{protocol.kind}"
    environment.globals |= {
        "record": record,
        "protocol": protocol,
        "results": results,
        "page": Page(record),
        "figures": import_module(drawn) if find_spec(drawn) else None,
        "table": lambda name: read_tables(record.folder).get(name),
        "SYNTHETIC": SYNTHETIC,
    }
    with figures.drawing():
        return printable(environment.get_template(f"{protocol.kind}.html").render())


def _data_url(media_type: str | None, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
