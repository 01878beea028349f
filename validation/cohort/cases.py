"""The clinical table as one checked row per case and biomarker."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import pandas as pd
import pandera.pandas as pa

from device.errors import InputError, gather
from validation.cohort.cells import read_categories, read_ids
from validation.cohort.groups import read_groups
from validation.cohort.inputs import Inputs
from validation.cohort.reference import ReadsReference, Reference
from validation.cohort.repeats import find_repeats
from validation.cohort.rules import broken_rules, spelling
from validation.cohort.sheet import Sheet, read_sheet
from validation.findings.catalogue import phrase
from validation.protocol.cohort import Factor
from validation.protocol.tables import CaseTable
from validation.wording import listed

SETS = ("test", "threshold", "fine_tune", "unused")
EXCLUSIONS = ("rule", "no_reference", "disagreement", "unscored", "unread")
SYNTHETIC = "synthetic"
"""A case table with this column, and `true` in it, marks the whole report as synthetic."""
_ONE_ROW = (
    "A case has one value of each, and belongs to one set. If the table also has empty rows for follow-up, as REDCap's "
    "does, choose the main row with `include`, such as `include: {redcap_event_name: baseline_arm_1}`."
)

CASES = pa.DataFrameSchema(
    {
        "case_id": pa.Column(checks=pa.Check.ne("")),
        "biomarker": pa.Column(),
        "set": pa.Column(),
        "reference": pa.Column(),
        "exclusion": pa.Column(checks=pa.Check.isin([*EXCLUSIONS, ""])),
    },
    checks=[
        pa.Check(lambda cases: (cases["set"] == "excluded") == (cases["exclusion"] != ""), error="exclusions agree"),
        pa.Check(lambda cases: (cases["set"] != "excluded") | (cases["reason"] != ""), error="exclusions say why"),
        pa.Check(lambda cases: (cases["set"] == "excluded") | (cases["reference"] != ""), error="cases are labelled"),
    ],
    unique=["case_id", "biomarker"],
)


@dataclass(frozen=True)
class Cohort:
    cases: pd.DataFrame
    """`case_id, biomarker, set, reference, exclusion, rule, reason, site`, then `reference:NAME`, `group:NAME` and
    `column:NAME`. Sorted, so nothing depends on the order of input rows. `set` is `test` until a split is dealt."""
    values: pd.DataFrame
    """Every raw value of a reference column: `biomarker, column, value, count, meaning`."""
    rows: pd.DataFrame
    """What became of the input's rows: `table, outcome, count`."""
    synthetic: bool
    sheet: Sheet
    """All rows as they were read."""


def load_cohort(
    table: CaseTable,
    biomarkers: Mapping[str, ReadsReference],
    inputs: Inputs,
    factors: Mapping[str, Factor] | None = None,
    columns: tuple[str, ...] = (),
    sets: str | None = None,
    beside: Sequence[str | None] = (),
) -> Cohort:
    """`columns` are kept as they are. `sets` names a column with a split that the user supplies.

    The columns `beside` are only read into `sheet`, which spares a second pass over a file that holds other things too.
    """
    factors = factors or {}
    references = [column for biomarker in biomarkers.values() for column in biomarker.columns]
    wanted = [table.site, *references, *(factor.column for factor in factors.values()), *columns, sets]
    sheet = read_sheet(table, [*wanted, *beside], inputs, optional=[SYNTHETIC])
    others = set(beside) - {table.id, *table.include, *table.exclude, *wanted, None}
    whole = replace(sheet, frame=sheet.frame.drop(columns=list(others)))
    ids = read_ids(whole, table)
    follow_up = _follow_up_rows(whole, ids, table, [*references, *filter(None, [sets])])
    whole, ids = whole.where(~follow_up), ids[~follow_up]
    values = whole.frame.drop(columns=table.id)[ids.duplicated(keep=False)].map(cache(spelling)).reindex(ids.index)
    repeats = find_repeats(ids.to_frame("case_id"), values, _ONE_ROW)
    rules = broken_rules(whole, table)
    if len(torn := ids[repeats & ~pd.concat([ids, rules], axis=1).duplicated()].unique()):
        raise InputError(
            f"{table.file}: the rules treat the rows of one case differently: {listed(sorted(torn), 3)}.",
            "A rule keeps or leaves out a whole case. List each case once, or make the rule match all of its rows.",
        )
    included = whole.where(~repeats & (rules == ""))
    if included.frame.empty:
        raise InputError(f"{table.file}: the rules leave no case: {listed(map(phrase, rules.unique()))}.")

    read = gather((name, partial(each.read_reference, name, included, whole)) for name, each in biomarkers.items())
    labels = {name: reference.columns["reference"] for name, reference in read.items()}
    groups = gather((f"group:{name}", partial(read_groups, included, name, by, labels)) for name, by in factors.items())
    per_case = pd.DataFrame(
        {
            "case_id": ids,
            "rule": rules,
            "reason": rules.map({key: phrase(key) for key in rules.unique()}),
            "site": read_categories(whole[table.site]) if table.site else "",
            **groups,
            **({"supplied_set": _read_sets(included, sets)} if sets else {}),
            **{f"column:{column}": whole[column] for column in columns},
        },
        index=ids.index,
    )[~repeats].sort_values("case_id")
    cases = pd.concat(_label(per_case, name, reference) for name, reference in read.items())
    outcomes = repeats.map({False: "case", True: "repeat"}).reindex(follow_up.index, fill_value="follow_up")
    return Cohort(
        cases=CASES.validate(cases.reset_index(drop=True).fillna("")),
        values=_raw_values(included, read),
        rows=tally_rows("cases", outcomes),
        synthetic=is_synthetic(whole),
        sheet=sheet,
    )


def is_synthetic(sheet: Sheet) -> bool:
    return SYNTHETIC in sheet.frame and bool(sheet[SYNTHETIC].str.lower().isin(["true", "yes", "1"]).any())


def exclude(cases: pd.DataFrame, rows: "pd.Series[bool]", exclusion: str, reason: str) -> pd.DataFrame:
    """Leave these rows out, unless an earlier reason already has."""
    cases = cases.copy()
    cases.loc[rows & (cases["set"] != "excluded"), ["set", "exclusion", "reason"]] = ["excluded", exclusion, reason]
    return cases


def tally_rows(table: str, outcomes: "pd.Series[str]") -> pd.DataFrame:
    counts = outcomes.value_counts().sort_index()
    return pd.DataFrame({"table": table, "outcome": counts.index, "count": counts.to_numpy()})


def _follow_up_rows(sheet: Sheet, ids: "pd.Series[str]", table: CaseTable, labels: list[str]) -> "pd.Series[bool]":
    """A case's further rows that `include` leaves out and that hold no label, as REDCap writes one for each visit."""
    several = ids.duplicated(keep=False)
    if not (table.include and several.any()):
        return pd.Series(False, ids.index)
    not_included = broken_rules(sheet, table.model_copy(update={"exclude": {}})) != ""
    excluded = broken_rules(sheet, table.model_copy(update={"include": {}})) != ""
    spare = not_included & ~excluded & (sheet.frame[labels] == "").all(axis=1)
    return spare & (ids.isin(ids[~spare]) | ids.duplicated())


def _read_sets(sheet: Sheet, column: str) -> "pd.Series[str]":
    names = {name: name for name in SETS} | {"calibration": "threshold", "fine-tune": "fine_tune"}
    advice = f"The sets are {listed(SETS)}. Leave a model's training cases out with an `exclude` rule."
    return sheet.translate(column, lambda cell: names.get(spelling(cell)), "is not a set", advice)


def _label(per_case: pd.DataFrame, name: str, reference: Reference) -> pd.DataFrame:
    by_rule = per_case["rule"] != ""
    cases = per_case.assign(
        biomarker=str(name),
        set=by_rule.map({True: "excluded", False: "test"}),
        exclusion=by_rule.map({True: "rule", False: ""}),
        **reference.columns,
    ).fillna("")
    cases = exclude(cases, cases["reference"] == "", "no_reference", "no conclusive reference")
    if reference.disputed is not None:
        disputed = reference.disputed.reindex(cases.index, fill_value=False)
        cases = exclude(cases, disputed, "disagreement", f"{listed(reference.disputing)} disagree")
    return cases


def _raw_values(sheet: Sheet, references: Mapping[str, Reference]) -> pd.DataFrame:
    rows = [
        (name, column, value, count, meaning or "none")
        for name, reference in references.items()
        for column, meanings in reference.meanings.items()
        for (value, meaning), count in sorted(
            Counter(zip(reference.listed.get(column, sheet[column]).tolist(), meanings.tolist(), strict=True)).items()
        )
    ]
    return pd.DataFrame(rows, columns=["biomarker", "column", "value", "count", "meaning"])
