kind: precision
id: PRECISION-001
title: Repeatability and reproducibility of ER calls
seed: 1
synthetic: true
intended_use: Predicts ER status from H&E slides, so that a definite call can replace a lab test.
specimen_type: FFPE resections of primary invasive breast carcinoma
deviations: []
device:
  name: Sample model
  version: '1.0'
  scores:
    file: scans.csv
    id: case_id
    slide: scan
    columns: {ER: ER}
factors: [site, scanner, operator]
biomarkers:
  ER:
    thresholds: {negative: 0.2, positive: 0.65}
acceptance:
- {id: ER-1, biomarker: ER, metric: agreement, across: repeats, at_least: 0.45, rationale: A rescan should not change the
    call.}
- {id: ER-2, biomarker: ER, metric: agreement, across: scanner, at_least: 0.42, rationale: Labs own different scanners.}
- {id: ER-3, biomarker: ER, metric: positive_agreement, across: site, at_least: 0.42, rationale: Therapy must not depend
    on the lab.}
- {id: ER-4, biomarker: ER, metric: negative_agreement, across: site, at_least: 0.38, rationale: Therapy must not depend
    on the lab.}
- {id: ER-5, biomarker: ER, metric: opposite_call_rate, at_most: 0.18, rationale: One of two opposite calls is wrong.}
- {id: ER-6, biomarker: ER, metric: score_sd, at_most: 0.14, rationale: Under a tenth of the grey zone.}
