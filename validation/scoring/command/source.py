"""A command at work in a study."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from device.decision import Call, Thresholds
from device.errors import InputError
from device.files import cache_folder, hash_folder, sha256
from device.slide.files import slide_hash
from device.types import Pixels
from validation.cohort.codes import suspected
from validation.cohort.inputs import Inputs
from validation.cohort.specimens import read_slides
from validation.endpoints.endpoint import Endpoint
from validation.findings import Stop, finding
from validation.record.devices import Tested
from validation.scoring.abilities import Alterable, Distortion
from validation.scoring.command import CommandDevice
from validation.scoring.command.answers import Answer, Interpreter
from validation.scoring.command.program import Program
from validation.scoring.command.replies import Asking, Replies
from validation.scoring.declared import DeclaredSource
from validation.scoring.slides import SlideSource
from validation.scoring.source import NOT_LISTED

_SCRIPTS = (".py", ".sh", ".r", ".js", ".jar", ".pl")


@dataclass(frozen=True)
class CommandSource(SlideSource, DeclaredSource, Alterable):
    device: CommandDevice
    digest: str
    """Of its name, version, arguments and files."""
    replies: Replies
    distortion: Distortion | None = None

    @classmethod
    def open(
        cls, device: CommandDevice, biomarkers: Mapping[str, Endpoint], inputs: Inputs, columns: Iterable[str]
    ) -> Self:
        hashes = _hashes(device, inputs.folder)
        for path in hashes:
            inputs.add(path, lambda path: hashes[path], in_protocol=True)
        digest = _identity(device, hashes)
        program = Program(list(map(str, device.command)), inputs.folder.absolute(), device.timeout)
        # Nothing shows that a declared device is still the same, so its replies only serve to finish this study.
        kept_under = digest if device.files else _hash([digest, str(inputs.folder.resolve())])
        replies = Replies(
            program,
            Interpreter(biomarkers, device.failure_codes or []),
            list(biomarkers),
            device.workers,
            cache_folder("replies") / kept_under,
        )
        inputs.commands.append(program.arguments)
        if not device.files:
            inputs.afterwards.append(replies.forget)
        return cls(
            device=device,
            specimens=read_slides(device.slides, inputs, columns),
            biomarkers=biomarkers,
            training=device.read_training(inputs),
            given={},
            inputs=inputs,
            digest_of=cache(slide_hash),
            digest=digest,
            replies=replies,
        )

    @property
    def identity(self) -> Tested:
        named = Tested(name=str(self.device.name), version=str(self.device.version), known="declared", hashed="files")
        return named.model_copy(update={"known": "hashed", "digest": self.digest}) if self.device.files else named

    def fingerprint(self) -> str:
        return self.digest

    def after_scoring(self, tested: Tested) -> Tested:
        if _identity(self.device, _hashes(self.device, self.inputs.folder)) != self.digest:
            self.replies.forget()
            raise InputError(f"The files of {self.device.name} changed while the study ran. Run it again.")
        return tested.model_copy(update=self.replies.repeatability)

    def altered(self, distortion: Distortion, cases: pd.DataFrame) -> Self:
        return replace(self, distortion=distortion)

    def example_tile(self, case: pd.DataFrame) -> Pixels:
        from validation.scoring.command.altered import example_tile

        (slide,) = self.slides(case)
        assert slide
        return example_tile(slide, self.device.mpp)

    def score(self, cases: pd.DataFrame, scheduler: str | None = None) -> pd.DataFrame:
        slides = self.slides(cases)
        asking = Asking(self.replies.program, self.distortion, self.device.mpp)
        replies = self.replies.of(filter(None, slides), asking, scheduler)
        answers: list[Answer] = []
        for name, slide in zip(cases["biomarker"], slides, strict=True):
            reply = replies[slide] if slide else None
            answer = self.replies.interpreter.read(reply.answers)[name] if reply and reply.answers else {}
            reason = (reply.failure or "no_answer") if reply else NOT_LISTED
            answers.append({"score": float("nan"), "call": "", **answer, "no_result": reason})
        found = pd.DataFrame(answers, cases.index, None if answers else ["score", "call", "no_result"])
        for name, rows in found.groupby(cases["biomarker"]):
            found.loc[rows.index, "call"] = self._calls(str(name), rows)
        found["no_result"] = found["no_result"].where(found["call"] == Call.NO_RESULT, "")
        found["slide_hash"] = [slide.digest if slide else "" for slide in slides]
        return cases.assign(**{str(column): cells for column, cells in found.items()})

    def _calls(self, name: str, answers: pd.DataFrame) -> "pd.Series[str]":
        """A call that it made itself stands, and a score is called by the protocol's rule."""
        thresholds, own = self.thresholds(name), answers["call"]
        if thresholds != Thresholds() and not own.isin(["", Call.INDETERMINATE, Call.NO_RESULT]).all():
            raise Stop(finding("calls-despite-thresholds", device=self.device.name, biomarker=name))
        if self.device.failure_codes is None and (codes := suspected(np.asarray(answers["score"].dropna(), float))):
            raise Stop(finding("failure-code-printed", device=self.device.name, biomarker=name, codes=codes))
        decided = pd.Series(Call.NO_RESULT.value, answers.index, object)
        if (scored := (own == "") & answers.drop(columns=["call", "no_result"]).notna().any(axis=1)).any():
            decided[scored] = self.biomarkers[name].decide(answers[scored], thresholds)
        return own.where(own != "", decided)


def _hashes(device: CommandDevice, folder: Path) -> dict[Path, str]:
    """Of its files, and of any script that the command names: were that left out, a change would go unseen."""
    if not device.files:
        return {}
    if missing := [path for path in device.files if not path.exists()]:
        raise InputError(*(f"{path}: no such file. Paths are relative to the protocol." for path in missing))
    scripts = [folder / argument for argument in device.command if argument.lower().endswith(_SCRIPTS)]
    paths = dict.fromkeys([*device.files, *filter(Path.is_file, scripts)])
    return {path: _folder_hash(path) if path.is_dir() else sha256(path) for path in paths}


def _folder_hash(folder: Path) -> str:
    """Python adds its caches to a folder of code as it runs."""
    return _hash({name: digest for name, digest in hash_folder(folder).items() if "__pycache__" not in name})


def _identity(device: CommandDevice, hashes: Mapping[Path, str]) -> str:
    return _hash([device.name, device.version, device.command, list(hashes.values())])


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
