"""Labelled patches: the files that they come from, the labels that regions give them, and their pixels."""
