"""The errors that a user's mistake can raise. None of them repeats an example's text."""


class OpltError(Exception):
    """The base of every error that names a cause which the user can mend."""


class InputError(OpltError, ValueError):
    """An example, a setting or an argument breaks a rule.

    >>> str(InputError("labels[0]", "must not be blank"))
    'labels[0]: must not be blank'
    """

    def __init__(self, field: str, rule: str) -> None:
        super().__init__(field, rule)
        self.field = field
        self.rule = rule

    def __str__(self) -> str:
        return f"{self.field}: {self.rule}" if self.field else self.rule

    def within(self, place: str) -> "InputError":
        """The same error, for an input that is one of many."""
        return type(self)(f"{place}.{self.field}" if self.field else place, self.rule)


class UnknownLabelError(InputError):
    """The model has no label of this name."""


class ConflictError(InputError):
    """A change is well formed, but the model's present state rules it out."""


class ModelFileError(OpltError, ValueError):
    """A model file is cut, damaged, of a newer format, or no model file at all."""


class NewerModelFileError(ModelFileError):
    """A later release wrote the file. It is not damaged, and opens once oplt is upgraded."""


def check_version(part: str, found: int, known: int) -> None:
    if found > known:
        raise NewerModelFileError(
            f"{part} has format version {found}, and this oplt reads up to {known}; upgrade oplt"
        )
