"""Statistics as pure functions over arrays. docs/statistics.md gives the theory and the evidence for each."""
