"""The device as an HTTP service for laboratory systems and image archives. Needs the extra `serve`."""
