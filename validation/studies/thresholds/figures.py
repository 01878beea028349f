"""A fit has no figures but those of its endpoints."""
