"""What a reader decided that the user should hear of. By default it goes to standard error."""

import logging

LOGGER = logging.getLogger("jaxdoe.files")


def note(text: str) -> None:
    LOGGER.warning(text)
