"""What was computed from slides, kept so that a study resumes and a second run scores nothing."""
