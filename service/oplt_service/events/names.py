"""Model names, which become parts of URLs, Redis keys and file paths."""

import re

from oplt import InputError

DEFAULT_MODEL = "default"
NAME_PATTERN = "^[A-Za-z0-9]([A-Za-z0-9_.-]{0,62}[A-Za-z0-9_-])?$"


def is_model_name(name: str) -> bool:
    """
    >>> [is_model_name(name) for name in ("yso-en", "v1.2", "..", "a/b", "a}b", "a\\n")]
    [True, True, False, False, False, False]
    """
    return re.fullmatch(NAME_PATTERN, name) is not None


def check_model_name(name: str) -> str:
    if not is_model_name(name):
        raise InputError(
            "name",
            "a model's name is 1 to 64 ASCII letters, digits, dots, dashes or underscores; "
            "it starts with a letter or digit and does not end with a dot",
        )
    return name
