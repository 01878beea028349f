# The model selection study of Arslan et al. on TCGA-BRCA: 72 models, on the labs that the clinical study leaves out.
# It needs the GDC's slides, its clinical table, and a tumour model. The manual's page on TCGA has the steps.
kind: selection
id: TCGA-BRCA-SELECTION
title: Model selection for ER, PR and HER2 on TCGA-BRCA
seed: 1
intended_use: Research on predicting ER, PR and HER2 status from H&E slides of breast cancer. Not for patients.
specimen_type: Diagnostic FFPE slides of primary breast carcinoma
deviations:
  - The paper also trained on a commercial cohort, and started from weights trained on private slides.
  - The paper states no resolution, optimiser, length of training or exact rule for the winner. These are our choices.

cases:
  file: nationwidechildrens.org_clinical_patient_brca.txt
  id: bcr_patient_barcode
  site: tissue_source_site
  exclude:
    tissue_source_site: [3C, 4H, 5T, A1, A7, A8, AC, AN, AQ, B6, BH, C8, E2, E9,
                         GI, GM, JL, LD, LL, LQ, OK, OL, PE, UL, UU, WT, XX, Z7]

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

device:
  name: TCGA-BRCA receptor model
  version: "1"
  tiles: {size: 256, mpp: 0.5, minimum: 10}
  stain: {reference: reference.svs}           # a well-stained slide from one of these labs
  tumour: {bundle: runs/tumour/bundle}        # or none

grid:
  backbones: [resnet34, densenet121]
  decoders: [ae, vae]
  best_epoch: [auc, trr]
repeats: 3
split: {validation: 0.15, test: 0.15}

training: {epochs: 20, steps_per_epoch: 500, batch_size: 64, tiles_per_slide: 500}
thresholds: {method: empirical, target_accuracy: 0.90}
winner:
  weights: {accuracy: 1, trr: 1, ppv: 1, npv: 1}

acceptance:                   # better than chance; the clinical study asks for more
  - {id: ER-1, biomarker: ER, metric: auc, at_least: 0.50}
  - {id: PR-1, biomarker: PR, metric: auc, at_least: 0.50}
  - {id: HER2-1, biomarker: HER2, metric: auc, at_least: 0.50}
