"""`type: continuous`: a measured quantity, such as the percentage of cells that stain."""
