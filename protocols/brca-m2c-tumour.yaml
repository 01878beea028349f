# A tumour model on real breast tissue: the BRCA-M2C tiles of Abousamra et al. (ICCV 2021), from TCGA-BRCA.
# docs/evidence.md says how to cut the patches that this protocol reads.
kind: patch
id: BRCA-M2C-TUMOUR
title: Tumour against other tissue, on the BRCA-M2C test list
seed: 1

patches: {file: patches.csv, id: patient, slide: slide, path: path, label: label}
classes:
  tumour: tumour              # five or more marked tumour cells
  other: other                # none

split:
  column: list
  shared_cases: hold-out      # the published train and validation lists share two patients

model:
  name: BRCA-M2C tumour model
  version: "1"
  backbone: densenet121.ra_in1k
  tiles: {size: 128, mpp: 0.5}
  stain: none
  ensemble: 2
  training:
    freeze: all-but-last-stage
    epochs: 2
    steps_per_epoch: 60
    batch_size: 32
    optimiser: {learning_rate: 0.001}

acceptance:
  - {id: T-1, metric: invasive_auc, at_least: 0.95, judge: estimate}
