"""Logging without user data: job IDs, routes and stack frames, but no names, values or error messages."""

import logging
import traceback


def configure_logging() -> None:
    """Log to standard error, at INFO for birdbin and at WARNING for libraries."""
    logging.basicConfig(format="%(asctime)s %(levelname)s [%(process)d] %(message)s", level=logging.WARNING)
    logging.getLogger("birdbin").setLevel(logging.INFO)
    logging.getLogger("python_multipart").disabled = True  # it logs the contents of malformed uploads


def format_redacted_traceback(error: BaseException) -> str:
    """Return the last ten frames and the type of `error`, without its message, which may hold user data."""
    return "".join(traceback.format_tb(error.__traceback__, limit=-10)) + type(error).__name__
