kind: clinical
id: FORMAT-1
title: A synthetic study
seed: 1
cases:
  file: cases.csv
  id: id
  site: lab
device:
  name: model
  version: '1'
  scores:
    file: scores.csv
    id: id
    columns:
      ER: p
biomarkers:
  ER:
    reference: er
thresholds:
  method: empirical
  target_accuracy: 0.9
acceptance:
- id: A
  biomarker: ER
  metric: accuracy
  at_least: 0.8
split:
  calibration: 0.4
synthetic: true
subgroups:
  lab:
    column: lab
