"""Numbers the sections, figures and tables as a template asks for them."""

import re
from collections.abc import Callable

from markupsafe import Markup

MOST_ROWS = 24
"""Of a table that stays in the text."""
_LONG_TABLE = re.compile(
    r'<table class="[^"]*\blong\b[^>]*>\s*<caption><b>Table (\d+)\.</b> (.*?)</caption>.*?</table>', re.S
)


class Numbering:
    def __init__(self) -> None:
        self.sections: list[str] = []
        self.long_tables: list[Markup] = []
        self._figures = self._tables = 0

    def section(self, title: str) -> Markup:
        self.sections.append(title)
        return Markup('<h2 id="section-{0}">{0}&ensp;{1}</h2>').format(len(self.sections), title)

    def caption(self, text: str) -> Markup:
        self._tables += 1
        return Markup("<caption><b>Table {}.</b> {}</caption>").format(self._tables, text)

    def without_long_tables(self, html: Markup) -> Markup:
        """They go to `long_tables`, for the appendix, and each leaves a line in its place."""

        def set_aside(table: re.Match[str]) -> str:
            if table[0].count("<tr") <= MOST_ROWS:
                return table[0]
            self.long_tables.append(Markup(f'<div id="table-{table[1]}">{table[0]}</div>'))
            title = table[2].partition(". ")[0].removesuffix(".")
            link = f'<a href="#table-{table[1]}"><b>Table {table[1]}</b> is in the appendix</a>'
            return f'<p class="moved">{link}: {title}.</p>'

        return Markup(_LONG_TABLE.sub(set_aside, html))

    def diagram(self, caption: str, caller: Callable[[], str]) -> Markup:
        """A figure that the template itself draws, in a `call` block."""
        content = caller()
        self._figures += 1
        html = Markup("<figure>{}<figcaption><b>Figure {}.</b> {}</figcaption></figure>")
        return html.format(content, self._figures, caption)
