# The clinical study of Arslan et al. on TCGA-BRCA: the bundle that tcga-brca-selection.yaml chose is fine-tuned and
# given new thresholds on 40% of the cases of 28 other labs, and then tested on the rest.
kind: clinical
id: TCGA-BRCA-CALIBRATION
title: Clinical performance for ER, PR and HER2 on TCGA-BRCA, after calibration
seed: 1
intended_use: Research on predicting ER, PR and HER2 status from H&E slides of breast cancer. Not for patients.
specimen_type: Diagnostic FFPE slides of primary breast carcinoma
deviations:
  - The acceptance limits are an illustration. Set your own before you run the study.

cases:
  file: nationwidechildrens.org_clinical_patient_brca.txt
  id: bcr_patient_barcode
  site: tissue_source_site
  include:
    tissue_source_site: [3C, 4H, 5T, A1, A7, A8, AC, AN, AQ, B6, BH, C8, E2, E9,
                         GI, GM, JL, LD, LL, LQ, OK, OL, PE, UL, UU, WT, XX, Z7]

device:
  bundle: runs/selection/bundle
  slides:                       # as gdc-client lays them out: slides/ID/FILENAME
    file: gdc_manifest.txt
    id: filename
    id_pattern: TCGA-..-....
    folder: slides
    path: [id, filename]
    include:
      filename: {matches: '^TCGA-..-....-01'}   # primary tumours
    exclude_unscored: The GDC has no diagnostic slide of the primary tumour.

biomarkers:
  ER: {reference: er_status_by_ihc, population_ratio: 4.24}
  PR: {reference: pr_status_by_ihc, population_ratio: 2.12}
  HER2:
    reference: [her2_fish_status, her2_status_by_ihc]   # the first conclusive one counts
    population_ratio: 0.17
    calls: negative-only
    secondary_references: {ISH: her2_fish_status}

split: {calibration: 0.4, fine_tune: 0.5}
fine_tuning: {epochs: 5, steps_per_epoch: 100, batch_size: 64}
thresholds: {method: empirical, target_accuracy: 0.90}
sample_size: {margin: 0.05, confidence: 0.95}

subgroups:
  age: {column: age_at_diagnosis, edges: [29, 42, 54, 66, 78, 90]}
  subtype: {derived: molecular-subtype}
  lab: {column: tissue_source_site}
  stage: {column: ajcc_pathologic_tumor_stage, derived: overall-stage}
  ethnicity: {column: race}

acceptance:
  - {id: ER-1, biomarker: ER, metric: accuracy, at_least: 0.80}
  - {id: ER-2, biomarker: ER, metric: trr, at_least: 0.50}
  - {id: ER-3, biomarker: ER, metric: false_negative_rate, at_most: 0.10}
  - {id: PR-1, biomarker: PR, metric: accuracy, at_least: 0.75}
  - {id: PR-2, biomarker: PR, metric: trr, at_least: 0.30}
  - {id: PR-3, biomarker: PR, metric: false_negative_rate, at_most: 0.10}
  - {id: HER2-1, biomarker: HER2, metric: npv, at_least: 0.85}
  - {id: HER2-2, biomarker: HER2, metric: false_negative_rate, at_most: 0.30}
  - {id: HER2-3, biomarker: HER2, metric: trr, at_least: 0.30}
