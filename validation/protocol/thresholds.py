"""How thresholds are set, and how large a cohort must be, for the biomarkers that have thresholds."""

from typing import Literal, Self

from pydantic import Field, model_validator

from device.schema import Frozen
from validation.protocol.fields import Confidence, Share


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

    @property
    def fits(self) -> bool:
        return self.method != "fixed"


class SampleSize(Frozen):
    """Whether the cohort and the test set are large enough to estimate prevalence. If not, the study fails."""

    margin: float = Field(0.05, ge=0.0001, lt=1)
    """Half the width of the interval."""
    confidence: Confidence = 0.95
    """Of that interval."""
