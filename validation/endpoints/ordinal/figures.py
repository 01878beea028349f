"""The figures of ordinal biomarkers, which are those of any with levels."""

from validation.endpoints.nominal.figures import MOST_CURVES, agreement, by_group, confusion, roc, steps

__all__ = ["MOST_CURVES", "agreement", "by_group", "confusion", "roc", "steps"]
