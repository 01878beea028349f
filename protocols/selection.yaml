# yaml-language-server: $schema=protocol.schema.json
# Trains a grid of models, chooses one by the rule under `winner`, and leaves it in the record's `bundle` folder.
# The slides beside this file are synthetic, and the settings are tiny so that it runs in about a minute.
kind: selection
id: SELECTION-001
title: Choosing an ER model, on synthetic slides
seed: 1
intended_use: A demonstration on synthetic slides. Not for patients.

cases: {file: cohort/cases.csv, id: case_id, site: site}
slides: {file: cohort/slides.csv, id: case_id, path: path}

biomarkers:
  ER: {reference: ER}         # add population_ratio to draw validation and test sets at that ratio

device:                       # what the winners become
  name: ER model
  version: "1"
  tiles: {size: 64, mpp: 1.0} # real slides: 256 pixels at 0.5
  stain: {reference: cohort/slides/SYN-A-0001-A.svs}
  tumour: none                # or {bundle: DIR}, from a patch study

grid:                         # every combination
  backbones: [test_resnet]    # any timm models, such as resnet34 and densenet121
  weights: random             # or pretrained, or a safetensors file for each backbone
  decoders: [ae, vae]
  best_epoch: [auc, trr]      # these share one training
repeats: 2                    # each on a split of its own

split: {validation: 0.2, test: 0.2, hold_out_sites: false}

training:
  epochs: 3
  steps_per_epoch: 20
  batch_size: 32
  optimiser: {learning_rate: 0.003}

thresholds: {method: empirical, target_accuracy: 0.90}   # fitted on each model's validation set

winner:                       # the best weighted mean of test metrics, over the repeats
  weights: {accuracy: 1, trr: 1, ppv: 1, npv: 1}
  at_least: {accuracy: 0.70}

acceptance:                   # the winner on its test set, judged on the lower confidence bound
  - {id: ER-1, biomarker: ER, metric: auc, at_least: 0.55}
