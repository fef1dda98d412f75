"""Each family of a model as if it were a model, for `oplt evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from oplt import Example, LabelInfo
from oplt.data.answer import Answer
from oplt.data.families import Families, Family, families_of
from oplt_command.rankers import Ranker, Ranking


def by_family(model: Ranker) -> dict[str | None, Ranker]:
    """By name, those that have labels. A model without families is itself under None."""
    families = families_of(model.settings.get("families", ""), model.settings["one_label"])
    if families is None:
        return {None: model}
    listed = model.labels()
    parts = {family.name: OneFamily(model, families, family, listed) for family in families.all}
    return {name: part for name, part in parts.items() if part.labels()}


class OneFamily:
    """A `Ranker`."""

    def __init__(
        self, model: Ranker, families: Families, family: Family, listed: list[LabelInfo]
    ) -> None:
        self._model, self._families, self._family = model, families, family
        self._labels = [info for info in listed if families.of(info.label) == family]
        self.n_examples = model.n_examples
        self.settings = model.settings | {"one_label": family.is_exclusive}

    def narrowed(self, example: Example) -> Example:
        """With this family's labels alone. It is partial if it says nothing of the family."""
        parts = self._families.split(Answer(example.labels, example.rejected, example.partial))
        return replace(example, **parts.get(self._family, Answer((), (), True))._asdict())

    def rank(self, examples: Sequence[Example], **options: Any) -> list[Ranking]:
        own = {"include": [self._family.mark], "alternatives": True}
        return self._model.rank(examples, **own | options)

    def labels(self) -> list[LabelInfo]:
        return self._labels

    def has(self, label: str) -> bool:
        return self._model.has(label)

    def names(self, label: str) -> dict[str, Any]:
        return self._model.names(label)

    def taxonomy(self) -> dict[str, list[str]]:
        links = self._model.taxonomy().items()
        return {label: own for label, own in links if self._families.of(label) == self._family}
