# Explains the model that brca-m2c-tumour.yaml trains, whose record must be in the folder `tumour`.
kind: explanation
id: BRCA-M2C-EXPLANATION
title: Lymphocytes and clusters, for the BRCA-M2C tumour model
seed: 1

bundle: tumour/bundle
patches: {file: patches.csv, id: patient, slide: slide, path: path, label: concept}

concepts:                     # from the published cell labels
  Lymphocytes: {labels: lymphocytes}      # five or more in the patch
  Dense tumour:                           # a control
    labels: dense tumour                  # twenty or more tumour cells, and fewer than five lymphocytes
    against: {labels: no tumour}          # most random patches are tumour too, so these are the ones with no tumour cell

acceptance:
  - {id: X-1, concept: Dense tumour, class: tumour, metric: tcav, at_least: 0.5}
