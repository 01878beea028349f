"""Freezes a team's own weights and settings into a bundle, and describes one."""
