"""What a model was taught: its history as the fold read it, without retries and refusals."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

from oplt import Example
from oplt.data.edits import LabelEdit, Served
from oplt_service.events import Entry, Position
from oplt_service.replica.priority import PRIORITY
from oplt_service.replica.rebuild.imported import start_filter
from oplt_service.replica.rebuild.spool import Record, Spool
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state.duplicates import DuplicateWindow, id_hash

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
        self._served, self._model = served, served.model
        self.through = served.position  # Read first, so that the lineage covers it.
        self.last = self.through
        """Where reading stops. It may be lowered."""
        self.inputs: Spool | None = None
        """If it is set, inputs are kept there, and each correction by id alone gets its own."""
        self._lineage = deepcopy(served.state.lineage)
        self.lacks = self._lineage.lacks and _LACKS[self._lineage.lacks]
        """Why some of what the model has learned is missing. A gap shows only once it is read."""

    def __iter__(self) -> Iterator[Taught]:
        found = _Found(self.inputs)
        reader = start_filter(self._served, self._lineage, self._lineage.exclusions, found, True)
        reader.rollback.on_left_out = found.add_left_out

        def note_gap(missing: str) -> None:
            self.lacks, reader.current = missing, self._model

        for entries in self._entries(note_gap):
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
        return label if number is None else str(labels.names[number])

    def _entries(self, on_gap: Callable[[str], None]) -> Iterator[list[Entry]]:
        history = self._served.history
        for entries in history.read_available(self._lineage.after, self.through, on_gap):
            if entries and entries[0].position > self.last:
                return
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

    def __init__(self, inputs: Spool | None) -> None:
        self._inputs, self._by_person = inputs, DuplicateWindow()

    def add(self, record: Record) -> None:
        self.keep_input(example := record.example)
        if example.id is not None:
            stands = not (example.is_by_machine or example.withdrawn)
            self._by_person.put(id_hash(example.id), stands, 0)
        self.append(Taught(Position.parse(record.position), record.number, record.example, False))

    def add_left_out(self, example: Example, position: Position, number: int) -> None:
        self.append(Taught(position, number, example, True))

    def add_edit(self, edit: LabelEdit | Served) -> None:
        pass

    def find(self, id_: str) -> None:
        pass

    def is_by_person(self, id_: str) -> bool:
        return bool(self._by_person.get(id_hash(id_)))

    def keep_input(self, example: Example) -> None:
        if self._inputs:
            self._inputs.keep_input(example)

    def input_of(self, id_: str) -> Example | None:
        return self._inputs.input_of(id_) if self._inputs else None
