# yaml-language-server: $schema=protocol.schema.json
# A clinical study of a model that names one of several classes. The sample tables are synthetic: put your own in their place.
kind: clinical
id: NOMINAL-001
title: Type of lung carcinoma against the final diagnosis
seed: 1
intended_use: Suggests the histological type of a lung carcinoma from an H&E slide, as an aid to the pathologist.
specimen_type: FFPE biopsies and resections of lung carcinoma

cases: {file: cases.csv, id: case_id, site: site}

device:
  name: Sample model
  version: "1.0"
  scores:                     # a probability for each level, in the order of `levels`; the largest wins
    file: scores.csv
    id: case_id
    columns: {Type: [p_adenocarcinoma, p_squamous, p_small_cell, p_other]}
  # Or the model's own calls:
  # calls: {file: calls.csv, id: case_id, columns: {Type: predicted}}

biomarkers:
  Type:
    type: nominal
    levels: [adenocarcinoma, squamous, small cell, other]
    reference: diagnosis
    reference_method: The final diagnosis, with immunohistochemistry
    # values: {LUAD: adenocarcinoma, LUSC: squamous}   # other spellings in the reference column
    expected: {trr: 0.99, kappa: 0.88, balanced_accuracy: 0.92, sensitivity: 0.93, specificity: 0.97}   # for `greyzone check`

subgroups:
  lab: {column: site}

acceptance:                   # judged on the confidence bound; the limits here are only an example
  - id: T-1
    biomarker: Type
    metric: kappa
    at_least: 0.75
    each_subgroup: {of: lab, min_cases: 100}
    rationale: As high as between pathologists, in every lab.
  - {id: T-2, biomarker: Type, metric: balanced_accuracy, at_least: 0.85, rationale: Rare types count as much as common ones.}
  - {id: T-3, biomarker: Type, metric: sensitivity, level: small cell, at_least: 0.80, rationale: It is treated differently.}
  - {id: T-4, biomarker: Type, metric: specificity, level: small cell, at_least: 0.92, rationale: It is treated differently.}
  - {id: T-5, biomarker: Type, metric: trr, at_least: 0.95, rationale: Few slides may go without a result.}
