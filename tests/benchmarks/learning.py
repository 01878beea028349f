"""Whether the demo's models really learn: on unseen sites, before and after calibration, and on shuffled labels.

python -m tests.benchmarks.learning FOLDER    # runs the demo there, unless FOLDER already holds one
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import validation
from validation import verify
from validation.analysis.numbers import with_bounds
from validation.workflow.demo import run_demo


def show(title, results):
    print(f"{title}: {results.verdict}")
    for name, after in results.biomarkers.items():
        for when, found in (("before", after.before), ("after", after)):
            figures = [
                f"{metric} {with_bounds(found.metrics[metric], metric)}" for metric in ("auc", "trr", "accuracy")
            ]
            counts = found.counts
            print(f"  {name} {when}:", *figures, f"{counts.fp + counts.fn} wrong of {counts.total}", sep="  ")


def compare_wrong_calls(record):
    """McNemar's exact test, on the same test cases."""
    cases = pd.read_csv(record / "cases.csv").query("set == 'test' and biomarker == 'ER'")
    opposite = cases.reference.map({"positive": "negative", "negative": "positive"})
    before, after = cases.call_before == opposite, cases.call == opposite
    mended, spoilt = int((before & ~after).sum()), int((after & ~before).sum())
    print(f"  ER: {mended} wrong calls gone, {spoilt} new; p = {binomtest(mended, mended + spoilt).pvalue:.1g}")


def with_shuffled_labels(folder):
    """The same slides and protocols, but no label belongs to its slide, in training or in the test."""
    cases, rng = pd.read_csv(folder / "cohort/cases.csv"), np.random.default_rng(0)
    cases.assign(**{name: rng.permutation(cases[name]) for name in ("ER", "PR", "HER2")}).to_csv(
        folder / "shuffled.csv"
    )
    for step in ("selection", "clinical"):
        text = (folder / f"{step}.yaml").read_text().replace("cohort/cases.csv", "shuffled.csv")
        protocol = folder / f"shuffled-{step}.yaml"
        protocol.write_text(text.replace("selection/bundle", "shuffled-selection/bundle"))
        run = validation.run(protocol, protocol.with_suffix(""), report=False)
    return run.results


def main(folder):
    if not (folder / "clinical").exists():
        run_demo(folder)
    show("True labels", verify(folder / "clinical").conclusion.results)
    compare_wrong_calls(folder / "clinical")
    show("Shuffled labels", with_shuffled_labels(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
