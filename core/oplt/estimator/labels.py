"""An estimator's methods for its labels and its vocabulary."""

import os
from collections.abc import Iterable, Mapping
from typing import IO, Any

from oplt import edits
from oplt.concept import Concept, check_concepts
from oplt.editions import Edition, with_dropped
from oplt.encoder import embed_concepts
from oplt.example import as_labels
from oplt.formats.vocabulary import concepts_from
from oplt.labels.editing import check_names
from oplt.model import Model
from oplt.results import Label, LabelInfo

File = str | os.PathLike[str] | IO[bytes]


class LabelMethods:
    _model: Model

    def rename_label(self, label: Label, to: Label) -> None:
        """Scores stay as they are, and feedback under the old name follows the label.

        Args:
            label: Its present name. Like each edit, it raises `ConflictError` for a former one.
            to: A name that no other label has had.

        >>> model.rename_label("icing", "frosting")
        """
        self._edit(edits.Rename(label, to))

    def merge_labels(self, labels: Iterable[Label], into: Label) -> None:
        """Make one label of several. It is predicted wherever any of them was.

        Args:
            labels: The labels to merge.
            into: One of them, another label that is not retired, or a new name.

        >>> model.merge_labels(["cake", "icing"], into="baking")
        """
        self._edit(edits.Merge(as_labels("labels", labels), into))

    def retire_label(self, label: Label) -> None:
        """Stop predicting a label. It goes on learning, so that it can be restored.

        Args:
            label: A label of the model.

        >>> model.retire_label("icing")
        """
        self._edit(edits.Retire(label))

    def restore_label(self, label: Label) -> None:
        """Predict a retired label again.

        Args:
            label: A label of the model.

        >>> model.restore_label("icing")
        """
        self._edit(edits.Restore(label))

    def _edit(self, edit: edits.LabelEdit) -> None:
        check_names(self._model.labels, edit)
        self._model.edit(edit)

    def import_vocabulary(
        self, names: Mapping[Any, Concept | str | None], *, teach: bool = False
    ) -> None:
        """Give labels their display names.

        Args:
            names: By label. None retires one, until it is given a name again.
            teach: Whether each new label learns its name, to be suggested before its first example.

        >>> model.import_vocabulary({"gnd:17": "Puff pastry"}, teach=True)
        """
        self._import(check_concepts(names), teach)

    def load_vocabulary(
        self,
        vocabulary: File | Mapping[Any, Concept | str | None],
        *,
        language: str | None = None,
        teach: bool | None = None,
        retire_dropped: bool = False,
        dry_run: bool = False,
    ) -> Edition:
        """Load a whole vocabulary, or a new edition of it, and say what that changes.

        A concept that is deprecated, or has no name, is retired until an edition names it again.
        One with a single replacement is merged into it, which cannot be undone. An edition that
        lists under 5% of the model's labels is reported as unrelated, and may not retire the rest.

        Args:
            vocabulary: A file that `oplt.formats.read_concepts` reads; or by label a `Concept`, a
                name, or None to retire it.
            language: That of the display names.
            teach: Whether each new label learns its names. Unset, it follows `teach_names`.
            retire_dropped: Retire the labels that the last edition listed and this one does not.
            dry_run: Change nothing.

        >>> pastry = Concept("Puff pastry", synonyms=["millefeuille"])
        >>> model.load_vocabulary({"gnd:17": pastry}).added
        ['gnd:17']
        >>> [label for label, score in model.rank_one("A millefeuille", k=1)]
        ['gnd:17']
        """
        concepts = concepts_from(vocabulary, language)
        edition = self._model.labels.compare(concepts)
        if not dry_run:
            concepts = with_dropped(concepts, edition) if retire_dropped else concepts
            self._import(
                concepts, self._model.recipe.settings.teach_names if teach is None else teach
            )
        return edition

    def _import(self, concepts: Mapping[str, Concept], teach: bool) -> None:
        self._model.edit(
            edits.Vocabulary.of(embed_concepts(self._model.recipe.settings, concepts), teach)
        )

    @property
    def concepts(self) -> dict[str, Concept]:
        """A copy of the whole vocabulary, which `oplt.formats.write_concepts` can export."""
        labels = self._model.labels
        return {label: labels.concept(label) for label in labels.listed()}

    def concept(self, label: Label) -> Concept:
        """What the vocabulary says of a label, such as its name in another language.

        Args:
            label: As a ranking gives it. One that the vocabulary lacks gets an empty concept.

        >>> model.import_vocabulary({"bread": Concept(names={"en": "Bread", "de": "Brot"})})
        >>> model.concept("bread").name_in("de")
        'Brot'
        """
        return self._model.labels.concept(str(label))

    @property
    def vocabulary(self) -> dict[str, str | None]:
        """A copy of the display names, with None for each label that a vocabulary retired."""
        return self._model.labels.display_names()

    def label_info(self, label: Label) -> LabelInfo:
        """What the model knows of a label. Raises `UnknownLabelError` if it has none of this name.

        Args:
            label: Its present name, or a former one.

        >>> model.label_info("bread")
        LabelInfo(label='bread', name=None, examples=1, retired=False)
        """
        return self._model.labels.info(self._model.labels.number(label, hint=False))

    def list_labels(
        self, search: str = "", *, offset: int = 0, limit: int | None = None
    ) -> tuple[int, list[LabelInfo]]:
        """How many labels match, and a page of them.

        Args:
            search: Text that a label or its display name must hold. Those that equal it come
                first, then those that start with it; within each, the most used.
            offset: How many to skip.
            limit: The most to give.

        >>> [info.label for info in model.list_labels("c")[1]]
        ['cake', 'icing']
        """
        return self._model.labels.page(search, offset, limit)
