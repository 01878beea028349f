"""`kind: clinical`: a device against reference labels."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from device.decision import Thresholds
from device.schema import Frozen
from validation.protocol.cohort import Biomarker, CohortProtocol, Factor, metric_problems
from validation.protocol.criteria import Limit, criteria_problems, unknown_name
from validation.protocol.device import Device
from validation.protocol.fields import Confidence, Name, Several, Share
from validation.protocol.text import place_of
from validation.protocol.training import FineTuning
from validation.stats.metrics import Metric

ERROR_RATES = ("false_negative_rate", "false_positive_rate")
FIT_LIMITS = ("min_ppv", "min_npv", "max_false_negative_rate", "max_false_positive_rate")
Rate = Annotated[float, Field(gt=0, le=1)]


class Expected(Frozen):
    """The performance to plan for. Give sensitivity and specificity, or npv for a negative-only biomarker."""

    trr: Rate
    """The share of definite calls, taken to be the same in both classes."""
    sensitivity: Rate | None = None
    """Over definite calls."""
    specificity: Rate | None = None
    """Over definite calls."""
    npv: Rate | None = None
    """For a negative-only biomarker."""
    auc: float | None = Field(None, gt=0.5, lt=1)
    """Needed only for a criterion on AUC."""


class FittedBiomarker(Biomarker):
    target_accuracy: Share | None = None
    """Overrides `thresholds.target_accuracy` for this biomarker."""
    min_ppv: Share | None = None
    """A further limit on the fit."""
    min_npv: Share | None = None
    """A further limit on the fit."""
    max_false_negative_rate: Share | None = None
    """A further limit on the fit."""
    max_false_positive_rate: Share | None = None
    """A further limit on the fit."""

    @model_validator(mode="after")
    def _limits_fit_its_calls(self) -> Self:
        if self.negative_only and (self.min_ppv, self.max_false_positive_rate) != (None, None):
            raise ValueError("a negative-only biomarker takes no min_ppv or max_false_positive_rate")
        return self


class ClinicalBiomarker(FittedBiomarker):
    thresholds: Thresholds | None = None
    """For the method `fixed`. A bundle has its own, which these override."""
    prevalences: list[Annotated[float, Field(gt=0, lt=1)]] = [0.1, 0.25, 0.5, 0.75, 0.9]
    """Shares of positives at which PPV and NPV are also given."""
    expected: Expected | None = None
    """With this, `greyzone check` gives each criterion's power and the cases needed."""

    @model_validator(mode="after")
    def _fits_its_calls(self) -> Self:
        if self.negative_only and self.thresholds and self.thresholds.positive is not None:
            raise ValueError("a negative-only biomarker has no positive threshold")
        needed = {"npv"} if self.negative_only else {"sensitivity", "specificity"}
        if self.expected and set(self.expected.model_dump(exclude_none=True)) - {"trr", "auc"} != needed:
            raise ValueError(f"expected takes trr, {', '.join(sorted(needed))} and optionally auc")
        return self


class Split(Frozen):
    """Either a share to draw, or a column that gives each case's set."""

    calibration: Decimal | None = Field(None, gt=0, lt=1, max_digits=20)
    """The share of cases kept out of the test set."""
    fine_tune: Decimal = Field(Decimal(0), ge=0, lt=1, max_digits=20)
    """The share of those that fine-tunes the bundle. The others set the thresholds."""
    column: Name | None = None
    """A column of the case table with test, threshold, fine_tune or unused."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.calibration is None) == (self.column is None) or (self.column and self.fine_tune):
            raise ValueError("give either calibration, with fine_tune if wanted, or column")
        return self


class ThresholdMethod(Frozen):
    method: Literal["empirical", "guaranteed", "fixed"]
    """`empirical` meets the target on the threshold set, `guaranteed` on new cases; `fixed` fits nothing."""
    target_accuracy: Share | None = None
    """The accuracy of definite calls to fit for."""
    confidence: Confidence | None = None
    """For `guaranteed`: how sure the guarantee is."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.method == "fixed") != (self.target_accuracy is None):
            raise ValueError("empirical and guaranteed need target_accuracy, and fixed takes none")
        if (self.method == "guaranteed") != (self.confidence is not None):
            raise ValueError("guaranteed needs confidence, and the other methods take none")
        return self


