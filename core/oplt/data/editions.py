"""Loading an edition of a vocabulary: what it changes, what is taught and what is refused."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from oplt.data.concept import Concept
from oplt.data.edits import Vocabulary
from oplt.errors import ConflictError

# An edition that lists less than this share of a model's labels is likely another vocabulary.
_RELATED_SHARE = 0.05
PART = 5000
"""Concepts in one event of a service. Feedback waits while an event's are learned."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Edition:
    """How a vocabulary differs from the one that a model has.

    Args:
        added: The labels that it brings, or brings back.
        renamed: For each label whose display name changes, the old one and the new.
        changed: The labels of which only something else changes, such as a synonym.
        deprecated: Those that it retires, each with its replacement or None.
        dropped: Those that it no longer lists. They stay as they are, unless retired.
        matched: How many of the model's labels it lists.
        compared: Out of how many.

    >>> _ = model.load_vocabulary({"bread": "Bread", "cake": "Cake"})
    >>> edition = model.load_vocabulary({"bread": "Loaves", "tea": "Tea"}, dry_run=True)
    >>> edition.added, edition.renamed, edition.dropped
    (['tea'], {'bread': ('Bread', 'Loaves')}, ['cake'])
    """

    added: list[str]
    renamed: dict[str, tuple[str, str]]
    changed: list[str]
    deprecated: dict[str, str | None]
    dropped: list[str]
    matched: int
    compared: int

    @property
    def is_unrelated(self) -> bool:
        """Whether it lists almost none of the model's labels, as when its ids have another form."""
        return self.matched < _RELATED_SHARE * self.compared


def edits_to_load(
    concepts: Mapping[str, Concept],
    edition: Edition,
    *,
    teach: bool | None,
    teach_names: bool,
    retire_dropped: bool,
    part: int | None = None,
) -> list[Vocabulary]:
    """The edits that load an edition, of `part` concepts each. Every front applies these.

    `edition` is what `compare` gave for the concepts, and `teach_names` is the model's setting.
    """
    entries = dict(concepts)
    if retire_dropped and edition.dropped:
        if edition.is_unrelated:
            rule = f"lists only {edition.matched} of {edition.compared} of the model's labels"
            advice = "to retire nearly all, list them in it without a name"
            raise ConflictError("vocabulary", f"{rule}; {advice}", code="unrelated_vocabulary")
        entries |= dict.fromkeys(edition.dropped, Concept(deprecated=True))
    # A replacement comes before the label that it replaces. In a later part it would already have
    # that label's leaf, and so would not be taught its names.
    ordered = sorted(entries.items(), key=lambda entry: entry[1].deprecated)
    total, teach = len(ordered) or 1, teach_names if teach is None else teach
    size = part or total
    return [Vocabulary.of(dict(ordered[at : at + size]), teach) for at in range(0, total, size)]


def compare(
    old: Mapping[str, Concept],
    new: Mapping[str, Concept],
    labels: Collection[str],
    former: Mapping[str, str],
) -> Edition:
    """`labels` are those that the model predicts.

    `former` has what labels have become by a rename or a merge. Those are not dropped.
    """
    added, renamed, changed, deprecated = [], {}, [], {}
    for label, concept in new.items():
        before = old.get(label)
        if concept.deprecated:
            if not (before and before.deprecated and before.replaced_by == concept.replaced_by):
                deprecated[label] = concept.replaced_by
        elif before is None or before.deprecated:
            added.append(label)
        elif before.name != concept.name:
            renamed[label] = str(before.name), str(concept.name)
        elif before != concept:
            changed.append(label)
    kept = {*new, *(concept.replaced_by for concept in new.values())}
    kept |= {present for name, present in former.items() if name in kept}
    return Edition(
        added=[label for label in added if label not in former],
        renamed=renamed,
        changed=changed,
        deprecated=deprecated,
        dropped=[label for label, was in old.items() if not (was.deprecated or label in kept)],
        matched=sum(label in kept for label in labels),
        compared=len(labels),
    )
