kind: clinical
id: CLINICAL-002
title: Clinical performance for ER, PR and HER2
seed: 1
intended_use: Predicts receptor status from H&E slides, so that a definite call can replace a lab test.
specimen_type: FFPE resections of primary invasive breast carcinoma
deviations: []
cases: {file: cases.csv, id: case_id, site: site}
device:
  name: Sample model
  version: '1.0'
  scores:
    file: scores.csv
    id: case_id
    columns: {ER: ER, PR: PR, HER2: HER2}
biomarkers:
  ER:
    reference: ER
    reference_method: Immunohistochemistry
    cutoff: At least 1% of tumour nuclei stained
    population_ratio: 4.24
    max_false_positive_rate: 0.1
    expected: {trr: 0.9, sensitivity: 0.96, specificity: 0.88}
  PR:
    reference: PR
    reference_method: Immunohistochemistry
    cutoff: At least 1% of tumour nuclei stained
    population_ratio: 2.12
    expected: {trr: 0.65, sensitivity: 0.96, specificity: 0.86}
  HER2:
    reference: HER2
    reference_method: Immunohistochemistry, with ISH where it is equivocal
    cutoff: IHC 3+, or amplified by ISH
    population_ratio: 0.17
    calls: negative-only
    target_accuracy: 0.95
    expected: {trr: 0.75, npv: 0.98}
split: {calibration: 0.4}
thresholds: {method: empirical, target_accuracy: 0.94}
sample_size: {margin: 0.1, confidence: 0.95}
subgroups:
  age:
    column: age
    edges: [40, 60]
  lab: {column: site}
characteristics:
  stage: {column: stage, derived: overall-stage}
  subtype: {derived: molecular-subtype}
acceptance:
- {id: ER-1, biomarker: ER, metric: accuracy, at_least: 0.99, rationale: Well above calling every case positive.}
- {id: ER-2, biomarker: ER, metric: trr, at_least: 0.3, rationale: Fewer calls would not change a lab's work.}
- {id: ER-3, biomarker: ER, metric: false_negative_rate, at_most: 0.35, rationale: A false negative withholds therapy.}
- id: ER-4
  biomarker: ER
  metric: accuracy
  at_least: 0.4
  each_subgroup: {of: lab, min_cases: 10}
  rationale: No lab may fall far behind.
- {id: PR-1, biomarker: PR, metric: accuracy, at_least: 0.42, rationale: Well above calling every case positive.}
- {id: PR-2, biomarker: PR, metric: trr, at_least: 0.2, rationale: Fewer calls would not change a lab's work.}
- {id: PR-3, biomarker: PR, metric: false_negative_rate, at_most: 0.42, rationale: A false negative withholds therapy.}
- {id: HER2-1, biomarker: HER2, metric: npv, at_least: 0.47, rationale: A negative call ends testing.}
- {id: HER2-2, biomarker: HER2, metric: trr, at_least: 0.25, rationale: Fewer calls would not change a lab's work.}
- {id: HER2-3, biomarker: HER2, metric: false_negative_rate, at_most: 0.88, rationale: A false negative withholds therapy.}
