"""Progress and messages, on standard error."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from rich import progress
from rich.console import Console
from rich.text import Text

from validation.wording import printable

T = TypeVar("T")


class _PlainConsole(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(printable(text), **options)


console = _PlainConsole(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def doing(description: str) -> Iterator[None]:
    """Shows on a terminal what is being done and for how long, where the steps cannot be counted."""
    columns = progress.SpinnerColumn(), progress.TextColumn(description, markup=False), progress.TimeElapsedColumn()
    with _display(*columns) as shown:
        shown.add_task("")
        yield


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """The items, under a progress bar that shows on a terminal and leaves nothing behind."""
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with _display(*columns) as bar:
        yield from bar.track(items, total=total, description=description)


def _display(*columns: progress.ProgressColumn) -> progress.Progress:
    return progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )
