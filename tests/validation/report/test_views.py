import re
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from pypdf import PdfReader

from tests.validation.study import FITTED, GATE, greyzone, read_rows, run_study, synthetic_tables, write_study
from validation.record.tables import numbers, read_csv, write_csv

NAME, MARKUP = "HER2/neu <b>", '<img src="x"> | [a](b) $\\x$ {{ 7 * 7 }}'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    cases, scores = synthetic_tables()
    for n, case in enumerate(cases):
        case["lab"] = ["=1+1", "Zürich Αθήνα", MARKUP][n % 3]
    changes = FITTED | {
        "id": "<b>&",
        "title": MARKUP,
        "synthetic": True,
        "deviations": [MARKUP],
        "biomarkers": {NAME: {"reference": "er", "gold_standard": False}},
        "device.scores.columns": {NAME: "p"},
        "subgroups": {"<i>": {"column": "lab"}},
        "acceptance": [GATE["acceptance"][0] | {"id": MARKUP, "biomarker": NAME, "at_least": 0.99}],
    }
    return run_study(tmp_path_factory.mktemp("study"), changes, cases, scores, report=True)


def test_every_page_is_traceable(run):
    pdf = PdfReader(run.folder / "report.pdf")
    pages = [page.extract_text() for page in pdf.pages]
    for number, text in enumerate(pages, 1):
        assert all(part in text for part in (run.hash, "<b>&", f"Page {number} of {len(pages)}", "Synthetic data"))
    assert "FAIL" in pages[0] and "99.0%" in pages[0] and "Contents" in pages[0] + pages[1]
    whole = " ".join(" ".join(pages).split())
    assert all(part in whole for part in ("Zürich Αθήνα", NAME, "not stated", "Positive percent agreement"))
    assert pdf.outline and not any(page.images for page in pdf.pages)


def test_users_text_stays_text(run):
    html = (run.folder / "report.html").read_text(encoding="utf-8")
    assert not re.search(r'<i>|<img src="x"|neu <b>', html) and "{{ 7 * 7 }}" in html
    markdown = MarkdownIt("gfm-like", {"linkify": False}).render(
        (run.folder / "summary.md").read_text(encoding="utf-8")
    )
    assert not re.search(r"<img|<a |<b>", markdown) and markdown.count("<td>") == 6
    case = ElementTree.parse(run.folder / "junit.xml").find(".//testcase")
    assert case.get("name") == MARKUP and case.find("failure") is not None
    assert "'=1+1" in {row["group:<i>"] for row in read_rows(run.folder / "cases.csv")}


@given(st.lists(st.tuples(st.text("=+-@'\",\r\n\t aé"), st.floats(allow_nan=False)), min_size=1))
def test_tables_read_back_exactly(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_csv(pd.DataFrame(rows, columns=["=text", "number"]), path)
    table = read_csv(path)
    assert list(zip(table["=text"], numbers(table["number"]), strict=True)) == rows
    assert not any(row["'=text"].startswith(tuple("=+-@\t\r")) for row in read_rows(path))


def test_without_the_system_libraries_the_record_is_kept(tmp_path):
    missing = """
import cffi
def dlopen(*arguments): raise OSError("cannot load library 'libgobject-2.0-0'")
cffi.FFI.dlopen = dlopen"""
    done = greyzone("run", write_study(tmp_path), "--out", tmp_path / "record", before=missing)
    assert (done.returncode, done.stdout) == (2, "") and "apt install libpango" in done.stderr
    assert greyzone("report", tmp_path / "record", "--out", tmp_path / "late.pdf").returncode == 0
    assert "PASS" in PdfReader(tmp_path / "late.pdf").pages[0].extract_text()
