"""The record of the study that validated the bundle. Whoever starts the service has verified it."""

from device.schema import Frozen


class Evidence(Frozen):
    """A sound record of a study that tested this bundle and passed, approved by a trusted key."""

    record: str
    """Its hash, as `greyzone verify` and each page of its report print it."""
    study: str
    """The id of its protocol."""
    kind: str
    biomarkers: list[str]
    """Those that its criteria are about. It shows nothing for any other."""
    approved_by: list[str]
    synthetic: bool
    """It was run on synthetic data, and so says nothing about patients."""
    bundle_digest: str
