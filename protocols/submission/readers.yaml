# Do pathologists do better with the device than without it?
kind: readers
id: READERS-001
title: Pathologists with and without the device
seed: 1
synthetic: true
intended_use: Predicts ER status from H&E slides of breast cancer, so that a definite call can replace a lab test.
specimen_type: FFPE resections of primary invasive breast carcinoma
design: Ten pathologists read every slide twice, once in each arm. Half of them began with the device.
enrolment: Cases were enriched to about half positives.
blinding: The readers did not know the reference, and its panel did not know the reads.
planned_cases: {ER: {positive: 75, negative: 85}}   # patients, where some have several slides
power: {readers: 10}
deviations: []

cases: {file: data/readers/cases.csv, id: slide, patient: patient}
device: {name: Sample model, version: "1.0"}

reads: {file: data/readers/reads.csv, id: slide, reader: reader, arm: arm, calls: {ER: call}, seconds: seconds, date: date}
arms: {control: alone, test: assisted}
washout_days: 28

biomarkers:
  ER:
    panel: {columns: [expert_1, expert_2, expert_3]}
    reference_method: Immunohistochemistry, read by three experts, none of whom is a reader
    cutoff: At least 1% of tumour nuclei stained

acceptance:
  - id: READ-1
    biomarker: ER
    metric: sensitivity
    margin: 0
    rationale: The device is meant to prevent missed positives.
    expected: {control: 0.85, test: 0.93, variances: {reader: 0.0005, case: 0.015, read: 0.14}}
  - {id: READ-2, biomarker: ER, metric: specificity, margin: 0.05, rationale: A false alarm costs one more stain.}
