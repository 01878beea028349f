"""Records: the evidence of one run, written once."""
