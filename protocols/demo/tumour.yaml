# Step 1 of the demo: a tumour model, from the regions outlined on one lab's slides.
kind: patch
id: DEMO-TUMOUR
title: A tumour model, on synthetic slides
seed: 1
synthetic: true
intended_use: A demonstration on synthetic slides. Not for patients.

slides:
  file: cohort/slides.csv
  id: case_id
  site: site
  path: path
  annotations: regions
  include: {site: A}

classes:
  tumour: Tumor
  other: [Stroma, Lymphocytes]
split: {test: 0.3, validation: 0.2}

model:
  name: Demo tumour model
  version: "1"
  backbone: test_resnet
  weights: random
  tiles: {size: 32, mpp: 2.0}
  stain: none
  training: {epochs: 3, steps_per_epoch: 25, batch_size: 32, optimiser: {learning_rate: 0.003}}

acceptance:
  - {id: T-1, metric: invasive_auc, at_least: 0.60}
