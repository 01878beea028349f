# Does a case get the same call each time it is scanned?
kind: precision
id: PRECISION-001
title: Repeatability and reproducibility of ER calls
seed: 1
synthetic: true
intended_use: Predicts ER status from H&E slides of breast cancer, so that a definite call can replace a lab test.
specimen_type: FFPE resections of primary invasive breast carcinoma
design: 80 cases, each scanned twice by two operators on two scanners at two labs
enrolment: Cases were chosen to cover the whole range of scores.
scanners: Model X and Model Y, at 20x
sample_size_rationale: With 80 cases, a device that agrees with itself 96% of the time clears each limit.
deviations: []

device:
  name: Sample model
  version: "1.0"
  scores: {file: data/precision/scans.csv, id: case_id, slide: scan, columns: {ER: ER}}
  description:
    summary: Gives a slide a score from 0 to 1, and calls it negative, indeterminate or positive.
    networks: One convolutional network that scores tiles
    tiles: 256 by 256 pixels, of tumour only
    resolution: 0.5 µm per pixel (20x)
    stain_handling: Macenko normalisation of each slide
    pooling: The mean of the tiles' scores
    development_data: None. This model and its scores are synthetic.

thresholds_from: fitted
factors: [site, scanner, operator]
biomarkers: {ER: {}}

acceptance:
  - {id: PRE-1, biomarker: ER, metric: agreement, across: repeats, at_least: 0.88, rationale: A rescan should not change the call.}
  - {id: PRE-2, biomarker: ER, metric: agreement, across: scanner, at_least: 0.85, rationale: Labs own different scanners.}
  - {id: PRE-3, biomarker: ER, metric: agreement, across: site, at_least: 0.85, rationale: Therapy must not depend on the lab.}
