"""The errors that a user's mistake can raise. None of them repeats an example's text."""

from typing import Self


class OpltError(Exception):
    """The base of every error that names a cause which the user can correct.

    Its `code` says what kind of error it is, and stays the same when the wording changes.

    >>> InputError("k", "must be 1 or more").code
    'invalid_input'
    """

    code = "error"

    def __init__(self, *args: object, code: str | None = None) -> None:
        super().__init__(*args)
        if code is not None:
            self.code = code


class InputError(OpltError, ValueError):
    """An example, a setting or an argument breaks a rule.

    Args:
        field: Where the fault is, or "" for the input as a whole.
        rule: What is wrong there, and how to correct it.
        code: A more exact code than that of the class.

    >>> str(InputError("labels[0]", "must not be blank"))
    'labels[0]: must not be blank'
    """

    code = "invalid_input"

    def __init__(self, field: str, rule: str, *, code: str | None = None) -> None:
        super().__init__(field, rule, code=code)
        self.field = field
        self.rule = rule

    def __str__(self) -> str:
        return f"{self.field}: {self.rule}" if self.field else self.rule

    def within(self, place: str) -> Self:
        """The same error, for the input at `place` among many.

        Args:
            place: The field that holds this one.

        >>> str(InputError("text", "is missing").within("X[3]"))
        'X[3].text: is missing'
        """
        field = f"{place}.{self.field}" if self.field else place
        return type(self)(field, self.rule, code=self.code)


class UnknownLabelError(InputError):
    """The model has no label of this name."""

    code = "unknown_label"


class ConflictError(InputError):
    """A change is well formed, but the model's present state rules it out."""

    code = "conflict"


class ModelFileError(OpltError, ValueError):
    """A model file is cut, damaged, of a newer format, or no model file at all."""

    code = "invalid_model_file"


class NewerModelFileError(ModelFileError):
    """A later release wrote the file. It is not damaged, and opens once oplt is upgraded."""

    code = "newer_format"


def check_version(part: str, found: int, known: int) -> None:
    if found > known:
        raise NewerModelFileError(
            f"{part} has format version {found}, and this oplt reads up to {known}; upgrade oplt"
        )
