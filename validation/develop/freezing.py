"""What a bundle records about a newly trained model."""

from collections.abc import Mapping, Sequence

import pandas as pd

from device.precision import measure_rounding
from device.provenance import Development
from device.scorer import BiomarkerModel
from device.settings import Preprocessing
from device.types import NumberFormat
from validation.develop.tile_cache import Slide, Tiled

ROUNDING_SLIDES = 6


def development_of(rows: pd.DataFrame, tiled: Mapping[Slide, Tiled]) -> Development:
    """From rows with case_id, site and slide. If any site is unknown, the list of sites is marked as incomplete."""
    sites = rows["site"].fillna("")
    hashes = [digest for slide in rows["slide"] if slide in tiled and (digest := tiled[slide].slide_hash)]
    known = Development.of(cases=rows["case_id"], sites=sites[sites != ""], slides=hashes)
    return known | Development.of(cases=(), sites=None if (sites == "").any() else (), slides=())


def rounding_error_of(
    model: BiomarkerModel, weights: Mapping[str, bytes], preprocessing: Preprocessing, slides: Sequence[Slide]
) -> dict[NumberFormat, float]:
    """Measured on a few usable slides, spread over the list so that they come from several sites."""
    spread = slides[:: max(len(slides) // ROUNDING_SLIDES, 1)][:ROUNDING_SLIDES]
    return measure_rounding(model, weights, preprocessing, spread)
