"""What a model was taught: its history as the fold read it, without retries and refusals."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

from oplt import Example
from oplt.edits import LabelEdit
from oplt_service.events import Entry, Position
from oplt_service.replica.history import MissingEventsError
from oplt_service.replica.priority import PRIORITY
from oplt_service.replica.rebuild.history_filter import HistoryFilter
from oplt_service.replica.rebuild.imported import load_imported
from oplt_service.replica.rebuild.spool import Record
from oplt_service.replica.served import ServedModel

# Of entries that are read at a time. Sorting and freeing more examples would hold up predictions.
_RUN_BYTES = 2**15
_LACKS = {
    "import": "the model was imported, and what it had learned before is not listed",
    "gap": "the log once lost events, and the model was recovered across the gap",
}


class Taught(NamedTuple):
    position: Position
    number: int
    """The example's index in its event."""
    example: Example
    is_left_out: bool
    """Whether a rebuild has since taken it out of the model."""


class TaughtExamples:
    """Iterates over them in the log's order, with the names that their labels have now.

    Whether an example was a retry depends on all before it, so reading always starts at the start.
    """

    def __init__(self, served: ServedModel) -> None:
        self._history, self._model = served.history, served.model
        self.through = served.position  # Read first, so that the lineage covers it.
        self.last = self.through
        """Where reading stops. It may be lowered."""
        self._lineage = deepcopy(served.state.lineage)
        self._needs_labels = bool(served.state.n_skipped or self._model.labels.vocabulary)
        self._has_erased = bool(served.state.erasures)
        self.lacks = self._lineage.lacks and _LACKS[self._lineage.lacks]
        """Why some of what the model has learned is missing. A gap shows only once it is read."""

    def __iter__(self) -> Iterator[Taught]:
        found = _Found()
        # Only the imported model's labels tell what it refused, or what a name stood for.
        imported = self._needs_labels and load_imported(self._history.archive, self._lineage)
        labels = imported.labels if imported else None
        del imported
        reader = HistoryFilter(self._lineage, self._lineage.exclusions, found, labels)
        reader.erased_from = self._model.labels if self._has_erased else None
        reader.rollback.on_left_out = found.add_left_out
        for entries in self._entries():
            if self.lacks and (labels is None or self.lacks != _LACKS["import"]):
                reader.current = self._model
            reader.read(entries)
            reader.outcomes.clear()
            found.sort(key=lambda one: one[:2])
            for one in found:
                yield self._renamed(one)
                PRIORITY.yield_to_predictions()
            found.clear()

    def present_name(self, label: str) -> str:
        labels = self._model.labels
        number = labels.numbers.get(label)
        return label if number is None else str(labels.forms[number])

    def _entries(self) -> Iterator[list[Entry]]:
        cursor = self._lineage.after
        while cursor.position < self.last:
            try:
                entries, cursor = self._history.next(cursor, self.through)
            except MissingEventsError as missing:
                self.lacks = str(missing)
                entries, cursor = self._history.next_after_gap(cursor, self.through)
            run, size = [], 0
            for entry in (entry for entry in entries if entry.position <= self.last):
                run.append(entry)
                if (size := size + entry.size) >= _RUN_BYTES:
                    yield run
                    run, size = [], 0
            yield run

    def _renamed(self, one: Taught) -> Taught:
        example = one.example
        if not any(map(self._model.labels.is_former, example.labels + example.rejected)):
            return one
        labels = dict.fromkeys(map(self.present_name, example.labels))
        rejected = dict.fromkeys(map(self.present_name, example.rejected))
        kept = tuple(label for label in rejected if label not in labels)
        return one._replace(example=replace(example, labels=tuple(labels), rejected=kept))


class _Found(list[Taught]):
    """Unlike a rebuild's spool, it keeps every form of a record, as each was taught."""

    def add(self, record: Record) -> None:
        self.append(Taught(Position.parse(record.position), record.number, record.example, False))

    def add_left_out(self, example: Example, position: Position, number: int) -> None:
        self.append(Taught(position, number, example, True))

    def add_edit(self, edit: LabelEdit) -> None:
        pass

    def find(self, id_: str) -> None:
        pass
