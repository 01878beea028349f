# yaml-language-server: $schema=protocol.schema.json
# Does a measured value agree with its reference? The sample tables are synthetic: put your own in their place.
kind: clinical
id: CONTINUOUS-001
title: Ki-67 index against a manual count
seed: 1
intended_use: Gives the percentage of invasive tumour cells that stain for Ki-67, for a pathologist to confirm.
specimen_type: FFPE resections of primary invasive breast carcinoma
deviations: []

cases: {file: cases.csv, id: case_id, site: site}

device:
  name: Sample model
  version: "1.0"
  scores: {file: scores.csv, id: case_id, columns: {Ki-67: ki67}}

biomarkers:
  Ki-67:
    type: continuous
    reference: ki67           # cells such as 15, 15% and <1%
    reference_method: A pathologist's count of 500 cells
    unit: "%"                 # limits, tolerances and cut-offs below are in this unit
    range: [0, 100]
    expected: {sd: 4.5, bias: 0.2, trr: 0.99}   # for the power that `greyzone check` shows

subgroups:
  site: {column: site}

acceptance:                   # the limits here are only an example
  - {id: K-1, biomarker: Ki-67, metric: trr, at_least: 0.95, rationale: Few cases may need a manual count.}
  - {id: K-2, biomarker: Ki-67, metric: bias, between: [-2, 2], each_subgroup: {of: site, min_cases: 50}, rationale: No lab may read high or low.}
  - {id: K-3, biomarker: Ki-67, metric: limits_of_agreement, between: [-12, 12], rationale: Two pathologists differ by as much.}
  - {id: K-4, biomarker: Ki-67, metric: within, tolerance: 10, at_least: 0.90, rationale: Large errors must be rare.}
  - {id: K-5, biomarker: Ki-67, metric: icc, at_least: 0.90, rationale: Cases must be told apart.}
  - {id: K-6, biomarker: Ki-67, metric: slope, between: [0.9, 1.1], rationale: High and low values must both be right.}
  - {id: K-7, biomarker: Ki-67, metric: sensitivity, at: 20, at_least: 0.85, rationale: Treatment may change from 20%.}
  - {id: K-8, biomarker: Ki-67, metric: specificity, at: 20, at_least: 0.80, rationale: Treatment may change from 20%.}
