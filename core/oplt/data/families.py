"""Families of labels: the setting `families`, and what an example says of each family.

The label `queue:billing` is of the family `queue`. Labels with no declared prefix make a last,
unnamed family. An example speaks only of the families that it mentions. The bare prefix `tags:` is
a *mark*, and no label: it says that no other label of that family applies.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from oplt.data.answer import Answer, amend
from oplt.errors import InputError

RULES = EXACTLY_ONE, AT_MOST_ONE, ANY = "exactly_one", "at_most_one", "any"
# Each has a model of its own, which every input passes through.
_MOST_FAMILIES = 32
_ENTRY = re.compile(r"\s*([^\s:=][^:=]{0,99}?)\s*=\s*([a-z_ -]+?)\s*")


class Family(NamedTuple):
    name: str
    rule: str

    @property
    def mark(self) -> str:
        return f"{self.name}:"

    @property
    def is_exclusive(self) -> bool:
        return self.rule != ANY


def parse_families(value: object) -> list[Family]:
    """
    >>> parse_families("queue=exactly one, tags=any")
    [Family(name='queue', rule='exactly_one'), Family(name='tags', rule='any')]
    """
    if isinstance(value, Mapping):
        value = ",".join(f"{name}={rule}" for name, rule in value.items())
    entries = filter(str.strip, value.split(",")) if isinstance(value, str) else [""]
    families = []
    for match in map(_ENTRY.fullmatch, entries):
        if not match or (rule := re.sub("[ -]", "_", match[2])) not in RULES:
            rules = ", ".join(RULES)
            raise InputError("families", f"must be like queue=exactly_one,tags=any, with {rules}")
        families.append(Family(match[1], rule))
    if len({family.name for family in families}) < len(families):
        raise InputError("families", "has a name twice; keep one")
    if len(families) > _MOST_FAMILIES:
        raise InputError("families", f"may be at most {_MOST_FAMILIES}")
    return families


def family_names(settings: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(family.name for family in parse_families(settings.get("families", "")))


@lru_cache(256)
def families_of(setting: str, one_label: bool) -> "Families | None":
    declared = parse_families(setting)
    return Families(declared, Family("", AT_MOST_ONE if one_label else ANY)) if declared else None


class Families:
    """
    >>> families = families_of("queue=exactly_one,tags=any", False)
    >>> for family, answer in families.split(Answer(("queue:sales", "tags:"), (), True)).items():
    ...     print(family.name, answer)
    queue Answer(labels=('queue:sales',), rejected=(), partial=True)
    tags Answer(labels=(), rejected=(), partial=False)
    """

    def __init__(self, declared: list[Family], unnamed: Family) -> None:
        self.declared, self.unnamed, self.all = declared, unnamed, [*declared, unnamed]
        self._by_mark = {family.mark: family for family in self.all}

    def of(self, label: object) -> Family:
        name, colon, _ = str(label).partition(":")
        return self._by_mark.get(name + colon, self.unnamed)

    def is_mark(self, label: object) -> bool:
        return isinstance(label, str) and label in self._by_mark

    def memory_share(self, max_memory: int) -> int:
        """That of each family's model. One more share is for all the labels and ids."""
        return max_memory // (len(self.all) + 1)

    def check(self, labels: Iterable[str]) -> None:
        """Refuse labels, by their present names, that break a rule."""
        taken: dict[Family, str] = {}
        for label in labels:
            family = self.of(label)
            if not family.is_exclusive or self.is_mark(label):
                continue
            if (other := taken.setdefault(family, label)) != label:
                pair = f"{other[:60]!r} and {label[:60]!r}"
                raise InputError("labels", f"holds {pair}, whose family allows one; keep one")

    def completed(self, labels: Iterable[str]) -> tuple[str, ...]:
        """All of a record's labels, with the mark of each declared family that has none."""
        given = tuple(labels)
        mentioned = set(map(self.of, given))
        return *given, *(family.mark for family in self.declared if family not in mentioned)

    def split(
        self, answer: Answer[Any], family_of: Callable[[Any], Family] | None = None
    ) -> dict[Family, Answer[Any]]:
        """What it says of each family. A complete one with no label says that none applies."""
        family_of, parts = family_of or self.of, {}
        is_blank = not (answer.labels or answer.rejected or answer.partial)
        mentioned = {label: family_of(label) for label in (*answer.labels, *answer.rejected)}
        for family in self.all if is_blank else dict.fromkeys(mentioned.values()):
            labels, rejected = (
                tuple(y for y in listed if mentioned[y] == family and y != family.mark)
                for listed in (answer.labels, answer.rejected)
            )
            if labels or family.rule != EXACTLY_ONE:
                is_partial = answer.partial and family.mark not in answer.labels
                parts[family] = Answer(labels, rejected, is_partial)
            elif rejected:
                parts[family] = Answer((), rejected, True)
        return parts

    def amend(
        self, earlier: Answer[str], later: Answer[str], identity: Callable[[str], Hashable]
    ) -> Answer[str]:
        """As `amend`, family by family."""
        parts = self.split(earlier)
        for family, part in self.split(later).items():
            before = parts.get(family)
            parts[family] = amend(before, part, family.is_exclusive, identity) if before else part
        is_partial = not parts or any(part.partial for part in parts.values())
        labels: list[str] = []
        for family, part in parts.items():
            needs_mark = not part.partial and (is_partial or not part.labels)
            labels += [*part.labels, *[family.mark] * needs_mark]
        rejected = (label for part in parts.values() for label in part.rejected)
        return Answer(tuple(labels), tuple(rejected), is_partial)


def regrouped(answer: Answer[str], old: Families | None, new: Families | None) -> Answer[str]:
    """An answer to a model with the `old` families, as one to a model with the `new`."""
    if old is None:
        is_whole = new is not None and not answer.partial
        return answer._replace(labels=new.completed(answer.labels)) if new and is_whole else answer
    labels = tuple(y for y in answer.labels if not old.is_mark(y) or (new and new.is_mark(y)))
    lacks_some = not old.split(answer).keys() >= set(old.declared)
    loses_all = bool(answer.labels) and not labels
    return Answer(
        labels, answer.rejected, answer.partial or (lacks_some and (loses_all or not new))
    )
