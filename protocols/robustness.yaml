# yaml-language-server: $schema=protocol.schema.json
# How far can slides stray before calls change? The sample slides and bundle are synthetic: put your own in their place.
kind: robustness
id: ROBUSTNESS-001
title: ER calls on altered slides
seed: 1                       # picks each case's slide, where it has several
intended_use: Predicts ER status from H&E slides, so that a definite call can replace a lab test.
specimen_type: FFPE resections of primary invasive breast carcinoma
deviations: []

cases: {file: cohort/cases.csv, id: case_id, site: site}

device:
  bundle: bundle
  slides: {file: cohort/slides.csv, id: case_id, path: path}

biomarkers:
  ER: {reference: ER}

alterations:                  # every level scores every slide once more
  stain_shift: [-0.3, -0.1, 0.1]          # 0.1 is 10% more haematoxylin and 10% less eosin
  brightness: [-0.3, -0.05, 0.05]         # -0.3 is 30% darker
  blur: [0.4, 3]                          # in pixels at the bundle's resolution
  jpeg: [90, 15]                          # quality
  resolution_error: [-0.2, 0.02]          # the error in the stated micrometres per pixel

acceptance:                   # at each level under `under`, or at all; the limits here only suit so few slides
  - id: ER-1
    biomarker: ER
    metric: flip_rate
    at_most: 0.40
    under: &usual {stain_shift: [-0.1, 0.1], brightness: [-0.05, 0.05], blur: 0.4, jpeg: 90, resolution_error: 0.02}
    rationale: Calls should hold within the spread of working labs.
  - {id: ER-2, biomarker: ER, metric: no_result_rate, at_most: 0.15, under: *usual, rationale: Usual slides must be accepted.}
  - {id: ER-3, biomarker: ER, metric: new_error_rate, at_most: 0.25, under: *usual, rationale: A wrong call is the harm.}
