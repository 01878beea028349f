"""The catalogue of findings, and what a protocol may accept."""

import ast
import tomllib
from collections import Counter
from pathlib import Path
from string import Formatter

import pytest

from device.errors import InputError
from tests.validation.study import run_study
from validation.findings import finding, sentences
from validation.findings.catalogue import catalogue
from validation.workflow.verify import report, verify

PACKAGE = Path(__file__).parents[2] / "validation"
TREES = [ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")]
ONE_CLASS = {"cases.include": {"er": "pos"}}


def test_each_code_and_phrase_is_worded_once_and_each_code_is_used():
    files = [tomllib.loads(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("findings.toml")]
    codes = Counter(code for file in files for code in file if code != "phrases")
    phrases = Counter(key for file in files for key in file.get("phrases", {}))
    texts = Counter(wording.sentence for wording in catalogue().values())
    assert [key for counts in (codes, phrases, texts) for key, count in counts.items() if count > 1] == []
    named = {node.value for tree in TREES for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    assert set(codes) == set(catalogue()) <= named


def test_each_call_gives_the_figures_that_its_sentence_names():
    calls = [node for tree in TREES for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for call in (call for call in calls if getattr(call.func, "id", "") == "finding"):
        if isinstance(code := call.args[0], ast.Constant):
            wanted = {name for _, name, _, _ in Formatter().parse(catalogue()[code.value].sentence) if name}
            given = {keyword.arg for keyword in call.keywords}
            assert None in given or wanted <= given, code.value


def test_findings_that_differ_only_in_their_biomarker_share_a_sentence():
    found = [finding("no-criterion", biomarker=name, on="refusals") for name in ("ER", "{PR}")]
    assert sentences(found) == ["No criterion on the no-result rate for ER and {PR}."]


def test_an_accepted_finding_passes_and_stands_on_page_one_with_its_reason(tmp_path):
    assert not run_study(tmp_path / "plain", ONE_CLASS).passed
    run = run_study(tmp_path / "accepted", ONE_CLASS | {"accept": {"class-missing": "Negatives follow <later>."}})
    assert run.passed and verify(run.folder).passed
    report(run.folder, tmp_path / "report.html")
    page_one = (tmp_path / "report.html").read_text(encoding="utf-8").partition("</section>")[0]
    assert "has no reference negatives" in page_one and "Negatives follow &lt;later&gt;." in page_one


def test_accepting_one_finding_excuses_no_other_and_no_criterion(tmp_path):
    accept = ONE_CLASS | {"accept": {"class-missing": "Known."}}
    line = {"id": "A", "biomarker": "ER", "metric": "accuracy", "at_least": 0.999}
    assert not run_study(tmp_path / "a", accept | {"acceptance": [line]}).passed
    assert not run_study(tmp_path / "b", {"accept": accept["accept"], "sample_size": {"margin": 0.01}}).passed


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("test-cases-leaked", "cannot be accepted"),
        ("identical-slides", "cannot be accepted"),
        ("fitted-then-tested", "cannot be accepted"),
        ("low-confidence", "nothing to accept"),
        ("class-mising", 'The nearest is "class-missing"'),
    ],
)
def test_what_cannot_be_accepted_is_refused(tmp_path, code, message):
    with pytest.raises(InputError, match=message):
        run_study(tmp_path, {"accept": {code: "Why not."}})