class SampleSize(Frozen):
    """Whether the cohort and the test set are large enough to estimate prevalence. If not, the study fails."""

    margin: float = Field(0.05, ge=0.0001, lt=1)
    """Half the width of the interval."""
    confidence: Confidence = 0.95
    """Of that interval."""


class EachSubgroup(Frozen):
    of: Several[Name]
    """Factors, as named under `subgroups`."""
    min_cases: int = Field(ge=1)
    """Groups with fewer test cases are not judged, and page one says so."""


class ClinicalCriterion(Limit):
    metric: Metric
    """What is measured on the test set."""
    each_subgroup: EachSubgroup | None = None
    """The limit must hold in every group too."""

    @model_validator(mode="after")
    def _right_way_round(self) -> Self:
        return self.require_side(lower_is_better=self.metric in ERROR_RATES)


class ClinicalProtocol(CohortProtocol):
    """A device's calls against reference labels, judged by acceptance criteria."""

    kind: Literal["clinical"]
    device: Device
    """The model under test."""
    biomarkers: dict[Name, ClinicalBiomarker] = Field(min_length=1)
    """Any binary biomarkers, by name."""
    split: Split | None = None
    """Without one, every case is a test case."""
    fine_tuning: FineTuning = FineTuning()
    """How to train, if the split has a fine-tuning set."""
    thresholds: ThresholdMethod
    """How the edges of the grey zone are set."""
    sample_size: SampleSize | None = None
    """Without it, page one says that the size was not checked."""
    subgroups: dict[Name, Factor] = {}
    """Factors by which performance is broken down."""
    characteristics: dict[Name, Factor] = {}
    """Factors that are only counted per set, such as histological subtype."""
    smallest_subgroup: int = Field(20, ge=1)
    """Groups with fewer test cases are marked as too small to judge."""
    acceptance: list[ClinicalCriterion] = Field(min_length=1)
    """The study passes only if all are met."""

    @property
    def factors(self) -> dict[str, Factor]:
        return self.subgroups | self.characteristics

    def problems(self) -> Iterator[str]:
        yield from self.device.problems(self.biomarkers, self.cases)
        yield from criteria_problems(self.acceptance, self.biomarkers)
        yield from self._threshold_problems()
        yield from metric_problems(self.acceptance, self.biomarkers)
        for criterion in self.acceptance:
            for name in criterion.each_subgroup.of if criterion.each_subgroup else ():
                yield from unknown_name(name, "a factor under subgroups", self.subgroups)
        for name, factor in self.factors.items():
            if name in self.subgroups and name in self.characteristics:
                yield f'{place_of(name)}"{name}" is under both subgroups and characteristics. Keep the subgroup.'
            if factor.column is None and not {"ER", "PR", "HER2"} <= set(self.biomarkers):
                yield f"{place_of(name)}molecular-subtype needs the biomarkers ER, PR and HER2."

    def _threshold_problems(self) -> Iterator[str]:
        method = self.thresholds.method
        if method != "fixed" and not self.split:
            yield f"{place_of(self.id)}{method} thresholds need a split: they cannot be fitted on the test set."
        for name, biomarker in self.biomarkers.items():
            if method != "fixed" and biomarker.thresholds:
                yield f"{place_of(name)}{name} states thresholds, but the method is {method}. Use fixed, or drop them."
            if method == "fixed" and self.device.scores and not biomarker.thresholds:
                yield f"{place_of(name)}{name} needs thresholds, because the method is fixed."
            if method == "fixed" and biomarker.model_dump(include={"target_accuracy", *FIT_LIMITS}, exclude_none=True):
                yield f"{place_of(name)}{name} has limits for a fit, but the method is fixed. Make them criteria."
