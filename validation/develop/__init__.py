"""Making models: training, fine-tuning, alignment and synthetic cohorts."""
