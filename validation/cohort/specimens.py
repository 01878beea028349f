"""Score tables and slide tables as one row per slide."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from device.errors import InputError, gather
from validation.cohort.cells import read_categories, read_ids, read_numbers
from validation.cohort.inputs import Inputs
from validation.cohort.repeats import find_repeats
from validation.cohort.rules import broken_rules
from validation.cohort.several_readers import READER_COLUMNS, column_of_readers
from validation.cohort.sheet import Sheet, read_sheet, read_sheets
from validation.cohort.split import rank
from validation.cohort.text_columns import by_case, sorting
from validation.findings.catalogue import phrase
from validation.protocol.tables import AnswerTable, ScoreTable, SlideTable, Table
from validation.protocol.text import place_of
from validation.wording import counted, listed


@dataclass(frozen=True)
class Specimens:
    frame: pd.DataFrame
    """`case_id, slide`, then each `answer_column` or `path, mpp`, then `column:NAME`. Sorted by case and slide."""
    left_out: list[str]
    """For each input row that is not in the frame, the key of the reason."""
    answers: Mapping[str, list[str]] = field(default_factory=dict)
    """By biomarker, the answers that the table gives."""
    readers: str | None = None
    """A column which shows that the rows are the reads of several people."""

    @cached_property
    def _ids(self) -> list[str]:
        return self.frame["case_id"].tolist()

    @cached_property
    def _row_of_case(self) -> dict[str, int]:
        """Its last row, which for most tables is its only one."""
        return dict(zip(self._ids, range(len(self._ids)), strict=True))

    @property
    def cases(self) -> Set[str]:
        return self._row_of_case.keys()

    @property
    def _one_each(self) -> bool:
        return len(self.cases) == len(self.frame)

    def _rows(self, ids: "pd.Series[str]") -> NDArray[np.intp]:
        return np.fromiter(map(self._row_of_case.get, ids.tolist(), repeat(-1)), np.intp, len(ids))

    def positions(self, cases: pd.DataFrame) -> NDArray[np.intp]:
        """Where each row's `case_id, slide` is in the frame, or -1."""
        if not self._one_each:
            keys = ["case_id", "slide"]
            return pd.MultiIndex.from_frame(self.frame[keys]).get_indexer(pd.MultiIndex.from_frame(cases[keys]))
        rows = self._rows(cases["case_id"])
        return np.where(np.asarray(self.frame["slide"])[rows] == np.asarray(cases["slide"]), rows, -1)

    def slide_of_case(self, cases: pd.DataFrame) -> "pd.Series[str]":
        """For each row of the frame, the slide that its case has in `cases`. Missing for a case that is not there."""
        slides = np.full(len(self.frame) + 1, None, object)
        slides[self._rows(cases["case_id"])] = np.asarray(cases["slide"])
        own = np.arange(len(self.frame)) if self._one_each else self._rows(self.frame["case_id"])
        return pd.Series(slides[own], self.frame.index, object)

    def chosen(self, ids: "pd.Series[str]", seed: int) -> "pd.Series[str]":
        """Each case's slide: the first by the SHA-256 of `{seed}:{case id}:{slide}`, whatever its score or quality.

        It is empty for a case that has no row.
        """
        if self._one_each:
            return pd.Series(np.append(np.asarray(self.frame["slide"]), "")[self._rows(ids)], ids.index)
        several = self.frame["case_id"].duplicated(keep=False)
        slides = zip(self.frame["case_id"].tolist(), self.frame["slide"].tolist(), several.tolist(), strict=True)
        ranked = self.frame.assign(rank=[rank(seed, case, slide) if many else "" for case, slide, many in slides])
        first = ranked.sort_values("rank", kind="stable").drop_duplicates("case_id")
        return ids.map(first.set_index("case_id")["slide"]).fillna("")


Reader = Callable[[Sheet, list[str]], Mapping[str, pd.Series]]
"""Reads one biomarker's columns. It gives a `score` or a `call` for each row, and whatever else its endpoint needs."""


def answer_column(answer: str, biomarker: str) -> str:
    return f"{answer}@{biomarker}"


def read_score(sheet: Sheet, columns: list[str]) -> dict[str, "pd.Series[float]"]:
    if len(columns) != 1:
        raise InputError(f"{place_of(columns[0]) if columns else ''}this biomarker takes one column of scores.")
    return {"score": read_numbers(sheet, columns[0]).where(np.isfinite)}


