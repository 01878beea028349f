"""The forms in which a model can come. Each module reads one, and torch loads only when a file is opened."""
