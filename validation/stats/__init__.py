"""Statistics as pure functions over arrays. docs/statistics.md gives the theory, and docs/evidence.md the tests."""
