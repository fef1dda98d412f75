"""A concept: all that a vocabulary says of one label."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from oplt.data.example import check_embedding, check_name, check_string, embedding_text, entry_field
from oplt.errors import InputError

_LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{1,8})*")


@dataclass(slots=True)
class Concept:
    """What a vocabulary says of a label. Build one from untrusted data with `from_dict`.

    Args:
        name: The display name. Unset, it is the first of `names`.
        names: The preferred name by language code, as in `{"de": "Brot"}`.
        synonyms: Other names, in any language.
        description: A definition or a note on its scope.
        notation: Its code in a classification.
        broader: The labels above it.
        deprecated: Whether the label is retired, as one with no name is.
        replaced_by: The label that takes over what this deprecated one has learned.
        embedding: A vector for its name, from the caller's own encoder. It is not given back.

    >>> Concept("Bread", names={"de": "Brot"}, synonyms=["loaf"]).all_names()
    ['Bread', 'Brot', 'loaf']
    """

    name: str | None = None
    names: Mapping[str, str] = field(default_factory=dict)
    synonyms: Sequence[str] = ()
    description: str | None = None
    notation: str | None = None
    broader: Sequence[str] = ()
    deprecated: bool = False
    replaced_by: str | None = None
    embedding: Any = field(default=None, compare=False, repr=False)

    @classmethod
    def from_dict(cls, data: object) -> "Concept":
        """Check decoded JSON.

        Args:
            data: The fields by name. Those left out have their default.

        >>> Concept.from_dict({"names": {"DE": "Brot"}}).to_dict()
        {'name': 'Brot', 'names': {'de': 'Brot'}}
        """
        if not isinstance(data, Mapping):
            raise InputError("", 'must be a name, null, or an object such as {"name": "Bread"}')
        concept = cls()
        for name, value in data.items():
            if name not in _CHECKS:
                rule = f"is not a field of a concept; they are {', '.join(_CHECKS)}"
                raise InputError(entry_field("concept", name), rule)
            if value is not None:
                setattr(concept, name, _CHECKS[name](name, value))
        concept.name = concept.name or next(iter(concept.names.values()), None)
        concept.deprecated |= concept.name is None or concept.replaced_by is not None
        return concept

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, without the fields that have their default.

        >>> Concept(deprecated=True, replaced_by="gnd:17").to_dict()
        {'deprecated': True, 'replaced_by': 'gnd:17'}
        """
        data = {name: value for name in _STORED if (value := getattr(self, name))}
        if self.embedding is not None:
            data["embedding"] = embedding_text(self.embedding)
        return data

    def name_in(self, language: str | None) -> str | None:
        """The name in a language, or in another form of that language, or else the display name.

        Args:
            language: A code such as `de` or `en-GB`.

        >>> [Concept("Bread", names={"de": "Brot"}).name_in(code) for code in ("de-AT", "fi")]
        ['Brot', 'Bread']
        """
        code = language_code(language or "")
        base = code.partition("-")[0]
        related = (name for key, name in self.names.items() if key.partition("-")[0] == base)
        return self.names.get(code) or self.names.get(base) or next(related, self.name)

    def all_names(self) -> list[str]:
        """The display name, the names in each language and the synonyms, each once.

        >>> Concept("Bread", names={"en": "Bread"}).all_names()
        ['Bread']
        """
        return [*filter(None, dict.fromkeys([self.name, *self.names.values(), *self.synonyms]))]


def shown_names(concept: Concept, language: str | None) -> dict[str, str]:
    """What a prediction says beside a label."""
    names = {"name": concept.name_in(language), "notation": concept.notation}
    return {field: value for field, value in names.items() if value}


def language_code(text: str) -> str:
    return text.strip().lower().replace("_", "-")


def is_language(code: object) -> bool:
    return isinstance(code, str) and _LANGUAGE.fullmatch(language_code(code)) is not None


def check_concepts(given: object, field: str = "names") -> dict[str, Concept]:
    """A caller's vocabulary, in which each entry is a name, None, a `Concept` or its fields."""
    if not isinstance(given, Mapping):
        raise InputError(field, "must map each label to its display name, a Concept or None")
    concepts = {}
    for label, entry in given.items():
        try:
            concepts[check_name("", label)] = _check_entry(entry)
        except InputError as error:
            raise error.within(entry_field(field, label)) from None
    return concepts


def _check_entry(entry: object) -> Concept:
    if entry is None or isinstance(entry, str):
        name = _text("", entry or "")
        return Concept(name, deprecated=name is None)
    return Concept.from_dict(entry.to_dict() if isinstance(entry, Concept) else entry)


def _text(field: str, value: object) -> str | None:
    text = check_string(field, value)
    return text if text and not text.isspace() else None


def _names(field: str, value: object) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(map(is_language, value)):
        raise InputError(field, 'must map language codes to names, as in {"de": "Brot"}')
    return {language_code(code): name for code, name in value.items() if _text(field, name)}


def _list_of(check: Callable[[str, object], str | None]) -> Callable[[str, object], Any]:
    def check_list(field: str, value: object) -> tuple[str, ...]:
        if not isinstance(value, list | tuple):
            raise InputError(field, "must be an array of strings")
        return tuple(filter(None, dict.fromkeys([check(field, one) for one in value])))

    return check_list


def _flag(field: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(field, "must be true or false")
    return value


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "name": _text,
    "names": _names,
    "synonyms": _list_of(_text),
    "description": _text,
    "notation": _text,
    "broader": _list_of(check_name),
    "deprecated": _flag,
    "replaced_by": check_name,
    "embedding": check_embedding,
}
_STORED = [one.name for one in fields(Concept) if one.compare]
