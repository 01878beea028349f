"""A frozen bundle, which scores slides through the same API as in the lab."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

import pandas as pd

from device.bundle import Bundle, Weights, open_bundle
from device.calls import replay_early
from device.decision import Call, Thresholds
from device.errors import InputError
from device.provenance import Development, Use
from device.slide.files import slide_hash
from device.types import Alter, Options, SlideResult
from validation.caching.scores import HashedSlide, ScoreCache
from validation.cohort.inputs import Inputs
from validation.cohort.specimens import missing_slides, read_slides
from validation.protocol.criteria import unknown_name
from validation.protocol.device import Device
from validation.record.devices import Tested
from validation.scoring.source import NOT_LISTED, Source
from validation.work.hashing import hash_each


@dataclass(frozen=True)
class BundleSource(Source):
    named: Bundle
    """The bundle that the protocol names."""
    scorer: ScoreCache
    """Scores with that bundle, or with one derived from it."""
    inputs: Inputs
    digest_of: Callable[[Path], str]

    @classmethod
    def open(cls, device: Device, biomarkers: Collection[str], inputs: Inputs, columns: Iterable[str] = ()) -> Self:
        assert device.bundle and device.slides
        bundle = open_bundle(device.bundle)
        inputs.add(device.bundle, lambda _: bundle.digest)
        known = bundle.manifest.biomarkers
        if problems := [line for name in biomarkers for line in unknown_name(name, f"in {device.bundle}", known)]:
            raise InputError(*problems)
        precision = "full" if bundle.manifest.early_calls else device.precision  # as in `predict`
        scorer = ScoreCache(bundle, Options(precision=precision, biomarkers=tuple(map(str, biomarkers))))
        return cls(device, read_slides(device.slides, inputs, columns), bundle, scorer, inputs, cache(slide_hash))

    @property
    def bundle(self) -> Bundle:
        return self.scorer.bundle

    @property
    def identity(self) -> Tested:
        manifest = self.bundle.manifest
        return Tested(
            name=manifest.name,
            version=manifest.version,
            digest=self.bundle.digest,
            parent=None if self.bundle.digest == self.named.digest else self.named.digest,
            synthetic=manifest.synthetic,
        )

    def thresholds(self, biomarker: str) -> Thresholds:
        return self.bundle.manifest.biomarkers[biomarker].thresholds

    def is_negative_only(self, biomarker: str) -> bool:
        return self.bundle.manifest.biomarkers[biomarker].negative_only

    def using(self, bundle: Bundle) -> Self:
        return replace(self, scorer=replace(self.scorer, bundle=bundle))

    def altered(self, alter: Alter, name: str) -> Self:
        """The same model, shown altered pixels. The name stands for the alteration in the cache."""
        return replace(self, scorer=ScoreCache(self.bundle, replace(self.scorer.options, alter=alter), name))

    def with_thresholds(self, thresholds: Mapping[str, Thresholds], fitted_on: pd.DataFrame | None, out: Path) -> Self:
        if fitted_on is None and all(self.thresholds(name) == edges for name, edges in thresholds.items()):
            return self
        # The child names the protocol's bundle as its parent, and takes over any networks tuned since.
        before = self.named.manifest.biomarkers
        tuned = {name: now for name, now in self.bundle.manifest.biomarkers.items() if now.model != before[name].model}
        networks = [network for now in tuned.values() for network in now.model.networks]
        data = {} if fitted_on is None else dict(iter(fitted_on.groupby("biomarker")))
        child = self.named.derive(
            out,
            thresholds=thresholds,
            fitted_on={str(name): self._development(cases) for name, cases in data.items()},
            models={name: now.model for name, now in tuned.items()},
            rounding_error={name: now.rounding_error for name, now in tuned.items()},
            weights=Weights({network.weights: self.bundle.weights(network) for network in networks}),
            synthetic=self.bundle.manifest.synthetic,
        )
        return self.using(child)

    def expect(self, cases: pd.DataFrame) -> None:
        paths = self._listed(cases)["path"].dropna().unique()
        if problems := list(missing_slides(paths, self.device.table)):
            raise InputError(*problems)
        for path in paths:
            self.inputs.add(path, self.digest_of)

    def slides(self, cases: pd.DataFrame) -> list[HashedSlide | None]:
        """For each row, the slide that it names."""
        self.expect(cases)
        found = self._listed(cases)
        digests = hash_each(self.digest_of, found["path"].dropna())
        return [
            HashedSlide(path, digests[path], None if math.isnan(mpp) else mpp) if path in digests else None
            for path, mpp in zip(found["path"], found["mpp"], strict=True)
        ]

    def results(self, cases: pd.DataFrame, scheduler: str | None = None) -> list[SlideResult | None]:
        """For each row, the device's result from every tile."""
        slides = self.slides(cases)
        results = self.scorer.results(filter(None, slides), scheduler)
        return [results[slide] if slide else None for slide in slides]

    def score(self, cases: pd.DataFrame, scheduler: str | None = None) -> pd.DataFrame:
        rows = map(self._outcome, cases["biomarker"], self.results(cases, scheduler))
        columns = ["score", "call", "no_result", "slide_hash", "early_tiles", "call_from_every_tile"]
        found = pd.DataFrame(rows, index=cases.index, columns=columns).astype({"score": float, "early_tiles": "Int64"})
        return cases.assign(**{name: found[name] for name in (columns if self._early else columns[:4])})

    def verified(self, test: pd.DataFrame, role: str = "device") -> Tested:
        digests = pd.Series([slide.digest if slide else None for slide in self.slides(test)], test.index, dtype=object)
        return super().verified(test.assign(slide_hash=digests), role)

    @property
    def _early(self) -> bool:
        return self.bundle.manifest.early_calls is not None

    def _outcome(self, biomarker: str, result: SlideResult | None) -> tuple[object, ...]:
        if result is None:
            return None, Call.NO_RESULT.value, NOT_LISTED, "", None, ""
        full = result.biomarkers[biomarker]
        # What is validated is what ships, so a bundle that calls early is judged on its early calls.
        shipped = replay_early(result, self.bundle).biomarkers[biomarker] if self._early else full
        reason = (full.reason or result.reason or "") if full.score is None else ""
        return full.score, shipped.call.value, str(reason), result.slide_hash, shipped.tiles, full.call.value

    def _listed(self, cases: pd.DataFrame) -> pd.DataFrame:
        return cases[["case_id", "slide"]].merge(self.specimens.frame, how="left", on=["case_id", "slide"])

    def _covers(self, cases: pd.DataFrame) -> "pd.Series[bool]":
        return cases["slide"] != ""

    def _uses(self, biomarker: str, cases: pd.DataFrame) -> Iterable[Use]:
        ids = {"cases": cases["case_id"], "slides": cases["slide_hash"].dropna()}
        named = self.named.manifest.uses(biomarker, sites=cases["site"][cases["site"] != ""], **ids)
        # This run's own calibration shares its sites, but never its cases or slides.
        return named + (self.bundle.manifest.uses(biomarker, **ids) if self.identity.parent else [])

    def _development(self, cases: pd.DataFrame) -> Development:
        sites = None if (cases["site"] == "").any() else cases["site"]
        slides = [slide.digest for slide in self.slides(cases) if slide]
        return Development.of(cases=cases["case_id"], sites=sites, slides=slides)
