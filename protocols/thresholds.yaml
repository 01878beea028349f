# yaml-language-server: $schema=protocol.schema.json
# Fits thresholds on all cases, and tests nothing. The sample tables are synthetic: put your own in their place.
# Another protocol takes the thresholds with `thresholds_from: RECORD`, and tests them on other cases.
kind: thresholds
id: THRESHOLDS-001
title: ER thresholds for version 1.0
seed: 1                       # picks each case's slide, where it has several
intended_use: Predicts ER status from H&E slides, so that a definite call can replace a lab test.
specimen_type: FFPE resections of primary invasive breast carcinoma
deviations: []

cases: {file: cases.csv, id: case_id, site: site}

device:                       # or {bundle: DIR, slides: {file, id, path}}; the record then holds a bundle with the thresholds
  name: Sample model
  version: "1.0"
  scores: {file: scores.csv, id: case_id, columns: {ER: ER}}

biomarkers:
  ER:
    reference: ER
    reference_method: Immunohistochemistry
    cutoff: At least 1% of tumour nuclei stained
    max_false_positive_rate: 0.10   # so that good positive calls cannot pay for errors on negatives

thresholds:
  method: guaranteed          # meets the target on new cases like these, with this confidence; or empirical
  target_accuracy: 0.93
  confidence: 0.95
