"""The paper's whole grid of 72 models, with its real backbones, on small tiles and a synthetic cohort.

python -m tests.benchmarks.selection_grid FOLDER

Without a GPU the tiles are smaller still, and training is too brief to give useful models.
"""

import sys
import time
from importlib import resources
from pathlib import Path

import yaml

import validation
from validation.develop.loop import hardware
from validation.develop.synthetic import Design, Site, generate


def write_protocol(folder):
    protocols = resources.files("validation") / "data/protocols"
    paper, small = (yaml.safe_load((protocols / f"{n}.yaml").read_text()) for n in ("tcga-brca-selection", "selection"))
    protocol = small | {key: paper[key] for key in ("repeats", "split", "thresholds", "winner", "acceptance")}
    protocol |= {"id": "GRID-72", "title": "The grid of 72 models, at a reduced size on synthetic slides"}
    protocol["biomarkers"] = {name: each | {"reference": name} for name, each in paper["biomarkers"].items()}
    protocol["device"]["name"] = "Receptor model"
    protocol["device"]["tiles"]["minimum"] = 4
    protocol["grid"] = paper["grid"] | {"weights": "random"}
    protocol["training"] = {"epochs": 3, "steps_per_epoch": 15, "batch_size": 64, "optimiser": {"learning_rate": 5e-4}}
    if hardware().type == "cpu":
        protocol["device"]["tiles"] |= {"size": 32, "mpp": 2.0}
        protocol["training"] |= {"epochs": 2, "steps_per_epoch": 4, "batch_size": 16, "batch_norm_momentum": 0.5}
    (folder / "protocol.yaml").write_text(yaml.safe_dump(protocol, sort_keys=False))
    return folder / "protocol.yaml"


def main(folder):
    generate(folder / "cohort", Design(sites=[Site(name=name, cases=50) for name in "ABC"], side=256))
    start = time.perf_counter()
    try:
        results = validation.run(write_protocol(folder), folder / "record").results
    finally:
        print(f"{time.perf_counter() - start:.0f} s on {hardware()}")
    for name, found in results.biomarkers.items():
        aucs = [model.test.metrics["auc"].value for model in found.models]
        print(f"{name}: {len(aucs)} models, test AUC {min(aucs):.2f} to {max(aucs):.2f}; winner {found.winner.label}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
