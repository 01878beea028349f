"""From tables as people save them to checked cases, with reference labels, groups and sets."""
