"""Protocol files: how they are read, and a strict model for each kind."""
