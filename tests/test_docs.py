"""The manual is true: its commands run, its links lead somewhere, and its reference is the models'."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs.generate import generated

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.examples
@pytest.mark.parametrize(
    "page", [page for page, text in PAGES.items() if "```sh\n" in text], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "GREYZONE_LEDGER": str(tmp_path / ".ledger/ledger.jsonl")}
    blocks = [
        code if language == "sh" else f"python - <<'PYTHON'\n{code}PYTHON\n"
        for language, code in EXAMPLE.findall(PAGES[page])
        if language == "sh" or page.name in ("python.md", "models.md")
    ]
    (work := tmp_path / "work").mkdir()
    done = subprocess.run(["bash", "-euxc", "".join(blocks)], cwd=work, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert not anchor or anchor in slugs, (page.name, file, anchor)


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in PAGES[ROOT / "README.md"]] == []


def test_the_reference_is_current():
    stale = [name for name, text in generated().items() if (ROOT / "docs" / name).read_text(encoding="utf-8") != text]
    assert stale == [], "run `make reference`"
