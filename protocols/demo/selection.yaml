# Step 2 of the demo: twelve models are trained on three labs, and one is chosen for each biomarker.
kind: selection
id: DEMO-SELECTION
title: Model selection for ER, PR and HER2, on synthetic slides
seed: 1
intended_use: A demonstration on synthetic slides. Not for patients.

cases:
  file: cohort/cases.csv
  id: case_id
  site: site
  include: {site: [B, C, D]}
slides: {file: cohort/slides.csv, id: case_id, path: path}

biomarkers:
  ER: {reference: ER}
  PR: {reference: PR}
  HER2: {reference: HER2, calls: negative-only}

device:
  name: Demo receptor model
  version: "1"
  tiles: {size: 40, mpp: 1.6, minimum: 10}
  stain: {reference: cohort/slides/SYN-B-0001-A.svs}
  tumour: {bundle: tumour/bundle}

grid:
  backbones: [test_resnet]    # half a million parameters, where resnet34 has 21 million
  weights: random
  decoders: [ae, vae]
  best_epoch: [auc, trr]
repeats: 1
split: {validation: 0.2, test: 0.2}

training: {epochs: 4, steps_per_epoch: 25, batch_size: 24, optimiser: {learning_rate: 0.003}}
thresholds: {method: empirical, target_accuracy: 0.93}
winner:
  weights: {accuracy: 1, trr: 1, ppv: 1, npv: 1}

acceptance:
  - {id: ER-1, biomarker: ER, metric: auc, at_least: 0.50}
  - {id: PR-1, biomarker: PR, metric: auc, at_least: 0.50}
  - {id: HER2-1, biomarker: HER2, metric: auc, at_least: 0.50}
