kind: comparison
id: COMPARISON-001
title: Version 1.2 against the cleared and the previous version
seed: 1
intended_use: Predicts ER status from H&E slides, so that a definite call can replace a lab test.
specimen_type: FFPE resections of primary invasive breast carcinoma
deviations: []
cases: {file: cases.csv, id: case_id}
device:
  name: Sample model
  version: '1.2'
  scores:
    file: candidate.csv
    id: case_id
    columns: {ER: ER}
baselines:
  cleared:
    name: Sample model
    version: '1.0'
    scores:
      file: cleared.csv
      id: case_id
      columns: {ER: ER}
    thresholds:
      ER: {negative: 0.2, positive: 0.65}
  previous:
    name: Sample model
    version: '1.1'
    scores:
      file: previous.csv
      id: case_id
      columns: {ER: ER}
    thresholds:
      ER: {negative: 0.2, positive: 0.65}
biomarkers:
  ER:
    reference: ER
    reference_method: Immunohistochemistry
    cutoff: At least 1% of tumour nuclei stained
    thresholds: {negative: 0.2, positive: 0.65}
acceptance:
- {id: ER-1, biomarker: ER, metric: accuracy, margin: 0.2, rationale: Within the spread between labs.}
- {id: ER-2, biomarker: ER, metric: trr, margin: 0.2, rationale: A few more lab tests are a cost and no harm.}
- {id: ER-3, biomarker: ER, metric: false_negative_rate, margin: 0.2, rationale: A false negative withholds therapy.}
- {id: ER-4, biomarker: ER, metric: false_positive_rate, margin: 0.2, rationale: A false positive gives therapy in vain.}
- {id: ER-5, biomarker: ER, metric: auc, margin: 0.2, baselines: cleared, rationale: Ranking must not drift from what was
    cleared.}
