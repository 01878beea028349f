"""Jinja for templates that a team wrote, or that came with somebody else's record: they reach no other file."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any

from jinja2 import ChoiceLoader, FileSystemLoader, PrefixLoader, StrictUndefined
from jinja2.sandbox import SandboxedEnvironment
from pydantic import BaseModel

from validation import wording
from validation.analysis import numbers
from validation.findings.catalogue import phrase
from validation.record.branding import BUILT_IN
from validation.report import standing

_DRAWS = re.compile(r"validation\.(drawing\b|.*figures$)")
_PYDANTIC = frozenset(dir(BaseModel))


class _Sandbox(SandboxedEnvironment):
    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        """Jinja's own rules let a template open files through a path, a table, a figure, a model or a module."""
        if isinstance(obj, PurePath):
            return attr in ("name", "stem", "suffix")
        if type(obj).__module__.split(".")[0] in ("pandas", "numpy", "matplotlib"):
            return attr in ("empty", "to_dict", "tolist")
        if isinstance(obj, BaseModel) and attr in _PYDANTIC:
            return attr == "model_dump"
        if isinstance(obj, ModuleType) and not attr.isupper():
            return isinstance(value, FunctionType) and _DRAWS.match(value.__module__) is not None
        return super().is_safe_attribute(obj, attr, value)


def terms_in(html: str, terms: Iterable[str]) -> list[str]:
    """Those of these words and phrases that the page's text uses, alone or in the plural."""
    text = " ".join(re.sub(r"<[^>]*>", " ", html).lower().split())
    return [term for term in terms if re.search(rf"\b{re.escape(term.lower())}s?\b", text)]


def environment(own: Path | None = None) -> SandboxedEnvironment:
    """A template in `own` takes the place of ours, which it can still extend as `greyzone/NAME`."""
    ours = FileSystemLoader(BUILT_IN)
    theirs = [FileSystemLoader(own, encoding="utf-8-sig")] if own else []
    sandbox = _Sandbox(
        loader=ChoiceLoader([*theirs, ours, PrefixLoader({"greyzone": ours})]),
        autoescape=True,
        undefined=StrictUndefined,
        optimized=False,  # folding constants takes longer than it saves in one rendering
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: list[Any] = [wording.counted, wording.listed, wording.percent, wording.metric_name, numbers.figure]
    filters += [numbers.bounds, numbers.with_bounds, numbers.p_value, numbers.requirement, numbers.observed]
    filters += [
        numbers.about,
        numbers.classes,
        numbers.counts,
        numbers.decisive,
        numbers.found_in,
        wording.metric_in_full,
        terms_in,
        numbers.form,
        phrase,
        standing.standing,
        standing.weaknesses,
        standing.training_lists,
        standing.role_of,
        standing.about_origin,
        standing.about_approval,
        standing.moment,
        standing.grouped,
    ]
    sandbox.filters |= {each.__name__: each for each in filters}
    sandbox.filters |= {"n": "{:,}".format, "sentence_case": lambda text: text[:1].upper() + text[1:]}
    sandbox.filters["shallow_first"] = lambda names: sorted(names, key=lambda name: name.count("/"))
    return sandbox
