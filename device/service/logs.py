"""The ordinary log. It names jobs and routes, and never a file, a UID or a patient."""

import logging
import traceback

log = logging.getLogger("greyzone.service")


def log_failure(what: str, error: Exception, quotable: type[Exception] | None = None) -> None:
    """An error's own text can quote a request, so only its kind and its place in the code are kept."""
    if quotable and isinstance(error, quotable):
        log.error("%s. %s", what, error)
    else:
        cause = getattr(error, "strerror", None) or getattr(error, "sqlite_errorname", None) or type(error).__name__
        log.error("%s: %s\n%s", what, cause, "".join(traceback.format_tb(error.__traceback__)).rstrip())
