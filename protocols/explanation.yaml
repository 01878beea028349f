# yaml-language-server: $schema=protocol.schema.json
# Asks what a frozen model has learnt: which concepts move it, which kinds of patch it tells apart, and where it looks.
kind: explanation
id: EXPLANATION-001
title: What an ER patch model has learnt, on synthetic slides
seed: 1

bundle: bundle                # of timm networks that score each tile, as selection and patch studies train
explain: [ER]                 # biomarkers; leave this out to explain the bundle's tumour model

slides:
  file: cohort/annotated.csv
  id: case_id
  path: path
  annotations: concepts       # regions that mark examples of concepts
patches_per_slide: 60

concepts:                     # labels of regions, or {folder: a folder of patches}
  Small nuclei: {labels: small nuclei}  # planted: this is how ER-positive tumour looks on the synthetic slides
  Cell borders:                         # plain to see, and unrelated to ER
    labels: cell borders
    against: {labels: no cell borders}  # other tumour: against random tissue, the concept would also mean "tumour"

tcav: {repeats: 20, examples: 100}
clusters: {count: 10}
heatmaps: 4

acceptance:
  - {id: X-1, biomarker: ER, concept: Small nuclei, class: positive, metric: tcav, at_least: 0.9}
  - {id: X-2, biomarker: ER, concept: Cell borders, class: positive, metric: tcav_strength, at_most: 0.2}
