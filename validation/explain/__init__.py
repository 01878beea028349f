"""What a frozen model has learnt: the concepts that move it, and the kinds of patch that it tells apart."""
