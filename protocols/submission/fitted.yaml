# The fit. The other studies take their thresholds from its record.
kind: thresholds
id: FIT-001
title: ER thresholds, fitted at four labs
seed: 1
synthetic: true
intended_use: Predicts ER status from H&E slides of breast cancer, so that a definite call can replace a lab test.
specimen_type: FFPE resections of primary invasive breast carcinoma
design: Retrospective, at labs A to D
enrolment: Consecutive cases
deviations: []

cases: {file: data/fitted/cases.csv, id: case_id, site: site}

device:
  name: Sample model
  version: "1.0"
  scores: {file: data/fitted/scores.csv, id: case_id, columns: {ER: ER}}
  description:
    summary: Gives a slide a score from 0 to 1, and calls it negative, indeterminate or positive.
    networks: One convolutional network that scores tiles
    tiles: 256 by 256 pixels, of tumour only
    resolution: 0.5 µm per pixel (20x)
    stain_handling: Macenko normalisation of each slide
    pooling: The mean of the tiles' scores
    development_data: None. This model and its scores are synthetic.

biomarkers:
  ER:
    reference: ER
    reference_method: Immunohistochemistry
    reference_set_by: One pathologist at each lab
    cutoff: At least 1% of tumour nuclei stained
    max_false_negative_rate: 0.05
    max_false_positive_rate: 0.08

thresholds: {method: empirical, target_accuracy: 0.95}
