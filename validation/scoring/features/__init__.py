"""`device: {bundle, features}`: a bundle's heads, on features that another tool stored."""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

from validation.cohort.inputs import Inputs
from validation.endpoints.endpoint import Endpoint
from validation.findings import Finding, finding
from validation.protocol.tables import SlideTable
from validation.record.devices import Tested
from validation.scoring.bundle.stated import StatedBundle
from validation.scoring.source import Source


class FeaturesDevice(StatedBundle):
    features: SlideTable
    """For each slide, an h5 file of its tiles' features, as TRIDENT, CLAM or STAMP write them."""

    source: ClassVar[str] = "features"

    @property
    def table(self) -> SlideTable:
        return self.features

    def open(self, biomarkers: Mapping[str, Endpoint], inputs: Inputs, columns: Iterable[str] = ()) -> Source:
        from validation.scoring.features.source import FeatureSource  # a report needs nothing that runs a model

        return FeatureSource.open(self, self.features, biomarkers, inputs, columns)

    def findings(self, tested: Tested) -> Iterator[Finding]:
        yield from super().findings(tested)
        yield finding("features-unobserved", role=tested.role)
        if tested.unnamed_features:
            yield finding("encoder-unnamed", role=tested.role, files=tested.unnamed_features)


DEVICE = FeaturesDevice
