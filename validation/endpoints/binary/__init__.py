"""`type: binary`: positive or negative, called by a pair of thresholds with a grey zone between them."""
