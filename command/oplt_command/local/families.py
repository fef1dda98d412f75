"""Each family of a model as if it were a model, for the commands that measure one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from oplt import Example, LabelInfo, Settings
from oplt.data.answer import Answer
from oplt.data.families import EXACTLY_ONE, Families, Family, families_of
from oplt_command.rankers import Ranker, Ranking
from oplt_command.terminal import show


def by_family(model: Ranker) -> dict[str | None, Ranker]:
    """By name, those that have labels. A model without families is itself under None."""
    families = families_of(model.settings.get("families", ""), model.settings["one_label"])
    if families is None:
        return {None: model}
    listed = model.labels()
    parts = {family.name: OneFamily(model, families, family, listed) for family in families.all}
    return {name: part for name, part in parts.items() if part.labels()}


def judged(
    settings: Settings, example: Example, ranking: Sequence[tuple[Any, float]]
) -> Iterator[tuple[str | None, tuple[str, ...], list[str]]]:
    """Each family whose full labels the example gives, with those and its part of the ranking.

    The ranking must have `alternatives`. A model without families has one, which is named None.
    """
    ranked, families = [str(label) for label, _ in ranking], settings.label_families
    if families is None:
        if not example.partial:
            yield None, example.labels, ranked
        return
    answer = Answer(example.labels, example.rejected, example.partial)
    for family, part in families.split(answer).items():
        own = [label for label in ranked if families.of(label) == family]
        # An example with no label at all also speaks of an unnamed family that nobody uses.
        if not part.partial and (family.name or part.labels or own):
            yield family.name, part.labels, own


def show_heading(family: str | None) -> None:
    if family is not None:
        show()
        show(f"The family {family}" if family else "The labels of no family")


def output_of(family: str | None, path: Path) -> Path:
    return path.with_stem(f"{path.stem}-{quote(family, ' ')}") if family else path


class OneFamily:
    """A `Ranker`."""

    def __init__(
        self, model: Ranker, families: Families, family: Family, listed: list[LabelInfo]
    ) -> None:
        self._model, self._families, self._family = model, families, family
        self._labels = [info for info in listed if families.of(info.label) == family]
        self.n_examples, self.is_required = model.n_examples, family.rule == EXACTLY_ONE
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

    def taxonomy(self) -> dict[str, list[str]]:
        links = self._model.taxonomy().items()
        return {label: own for label, own in links if self._families.of(label) == self._family}
