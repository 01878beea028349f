# Step 3 of the demo: the winners are calibrated to two labs that they have never seen, and then tested there.
kind: clinical
id: DEMO-CLINICAL
title: Clinical performance for ER, PR and HER2 at two new labs, on synthetic slides
seed: 1
intended_use: A demonstration on synthetic slides. Not for patients.
specimen_type: Synthetic H&E-like slides
deviations: []

cases:
  file: cohort/cases.csv
  id: case_id
  site: site
  include: {site: [E, F]}

device:
  bundle: selection/bundle
  slides: {file: cohort/slides.csv, id: case_id, path: path}

biomarkers:
  ER: {reference: ER, reference_method: The planted status}
  PR: {reference: PR, reference_method: The planted status, target_accuracy: 0.90}
  HER2: {reference: HER2, reference_method: The planted status, calls: negative-only}

split: {calibration: 0.4, fine_tune: 0.4}
fine_tuning: {epochs: 4, steps_per_epoch: 12, batch_size: 24, optimiser: {learning_rate: 0.001}}
thresholds: {method: empirical, target_accuracy: 0.95}
sample_size: {margin: 0.08, confidence: 0.95}

subgroups:
  lab: {column: site}
  age: {column: age, edges: [29, 50, 65]}
  subtype: {derived: molecular-subtype}

acceptance:                   # illustrative, and loose: training differs a little from one processor to another
  - {id: ER-1, biomarker: ER, metric: accuracy, at_least: 0.80}
  - {id: ER-2, biomarker: ER, metric: auc, at_least: 0.85}
  - {id: ER-3, biomarker: ER, metric: false_negative_rate, at_most: 0.20}
  - {id: ER-4, biomarker: ER, metric: trr, at_least: 0.50}
  - {id: PR-1, biomarker: PR, metric: accuracy, at_least: 0.70}
  - {id: PR-2, biomarker: PR, metric: false_negative_rate, at_most: 0.30}
  - {id: PR-3, biomarker: PR, metric: trr, at_least: 0.15}
  - {id: HER2-1, biomarker: HER2, metric: npv, at_least: 0.78}
  - {id: HER2-2, biomarker: HER2, metric: false_negative_rate, at_most: 0.60}
  - {id: HER2-3, biomarker: HER2, metric: trr, at_least: 0.15}
