# Trains a tumour model from outlined carcinoma. Name the record's `bundle` folder as the tumour model of
# another bundle, or of a selection study. The slide table is yours to supply.
kind: patch
id: TUMOUR-001
title: Tumour model
seed: 1

slides:
  file: annotated.csv
  id: case_id
  path: slide
  annotations: regions        # QuPath GeoJSON, ImageScope XML or ASAP XML

classes:
  tumour: [Tumor]
  other: [Stroma, DCIS, Normal]
  # unmarked: other           # if all the carcinoma is outlined, the rest of the tissue can serve as other

split: {test: 0.2, validation: 0.1}

model:
  name: Tumour model
  version: "1"
  backbone: resnet34.a1_in1k
  tiles: {size: 256, mpp: 0.5}
  stain: none
  training: {epochs: 10, steps_per_epoch: 500, batch_size: 64}

acceptance:
  - {id: T-1, metric: invasive_auc, at_least: 0.90}
  - {id: T-2, metric: invasive_sensitivity, at_least: 0.80}
