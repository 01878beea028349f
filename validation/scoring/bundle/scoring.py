"""A bundle at work in a study."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import or_
from pathlib import Path
from typing import Self

import pandas as pd

from device.bundle import Bundle, Weights, open_bundle
from device.calls import replay_early
from device.decision import Call, Thresholds
from device.errors import InputError
from device.extras import require_extra
from device.provenance import KINDS, Development, Use
from device.slide.files import slide_hash
from device.types import Options, SlideResult
from validation.bundling.describe import description_of
from validation.caching.scores import ScoreCache
from validation.cohort.inputs import Inputs
from validation.cohort.specimens import read_slides
from validation.endpoints.endpoint import OwnRule
from validation.protocol.criteria import unknown_name
from validation.protocol.tables import SlideTable
from validation.record.devices import Tested
from validation.record.workspace import Workspace
from validation.scoring.bundle.stated import StatedBundle
from validation.scoring.slides import SlideSource
from validation.scoring.source import NOT_LISTED
from validation.wording import listed


@dataclass(frozen=True)
class BundleScoring(SlideSource):
    named: Bundle
    """The bundle that the protocol names."""
    scorer: ScoreCache
    """Scores with that bundle, or with one derived from it."""

    @classmethod
    def open(
        cls,
        device: StatedBundle,
        table: SlideTable,
        biomarkers: Collection[str],
        inputs: Inputs,
        columns: Iterable[str] = (),
    ) -> Self:
        require_extra("slides", "A study of a bundle")
        bundle = open_bundle(device.bundle)
        inputs.add(device.bundle, lambda _: bundle.digest, in_protocol=True)
        known = bundle.manifest.biomarkers
        if problems := [line for name in biomarkers for line in unknown_name(name, f"in {device.bundle}", known)]:
            raise InputError(*problems)
        precision = "full" if bundle.manifest.early_calls else device.precision  # as in `predict`
        scorer = ScoreCache(bundle, Options(precision=precision, biomarkers=tuple(map(str, biomarkers))))
        return cls(device, read_slides(table, inputs, columns), inputs, cache(slide_hash), bundle, scorer)

    @property
    def bundle(self) -> Bundle:
        return self.scorer.bundle

    @property
    def studied(self) -> tuple[str, ...]:
        return self.scorer.options.biomarkers or ()

    @property
    def identity(self) -> Tested:
        manifest = self.bundle.manifest
        examples = [example for example in manifest.examples if example.scores.keys() & self.studied]
        return Tested(
            name=manifest.name,
            version=manifest.version,
            digest=self.bundle.digest,
            parent=None if self.bundle.digest == self.named.digest else self.named.digest,
            synthetic=manifest.synthetic,
            examples=len(examples) or None,
            example_tolerance=max((example.tolerance for example in examples), default=None),
            unproven=listed(name for name in self.studied if not manifest.is_proven(name)) or None,
        ).described_as(description_of(manifest, self.studied))

    def thresholds(self, biomarker: str) -> Thresholds:
        return self.bundle.manifest.biomarkers[biomarker].thresholds

    def rule(self, biomarker: str) -> OwnRule:
        return OwnRule(self.thresholds(biomarker), self.bundle.manifest.biomarkers[biomarker].negative_only)

    def using(self, bundle: Bundle) -> Self:
        return replace(self, scorer=replace(self.scorer, bundle=bundle))

    def exhibits(self, scored: pd.DataFrame, seed: int, workspace: Workspace) -> dict[str, pd.DataFrame]:
        unstudied = sorted(set(self.bundle.manifest.biomarkers) - set(self.studied))
        return {"unstudied": pd.DataFrame({"biomarker": unstudied})} if unstudied else {}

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

    def developed_on(self) -> Development:
        paths = [self.bundle.manifest.path(name) for name in self.studied]
        return reduce(or_, (data for path in paths for component, data in path.items() if component != "thresholds"))

    def _lists(self, biomarkers: Collection[str]) -> Mapping[str, object]:
        developed = [each for name in biomarkers for each in self.bundle.manifest.path(name).values()]
        counts = {f"training_{kind}": len({id_ for each in developed for id_ in getattr(each, kind)}) for kind in KINDS}
        return {"training_list": "bundle" if counts["training_cases"] else None, **counts}

    def _uses(self, biomarker: str, cases: pd.DataFrame) -> Iterable[Use]:
        ids = {"cases": cases["case_id"], "slides": cases["slide_hash"].dropna()}
        named = self.named.manifest.uses(biomarker, sites=cases["site"][cases["site"] != ""], **ids)
        # This run's own calibration shares its sites, but never its cases or slides.
        return named + (self.bundle.manifest.uses(biomarker, **ids) if self.identity.parent else [])

    def _development(self, cases: pd.DataFrame) -> Development:
        sites = None if (cases["site"] == "").any() else cases["site"]
        slides = [slide.digest for slide in self.slides(cases) if slide]
        return Development.of(cases=cases["case_id"], sites=sites, slides=slides)
