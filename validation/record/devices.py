"""What a record says about each model that was tested."""

from device.schema import Frozen


class Tested(Frozen):
    """A row of `devices.csv`."""

    role: str = "device"
    """Its part in the study, where there are several."""
    name: str
    version: str
    digest: str | None = None
    """The bundle that the verdict is about. A score table has none."""
    parent: str | None = None
    """The bundle that the protocol named, if the run derived this one from it."""
    synthetic: bool = False
    unverified: str | None = None
    """Why independence from training data could not be checked in full."""
    shared_sites: str | None = None
    """Test sites that also gave training data, which the protocol accepted."""
