"""Synthetic cohorts: H&E-like slides and their clinical table, for demonstration and tests. No patient is in them."""

from validation.develop.synthetic.cohort import SyntheticCohort, generate
from validation.develop.synthetic.design import Design, Site

__all__ = ["Design", "Site", "SyntheticCohort", "generate"]
