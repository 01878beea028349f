kind: clinical
id: CLINICAL-001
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
    columns: {ER: ER}
biomarkers:
  ER:
    reference: ER
    reference_method: Immunohistochemistry
    cutoff: At least 1% of tumour nuclei stained
    population_ratio: 4.24
    expected: {trr: 0.9, sensitivity: 0.96, specificity: 0.88}
    thresholds: {negative: 0.2, positive: 0.65}
thresholds: {method: fixed}
sample_size: {margin: 0.1, confidence: 0.95}
characteristics:
  stage: {column: stage, derived: overall-stage}
acceptance:
- {id: ER-1, biomarker: ER, metric: accuracy, at_least: 0.44, rationale: Well above calling every case positive.}
- {id: ER-2, biomarker: ER, metric: trr, at_least: 0.3, rationale: Fewer calls would not change a lab's work.}
- {id: ER-3, biomarker: ER, metric: false_negative_rate, at_most: 0.35, rationale: A false negative withholds therapy.}
- {id: ER-4, biomarker: ER, metric: false_positive_rate, at_most: 0.5, rationale: A false positive gives therapy in vain.}
