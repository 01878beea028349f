"""A survival biomarker in a monitoring study."""

from validation.endpoints.monitoring import Watched
from validation.endpoints.survival.biomarker import SurvivalBiomarker


class WatchedSurvival(SurvivalBiomarker, Watched):
    """Only its answers are watched. No single outcome shows a risk to be wrong."""


BIOMARKER = WatchedSurvival
