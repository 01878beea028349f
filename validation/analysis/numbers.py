"""How numbers and criteria read, in every view."""

from validation.analysis.criteria import Judgement
from validation.protocol.base import Protocol
from validation.stats.estimate import Estimate

UNDEFINED = "n/a"
_NAMES = {"trr": "TRR", "ppv": "PPV", "npv": "NPV", "auc": "AUC", "tcav": "TCAV", "sd": "SD"}
_AGREEMENT = {
    "accuracy": "overall percent agreement",
    "sensitivity": "positive percent agreement",
    "specificity": "negative percent agreement",
}
_DECIMALS = ("auc", "kappa", "icc", "lr_", "score", "tcav")


def metric_name(metric: str, gold_standard: bool = True) -> str:
    if not gold_standard and metric in _AGREEMENT:
        return _AGREEMENT[metric]
    return " ".join(_NAMES.get(word, word) for word in metric.split("_"))


def figure(value: float | None, metric: str = "", extra_digits: int = 0) -> str:
    """A rate as a percentage, and AUC and its like as a decimal. Only none reads as 0%, and only all as 100%."""
    if value is None:
        return UNDEFINED
    if any(name in metric for name in _DECIMALS):
        return f"{value:.{3 + extra_digits}f}".replace("-", "−")
    text = f"{value:.{1 + extra_digits}%}".replace("-", "−")
    if float(text[:-1].lstrip("−")) in (0, 100) and value not in (0, 1, -1) and extra_digits < 3:
        return figure(value, metric, extra_digits + 1)
    return text


def bounds(estimate: Estimate, metric: str = "") -> str:
    if estimate.lower is None or estimate.upper is None:
        return ""
    lower, upper = (figure(bound, metric).rstrip("%") for bound in (estimate.lower, estimate.upper))
    return f"{lower} to {upper}" if estimate.lower < 0 else f"{lower}–{upper}"


def with_bounds(estimate: Estimate, metric: str = "") -> str:
    interval = bounds(estimate, metric)
    return figure(estimate.value, metric) + (f" ({interval})" if interval else "")


def p_value(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def requirement(line: Judgement) -> str:
    digits = next((n for n in range(6) if abs(round(line.limit, 3 + n) - line.limit) < 1e-12), 6)
    return f"{line.basis} {'≥' if line.side == 'at least' else '≤'} {figure(line.limit, line.metric, digits)}"


def observed(line: Judgement) -> str:
    """With as many digits as it takes to tell the number from its limit."""
    differs = (n for n in range(9) if figure(line.observed, line.metric, n) != figure(line.limit, line.metric, n))
    return figure(line.observed, line.metric, next(differs, 0))


def about(line: Judgement, gold_standard: bool = True) -> str:
    what = f"{line.biomarker} {metric_name(line.metric, gold_standard)}".strip()
    return f"{what}, {line.subject}" if line.subject else what


def measure(line: Judgement, protocol: Protocol) -> str:
    """`about`, in the words that suit the biomarker's reference."""
    biomarker = getattr(protocol, "biomarkers", {}).get(line.biomarker)
    return about(line, getattr(biomarker, "gold_standard", True))


def sentence(line: Judgement, protocol: Protocol) -> str:
    outcome = f"{measure(line, protocol)}: {requirement(line)} required, {observed(line)} found"
    return f"{outcome} ({line.reason})." if line.reason else f"{outcome}."
