"""Informational messages on the `fastw2v` logger."""

import sys

# The command prints its own progress, so it disables this child logger.
STAGE_LOGGER = "fastw2v.stages"


def log_info(message: str) -> None:
    import logging  # Deferred, because the import is slow.

    logging.getLogger("fastw2v").info("%s", message)


def is_stage_logging_enabled() -> bool:
    logging = sys.modules.get("logging")  # If it is not imported, no handler exists.
    return logging is not None and logging.getLogger(STAGE_LOGGER).isEnabledFor(logging.INFO)


def log_stage(template: str, *values: object) -> None:
    """Logs one stage or epoch at INFO. `template` has `str.format` fields for `values`."""
    if is_stage_logging_enabled():
        sys.modules["logging"].getLogger(STAGE_LOGGER).info("%s", template.format(*values))
