# The two-stage model of Gamble et al. (2021), for ER. It needs your own slides and a GPU.
# timm's Inception v3 has no depth multiplier, so this network is wider than theirs (0.2).
kind: patch
id: PATCH-INCEPTION-ER
title: ER from H&E, learnt from regions drawn on IHC
seed: 1

slides:
  file: annotated.csv
  id: case_id
  path: he_slide
  annotations: er_regions     # leave a cell empty for a slide that serves stage 2 only
  drawn_on: er_ihc_slide
patches_per_slide: 1000

biomarker: ER
classes:
  positive: [Positive invasive]
  negative: [Negative invasive]
  other: [DCIS, Other]

split: {test: 0.2, validation: 0.2}

model:
  name: ER patch model
  version: "1"
  backbone: inception_v3
  weights: random
  tiles: {size: 512, mpp: 2.0, minimum: 4}   # 5x; a patch is a millimetre wide
  stain: {reference: reference.svs}          # a development slide, never a test slide
  ensemble: 10
  training:
    batch_size: 32
    epochs: 50                # our choice, not the paper's
    steps_per_epoch: 10000
    batch_norm_momentum: 0.01 # TensorFlow's decay of 0.99
    optimiser:
      name: rmsprop           # decay 0.9, epsilon 1, momentum 0.9
      learning_rate: 0.0055
      weight_decay: 0.00004
      decay: {factor: 0.9, every: 200000}
    augmentation: {orientations: true, brightness: 0.25, saturation: 0.25, hue: 0.04, contrast: 0.75}

stage_2:
  cases: {file: cases.csv, id: case_id}
  reference: er_status

acceptance:
  - {id: P-1, biomarker: ER, metric: invasive_auc, at_least: 0.90}
  - {id: P-2, biomarker: ER, metric: biomarker_auc, at_least: 0.80}
