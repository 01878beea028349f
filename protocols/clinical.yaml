# yaml-language-server: $schema=protocol.schema.json
# A clinical study of a model's scores. The sample tables are synthetic: put your own in their place.
kind: clinical
id: CLINICAL-001
title: Clinical performance for ER, PR and HER2
seed: 1                       # decides the split; fix it before you look at any result
intended_use: Predicts receptor status from H&E slides, so that a definite call can replace a lab test.
specimen_type: FFPE resections of primary invasive breast carcinoma
deviations: []                # departures from the plan, printed on page one
# A reviewer also asks for these. The report prints each, or says that it is not stated.
# design: Retrospective, at four labs that gave no training data
# enrolment: All consecutive cases with an archived slide and an IHC result
# dates: Diagnosed from 2019 to 2022
# blinding: The IHC was reported before the slides were given to the device.
# scanners: Their makes, models and magnifications
# So too `description` under the device, and `reference_set_by` under each biomarker.

cases:                        # CSV, TSV or xlsx; paths start at this file
  file: cases.csv
  id: case_id
  site: site
  # include: {site: [Lab A, Lab B]}
  # exclude: {age: {at_most: 17}}

device:                       # or, to score slides: {bundle: DIR, slides: {file, id, path}}
  name: Sample model
  version: "1.0"
  scores:
    file: scores.csv
    id: case_id
    columns: {ER: ER, PR: PR, HER2: HER2}
    # trained_on: {cases: {file: training.csv, id: case_id}, sites: [Lab Z]}

biomarkers:
  ER:
    reference: ER             # the column of true status
    reference_method: Immunohistochemistry
    cutoff: At least 1% of tumour nuclei stained
    population_ratio: 4.24    # positives per negative; the sets are drawn at this ratio
    max_false_positive_rate: 0.10   # so that good positive calls cannot pay for errors on negatives
    expected: {trr: 0.9, sensitivity: 0.96, specificity: 0.88}   # `greyzone check` gives the power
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
    target_accuracy: 0.98
    expected: {trr: 0.75, npv: 0.98}

split:
  calibration: 0.4            # the other 60% is the test set

thresholds:
  method: empirical           # or guaranteed (with confidence), or fixed
  target_accuracy: 0.94

sample_size: {margin: 0.05, confidence: 0.95}

subgroups:
  age: {column: age, edges: [29, 42, 54, 66, 78, 90]}
  lab: {column: site}
characteristics:
  stage: {column: stage, derived: overall-stage}
  subtype: {derived: molecular-subtype}

acceptance:                   # judged on the confidence bound; the limits here are only an example
  - {id: ER-1, biomarker: ER, metric: accuracy, at_least: 0.88, rationale: Well above calling every case positive.}
  - {id: ER-2, biomarker: ER, metric: trr, at_least: 0.60, rationale: Fewer calls would not change a lab's work.}
  - {id: ER-3, biomarker: ER, metric: false_negative_rate, at_most: 0.10, rationale: A false negative withholds therapy.}
  - id: ER-4
    biomarker: ER
    metric: accuracy
    at_least: 0.80
    each_subgroup: {of: lab, min_cases: 50}
    rationale: No lab may fall far behind.
  - {id: PR-1, biomarker: PR, metric: accuracy, at_least: 0.85, rationale: Well above calling every case positive.}
  - {id: PR-2, biomarker: PR, metric: trr, at_least: 0.40, rationale: Fewer calls would not change a lab's work.}
  - {id: PR-3, biomarker: PR, metric: false_negative_rate, at_most: 0.12, rationale: A false negative withholds therapy.}
  - {id: HER2-1, biomarker: HER2, metric: npv, at_least: 0.94, rationale: A negative call ends testing.}
  - {id: HER2-2, biomarker: HER2, metric: trr, at_least: 0.50, rationale: Fewer calls would not change a lab's work.}
  - {id: HER2-3, biomarker: HER2, metric: false_negative_rate, at_most: 0.25, rationale: A false negative withholds therapy.}
