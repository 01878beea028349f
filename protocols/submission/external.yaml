# The device against the lab test, at labs that had no part in the fit.
kind: clinical
id: EXTERNAL-001
title: Clinical performance at four external labs
seed: 1
synthetic: true
intended_use: Predicts ER status from H&E slides of breast cancer, so that a definite call can replace a lab test.
specimen_type: FFPE resections of primary invasive breast carcinoma
design: Retrospective, at labs E to H, which gave no data for training or thresholds
enrolment: Consecutive cases
dates: The two years before the plan
blinding: The reference was set before any slide was scored, and the device sees only the slide.
scanners: Model X and Model Y, at 20x
deviations: []

cases: {file: data/external/cases.csv, id: case_id, site: site}

device:
  name: Sample model
  version: "1.0"
  scores: {file: data/external/scores.csv, id: case_id, columns: {ER: ER}}
  description:
    summary: Gives a slide a score from 0 to 1, and calls it negative, indeterminate or positive.
    networks: One convolutional network that scores tiles
    tiles: 256 by 256 pixels, of tumour only
    resolution: 0.5 µm per pixel (20x)
    stain_handling: Macenko normalisation of each slide
    pooling: The mean of the tiles' scores
    development_data: None. This model and its scores are synthetic.

thresholds_from: fitted       # the record of fitted.yaml

biomarkers:
  ER:
    reference: ER
    reference_method: Immunohistochemistry
    reference_set_by: One pathologist at each lab
    cutoff: At least 1% of tumour nuclei stained
    expected: {trr: 0.8, sensitivity: 0.96, specificity: 0.89}

planned_cases: {ER: {positive: 880, negative: 250}}
sample_size_rationale: Each criterion has at least 80% power, and the reference negatives are the scarce class.

subgroups:
  age: {column: age, edges: [18, 50, 70]}
  lab: {column: site}

acceptance:
  - {id: EXT-1, biomarker: ER, metric: accuracy, at_least: 0.90, rationale: Well above calling every case positive.}
  - {id: EXT-2, biomarker: ER, metric: trr, at_least: 0.60, rationale: Fewer calls would not change a lab's work.}
  - {id: EXT-3, biomarker: ER, metric: false_negative_rate, at_most: 0.08, rationale: A false negative withholds therapy.}
  - {id: EXT-4, biomarker: ER, metric: false_positive_rate, at_most: 0.18, rationale: A false positive gives therapy in vain.}
