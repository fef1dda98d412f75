"""Frozen records whose fields pydantic checks: settings, recipes and planners' options."""

import difflib
import numbers
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from functools import cache
from typing import Annotated, Any, Literal

from oplt.errors import InputError


def checked(
    default: Any,
    help: str = "",
    *,
    choices: tuple[str, ...] = (),
    low: float | None = None,
    high: float | None = None,
    live: bool = False,
) -> Any:
    """A field with its rules. `live` marks a setting that may change after a model has learned."""
    rules = {"help": help, "choices": choices, "low": low, "high": high, "live": live}
    return field(default=default, metadata=rules)


@dataclass(frozen=True)
class Checked:
    def __post_init__(self) -> None:
        for one in filter(lambda one: one.metadata, fields(self)):
            value = getattr(self, one.name)
            # The default is sound, and most records hold little else.
            if value is not one.default:
                object.__setattr__(self, one.name, _check(one, value))

    @classmethod
    def check_names(cls, data: Mapping[str, Any], noun: str) -> None:
        """Raise `InputError` for a name that is no field.

        Args:
            data: Values by name.
            noun: What a field is called in the message.

        >>> Checked.check_names({}, "a setting")
        """
        names = [one.name for one in fields(cls)]
        for name in (str(name)[:40] for name in data if name not in names):
            near = difflib.get_close_matches(name, names, n=1)
            advice = (
                f"did you mean {near[0]}?" if near else f"they are {', '.join(names) or 'none'}"
            )
            raise InputError(ascii(name), f"is not {noun}; {advice}")


def _check(one: Field[Any], value: object) -> Any:
    # NumPy's numbers and 3.0 are numbers too, which pydantic's strict mode would refuse.
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        value = int(value) if value % 1 == 0 else float(value)  # type: ignore[call-overload]
    try:
        return _adapter(one).validate_python(value, strict=True)
    except ValueError:
        choices, low, high = (one.metadata[rule] for rule in ("choices", "low", "high"))
        if choices:
            raise InputError(one.name, f"must be one of {', '.join(choices)}") from None
        noun = "an integer" if one.type in (int, int | None) else "a number"
        rule = "true or false" if one.type is bool else f"{noun} from {low} to {high}"
        rule = "a string" if one.type == str | None else rule
        raise InputError(one.name, f"must be {rule}") from None


@cache
def _adapter(one: Field[Any]) -> Any:
    import pydantic  # It takes a tenth of a second, which `import oplt` must not.

    rules = one.metadata
    kind = Literal[rules["choices"]] if rules["choices"] else one.type
    bounded: Any = Annotated[kind, pydantic.Field(ge=rules["low"], le=rules["high"])]
    return pydantic.TypeAdapter(bounded)
