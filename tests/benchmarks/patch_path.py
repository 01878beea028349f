"""From regions on synthetic IHC sections, through alignment and both stages, to a clinical study and an explanation."""

import shutil
import sys
import tempfile
from pathlib import Path

from tests.validation.studies.planted import CLINICAL, heatmap_agreement, run
from validation.analysis.numbers import with_bounds
from validation.studies.explanation.samples import write_slides
from validation.studies.patch.samples import write_samples

CASES = 60

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        development, unseen = Path(scratch, "development"), Path(scratch, "unseen")
        write_samples(development, drawn_on_ihc=sys.maxsize)
        write_slides(unseen, CASES)
        for seed in (1, 2, 3):
            trained = run(development, f"patch-{seed}", "patch", seed=seed)
            shutil.rmtree(unseen / "bundle", ignore_errors=True)
            shutil.copytree(trained.folder / "bundle", unseen / "bundle")
            clinical = run(unseen, f"clinical-{seed}", report=seed == 1, **CLINICAL).results
            explained = run(unseen, f"explanation-{seed}", "explanation", seed=seed, heatmaps=0).results
            print(f"Seed {seed}: {trained.results.alignments}")
            for name, task in trained.results.tasks.items():
                print(f"  patch AUC, {name}: {with_bounds(task.metrics['auc'], 'auc')}")
            print(f"  case AUC at another site: {with_bounds(clinical.criteria[0].estimate, 'auc')}")
            print(f"  heatmap agreement: {heatmap_agreement(unseen, 20)}")
            for each in explained.effects:
                figures = f"TCAV {each.tcav.value:.2f}, effect {each.effect.value:.2f}, p {each.adjusted_p:.3f}"
                print(f"  {each.concept}, {each.side}: {figures}, {'found' if each.found else 'not found'}", flush=True)
