# yaml-language-server: $schema=protocol.schema.json
# Trains a three-class patch model from regions, fits stage 2, and judges the result on patches of held-out cases.
# The frozen model is the record's `bundle` folder: give it to `greyzone predict` or to a clinical study.
kind: patch
id: PATCH-001
title: A patch model for ER, on synthetic slides
seed: 1
intended_use: A demonstration on synthetic slides. Not for patients.

slides:                       # one row per H&E slide
  file: cohort/annotated.csv
  id: case_id
  site: site
  path: path
  annotations: er_regions     # QuPath GeoJSON, ImageScope XML or ASAP XML
  drawn_on: er_ihc            # the IHC section that has the regions; it is aligned to the H&E first

biomarker: ER
classes:                      # the labels of each class, as the annotation files spell them
  positive: Positive
  negative: Negative
  other: Other

split: {test: 0.3, validation: 0.3}   # by case

model:
  name: ER patch model
  version: "1"
  backbone: test_resnet       # any timm model; this one is tiny, to be quick
  weights: random             # or pretrained, or a safetensors file
  tiles: {size: 32, mpp: 1.0}
  stain: none                 # or {reference: a slide}, to normalise colours
  ensemble: 1
  training:
    epochs: 4
    steps_per_epoch: 50
    batch_size: 48
    optimiser: {learning_rate: 0.005}

stage_2:                      # from the histogram of a slide's patch scores to its case's status
  cases: {file: cohort/cases.csv, id: case_id}
  reference: ER

acceptance:                   # judged on the lower confidence bound
  - {id: P-1, biomarker: ER, metric: invasive_auc, at_least: 0.70}
  - {id: P-2, biomarker: ER, metric: biomarker_auc, at_least: 0.60}
