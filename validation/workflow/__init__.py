"""The verbs: each takes a protocol or a record through one step of its life."""