def read_answers(
    table: AnswerTable, readers: Mapping[str, Reader], inputs: Inputs, columns: Iterable[str] = ()
) -> Specimens:
    columns, named = list(columns), {name: table.columns_of(name) for name in readers}
    parts, left_out, people = [], list[str](), None
    for whole in read_sheets(table, [table.slide, *chain(*named.values()), *columns], inputs, READER_COLUMNS):
        sheet = _by_rules(whole, table, left_out)
        read = gather((name, partial(reader, sheet, named[name])) for name, reader in readers.items())
        answers = {answer_column(answer, name): cells for name in read for answer, cells in read[name].items()}
        part = _keys(sheet, table, [table.slide] if table.slide else [], columns).assign(**answers)
        people = people or column_of_readers(sheet, part, [*chain(*named.values())])
        of_tiles = isinstance(table, ScoreTable) and table.tiles and len(part)
        parts.append(_mean_of_tiles(part, list(answers), left_out) if of_tiles else part)
    advice = "If the rows are slides of one case, name their column with `slide`."
    advice += " If they are the reads of several people, the study is of `kind: readers`."
    written = {answer_column(answer, name): ", ".join(named[name]) for name in read for answer in read[name]}
    specimens = _one_per_slide(pd.concat(parts) if len(parts) > 1 else parts[0], table, left_out, advice, written)
    return replace(specimens, answers={name: list(read[name]) for name in read}, readers=people)


def read_slides(table: SlideTable, inputs: Inputs, columns: Iterable[str] = ()) -> Specimens:
    columns, left_out = list(columns), list[str]()
    sheet = _by_rules(read_sheet(table, [*table.path, table.mpp, *columns], inputs), table, left_out)
    named = sheet[table.path[-1]] != ""
    left_out += ["no_file"] * int((~named).sum())
    sheet = sheet.where(named)
    frame = _keys(sheet, table, table.path, columns)
    frame["path"] = [(table.folder or table.file.parent) / name for name in frame["slide"]]
    frame["mpp"] = read_numbers(sheet, table.mpp) if table.mpp else np.nan
    return _one_per_slide(frame, table, left_out, "List each slide once.", {"mpp": table.mpp or "mpp"})


def missing_slides(paths: Iterable[Path], table: Table) -> Iterator[str]:
    if missing := [path for path in paths if not path.exists()]:
        yield f"{table.file}: {counted(len(missing), 'slide')} cannot be found: {listed(missing, 3)}."
        yield "Paths start beside that table, or at its `folder`."


def expect_files(paths: Collection[Path], table: Table, inputs: Inputs, digest_of: Callable[[Path], str]) -> None:
    if problems := list(missing_slides(paths, table)):
        inputs.missing_slides[f"the slides in {inputs.name(table.file)}"] = " ".join(problems)
        raise InputError(*problems)
    for path in paths:
        inputs.add(path, digest_of)


def _by_rules(sheet: Sheet, table: Table, left_out: list[str]) -> Sheet:
    reasons = broken_rules(sheet, table)
    left_out += reasons[reasons != ""].tolist()
    return sheet.where(reasons == "")


def _keys(sheet: Sheet, table: Table, slide: list[str], columns: list[str]) -> pd.DataFrame:
    parts = [sheet.translate(name, lambda cell: cell or None, "names no slide", "Fill it in.") for name in slide]
    names = ["/".join(cells).replace("\\", "/") for cells in zip(*parts, strict=True)] if parts else ""
    others = {f"column:{column}": read_categories(sheet[column]) for column in columns}
    return pd.DataFrame({"case_id": read_ids(sheet, table), "slide": names, **others})


def _mean_of_tiles(tiles: pd.DataFrame, scores: list[str], left_out: list[str]) -> pd.DataFrame:
    # An exact sum does not depend on the order of the rows, and one missing tile score leaves the slide without any.
    slides = tiles.groupby(["case_id", "slide"])
    means = {name: slides[name].transform(lambda column: math.fsum(column) / len(column)) for name in scores}
    further = tiles.duplicated(["case_id", "slide"])
    left_out += ["further_tile"] * int(further.sum())
    return tiles.assign(**means)[~further]


def _one_per_slide(
    frame: pd.DataFrame, table: Table, left_out: list[str], advice: str, written: dict[str, str]
) -> Specimens:
    if frame.empty:
        raise InputError(f"{table.file}: no row is left: {listed(map(phrase, sorted(set(left_out))))}.")
    keys = ["case_id", "slide"]
    repeats = find_repeats(frame[keys], frame.drop(columns=keys).rename(columns=written), advice)
    left_out += ["repeat"] * int(repeats.sum())
    frame = frame[~repeats].reset_index(drop=True)
    if any(frame["slide"].tolist()):
        frame = frame.take(sorting(frame["slide"]))
    return Specimens(by_case(frame).reset_index(drop=True), left_out)
