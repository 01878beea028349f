"""An encoder's features on disk: those that other tools stored, and those that this one keeps."""
