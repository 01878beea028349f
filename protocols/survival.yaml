# yaml-language-server: $schema=protocol.schema.json
# A clinical study of a prognosis. The sample tables are synthetic: put your own in their place.
kind: clinical
id: SURVIVAL-001
title: Five-year risk of recurrence
seed: 1
intended_use: Estimates the risk of recurrence from an H&E slide, to inform the choice of adjuvant therapy.
specimen_type: FFPE resections of primary invasive breast carcinoma

cases: {file: cases.csv, id: case_id, site: site}

device:
  name: Sample model
  version: "1.0"
  scores: {file: scores.csv, id: case_id, columns: {Recurrence: risk}}   # a higher score is a higher risk

biomarkers:
  Recurrence:
    type: survival
    reference: {start: surgery, end: last_seen, event: status}   # or {time: COLUMN, event: COLUMN}
    reference_method: Review of the medical record
    values:                   # not needed for 1 and 0, dead and alive, or 1:DECEASED
      recurrence: event
      died without recurrence: competing
      no recurrence: censored
    unit: years
    horizon: 5                # later follow-up is ignored
    probabilities: true       # the scores claim to be the risk by the horizon
    categories: {low: 0, intermediate: 0.1, high: 0.25}   # each begins at this score
    adjust_for: [age, nodes]
    expected:                 # `greyzone check` gives the power
      trr: 0.99
      c_index: 0.72
      risk: {low: 0.06}
      adjusted_hazard_ratio: {high: 7}
      observed_over_expected: 1
      calibration_slope: 1
      shares: {low: 0.25, high: 0.35}

subgroups:
  lab: {column: site}
  nodes: {column: nodes}

acceptance:                   # judged on the confidence bound; the limits here are only an example
  - {id: R-1, biomarker: Recurrence, metric: trr, at_least: 0.95, rationale: Nearly every slide must get a result.}
  - id: R-2
    biomarker: Recurrence
    metric: c_index
    at_least: 0.60
    each_subgroup: {of: lab, min_cases: 200}
    rationale: The score must rank cases at every lab.
  - {id: R-3, biomarker: Recurrence, metric: risk, category: low, at_most: 0.12, rationale: These patients may forgo therapy.}
  - id: R-4
    biomarker: Recurrence
    metric: adjusted_hazard_ratio
    category: high
    at_least: 2
    rationale: The slide must add to what age and nodes already tell.
  - {id: R-5, biomarker: Recurrence, metric: observed_over_expected, between: [0.8, 1.25], rationale: Patients are told the risk.}
  - {id: R-6, biomarker: Recurrence, metric: calibration_slope, between: [0.7, 1.3], rationale: Patients are told the risk.}
