"""How a stage checks what it reads from a model file."""

from typing import Any

from oplt.errors import ModelFileError


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ModelFileError(f"the model file is not valid: {what}")


def count(value: Any) -> int:
    require(type(value) is int and 0 <= value < 2**62, "a count is out of range")
    return int(value)


def within(values: Any, low: float, high: Any) -> bool:
    return bool(((values >= low) & (values <= high)).all())
