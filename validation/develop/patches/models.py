"""The part of a bundle that a study of patches is about."""

from numpy.typing import ArrayLike
from scipy.special import expit

from device.bundle import Bundle
from device.errors import InputError
from device.scorer import BiomarkerModel, Classifier, Floats
from device.settings import Preprocessing
from validation.wording import listed


def scorer_of(bundle: Bundle, biomarker: str | None) -> tuple[Classifier, Preprocessing]:
    """A biomarker's model, or with none the tumour model, and the settings of the patches that it sees."""
    manifest = bundle.manifest
    if biomarker:
        model = manifest.select([biomarker])[biomarker].model
        if not model.classes:
            raise InputError(f"{bundle.folder}: {biomarker} is an encoder with a head, which gives a patch no score.")
        return model, manifest.preprocessing
    if not (tumour := manifest.tumour):
        raise InputError(
            f"{bundle.folder} holds no tumour model. Name a biomarker: it has {listed(manifest.biomarkers)}."
        )
    return tumour, manifest.preprocessing.model_copy(update={"tiles": tumour.tiles, "stain": tumour.stain})


def scores_of(scorer: Classifier, logits: ArrayLike) -> Floats:
    """For every patch, invasive or not: positive against negative or, from a tumour model, invasive against other."""
    return expit(scorer.log_odds(logits)) if isinstance(scorer, BiomarkerModel) else scorer.invasive_scores(logits)
