"""One family of errors. Each message says where, what and what next, and is meant for the user."""


class GreyzoneError(Exception):
    """The work could not be done. Takes every problem found, so that all are reported at once."""

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


class InputError(GreyzoneError):
    """A file or option cannot be used as given."""


class IntegrityError(GreyzoneError):
    """A bundle, record or ledger is not what it was when it was written."""
