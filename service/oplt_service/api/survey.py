"""What a file holds, and the signs that one of its columns has the wrong role."""

import re
from collections import Counter
from typing import Any

from oplt import Example, InputError
from oplt.data.layout import ROLES
from oplt.formats import Reader
from oplt.formats.header import Column, Header
from oplt.formats.order import LabelOrder
from oplt.formats.source import lacks, quoted
from oplt.formats.suggestions import cell_text
from oplt.model import Model

_FIRST, _VALUES, _VALUE_LENGTH, _COLUMNS = 5, 3, 80, 500
# With fewer rows, it may be chance that all cells differ or agree.
_ENOUGH = 20


class FileSurvey:
    """Give it a file's examples, in order."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.examples = self.erased = self.without_input = self.by_machine = self._with_rivals = 0
        self.labels, self.order = set[str](), LabelOrder()
        self.first: list[dict[str, Any]] = []

    def update(self, example: Example, *, is_erased: bool) -> None:
        self.examples += 1
        if is_erased:
            self.erased += 1
            return
        has_input = example.text or example.features or example.embedding or example.is_by_id
        self.without_input += not has_input
        self.by_machine += example.is_by_machine
        self._with_rivals += self._has_rivals(example)
        self.labels.update(example.labels)
        self.order.update(example)
        if len(self.first) < _FIRST:
            self.first.append(example.to_dict())

    def _has_rivals(self, example: Example) -> bool:
        settings = self._model.recipe.settings
        if len(example.labels) > 1 and (settings.one_label or settings.families):
            try:
                self._model.labels.check_one(example.labels, settings)
            except InputError:
                return True
        return False

    def warnings(self, reader: Reader) -> list[str]:
        origin, model = reader.origin, self._model
        found = [f"The file {lacks(origin.lacking)}."] if origin.lacking else []
        if self.without_input:
            found.append(f"{self.without_input:,} of {self.examples:,} rows have no text.")
        if self._with_rivals:
            rows = f"{self._with_rivals:,} of {self.examples:,} rows"
            found.append(f"{rows} have several labels where the model takes one, and are refused.")
        is_known = any(model.labels.find(label) is not None for label in self.labels)
        if self.labels and model.labels.names and not is_known:
            found.append("The model has none of these labels yet.")
        if header := origin.header:
            labels = [one for one, role in origin.roles.items() if role == "label_column"]
            answers = [_texts(header, one) for one in labels]
            for column, role in origin.roles.items():
                if doubt := _doubt(role, _texts(header, column), answers):
                    found.append(f"The column {quoted(column.name)} {doubt}.")
        return found


def columns_of(reader: Reader) -> list[dict[str, Any]]:
    """Those of a table, as far as it could be read."""
    if (header := reader.origin.header) is None:
        return []
    roles = reader.origin.roles
    used = {(at, one.path) for one in roles for at in one.places}
    unused = [one for one in header.columns() if (one.places[0], one.path) not in used]
    columns = sorted([*roles, *unused], key=lambda column: column.places[0])[:_COLUMNS]
    return [
        {
            "name": _printable(column.name),
            "role": "other" if roles.get(column) not in (None, *ROLES) else roles.get(column),
            "values": [
                _printable(text[:_VALUE_LENGTH])
                for text in [*dict.fromkeys(_texts(header, column))][:_VALUES]
            ],
        }
        for column in columns
    ]


def _doubt(role: str, texts: list[str], answers: list[list[str]]) -> str | None:
    counts = Counter(texts)
    if role == "id_column" and len(counts) < len(texts):
        return "repeats ids, and a later row replaces the earlier one of its id"
    if role == "text_column" and texts and not any(re.search(r"[^\W\d]", one) for one in texts):
        return "is read as text, but holds no words"
    if len(texts) < _ENOUGH:
        return None
    if role in ("text_column", "category_column") and texts in answers:
        return "repeats the labels, so the model would learn to copy it"
    if role == "category_column" and len(counts) > 0.9 * len(texts):
        return "is read as a category, but differs in nearly every row"
    # Sets of labels may well all differ, but single labels come again.
    is_single = not any(re.search(r"[|,;<\[]", one) for one in texts)
    if role == "label_column" and is_single and len(counts) > 0.9 * len(texts):
        return "gives nearly every row a label of its own"
    return None


def _texts(header: Header, column: Column) -> list[str]:
    return [*map(cell_text, header.cells(column))]


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
