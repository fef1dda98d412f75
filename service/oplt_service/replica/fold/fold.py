"""Applies entries to a state.

The result depends on the entries alone: not on a clock, the configuration, how they are cut into
batches, or where snapshots fall. Every replica therefore holds the same bits.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

from oplt import Example, InputError, OpltError
from oplt.data.edits import Served
from oplt_service.errors import NewerFormatError, drop_frames
from oplt_service.events import (
    START,
    Configure,
    Create,
    Edit,
    Entry,
    Event,
    Feedback,
    Position,
    Switch,
    Taxonomy,
    Vocabulary,
    decode,
    parse_json,
)
from oplt_service.replica.fold.changes import apply_change
from oplt_service.replica.priority import PRIORITY
from oplt_service.replica.redaction import read_items
from oplt_service.replica.state import Skipped, State
from oplt_service.replica.state.duplicates import Identities, content_hash, id_hash, key_hash
from oplt_service.replica.state.journal import MOST_EXAMPLES, Lesson


@dataclass
class Outcome:
    """What became of one event, for the request that waits on it."""

    learned: int = 0
    duplicates: int = 0
    erased: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    created: bool = False
    error: OpltError | None = None


class Queued(NamedTuple):
    position: Position
    example: int
    outcome: Outcome
    number: int
    content: int
    identities: list[int]


class Fold:
    """Give it entries with `add`, then call `finish`. Until then the state's cursor may lag."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.outcomes: dict[bytes, Outcome] = {}
        """By ticket, for the events that carried one."""
        self.last_examples: Position | None = None
        """The latest entry that had any."""
        self.redacted = 0
        """How many examples an erasure had taken out of the entries."""
        self.lessons: list[Lesson] | None = []
        """What the model was given. None unless that was only feedback, and little."""
        self._listed = 0
        self._last: Entry | None = None
        self._entries = 0
        self._examples: list[Example] = []
        self._queue: list[Queued] = []
        self._queued_identities: set[int] = set()
        self._skipped: list[tuple[Skipped, Outcome]] = []

    def add(self, entry: Entry) -> Switch | None:
        """Apply an entry. A switch is returned instead, for the caller to fetch its file.

        Raises `NewerFormatError`, having changed nothing, for an entry of a later release.
        """
        fields, outcome, event = entry.fields, Outcome(), None
        try:
            event = decode(fields)
            if not isinstance(event, Feedback):
                self.lessons = None
            if isinstance(event, Feedback):
                self._add_feedback(event, fields.get(b"key"), entry, outcome)
            elif not isinstance(event, Switch):
                self.finish()
                self._add_change(event, fields, entry.position, outcome)
            elif event.reaches is None or entry.position > self.state.switched:
                return event
        except NewerFormatError:
            raise
        except OpltError as error:
            drop_frames([error])
            outcome.error = error
            if isinstance(event, Feedback | None):
                self._note_unread_strays(entry)
            # Among a rebuilt model's labels it might pass, and it must never take effect.
            if isinstance(event, Edit | Vocabulary | Taxonomy | Configure):
                self.state.lineage.given_up.append(entry.position)
            # A change that its caller waits for is refused to the caller, not skipped.
            if b"ticket" not in fields or isinstance(event, Feedback | Vocabulary | None):
                skipped = Skipped(str(entry.position), None, None, str(error))
                self._skipped.append((skipped, outcome))
        self.mark_applied(entry, outcome)
        return None

    def mark_applied(self, entry: Entry, outcome: Outcome) -> None:
        """Count an entry as applied."""
        self._last = entry
        self._entries += 1
        self.state.logged_bytes += entry.size
        if self.state.origin == START:
            self.state.origin = self.state.cursor.past(entry)
        if b"ticket" in entry.parts and (ticket := entry.fields.get(b"ticket")):
            self.outcomes[ticket] = outcome

    def finish(self) -> None:
        self._flush()
        if self._last is not None:
            self.state.cursor = self.state.cursor.past(self._last, self._entries)
        self._last, self._entries = None, 0

    # The steps that a rebuild overrides, as it reads the same entries.

    def check_model(self) -> None:
        """Feedback for a model that does not exist is skipped."""
        self.state.require_model()

    def is_stray(self, item: object, position: Position, index: int) -> bool:
        """Whether an item is an erased record, which was logged without a check."""
        if is_erased := self.state.erased.has(item):
            self.state.strays.setdefault(position, []).append(index)
        return is_erased

    def admit(
        self, examples: dict[int, Example], key: bytes | None, position: Position
    ) -> dict[int, Example]:
        """Those of an event's examples that count at all, by their index."""
        return examples

    def learn(self, examples: list[Example], queue: list[Queued]) -> dict[int, InputError | None]:
        """Learn examples that are no duplicates, and return `Learned.left_out`."""
        times = [queued.position.milliseconds for queued in queue]
        return self.state.quality.teach(self.state.require_model(), examples, times)

    def count_served(self, served: Served) -> None:
        model = self.state.require_model()
        with suppress(InputError):  # They may be the counts of an earlier model, with families.
            model.edit(served)

    def change(self, event: Event, position: Position) -> None:
        apply_change(self.state, event, position)

    def _add_change(
        self, event: Event, fields: dict[bytes, bytes], position: Position, outcome: Outcome
    ) -> None:
        state, identity = self.state, None
        if isinstance(event, Vocabulary):
            state.limits.check_size("json", len(fields[b"json"]))
            for label in event.names:
                state.limits.check_length("labels", label)
            if key := fields.get(b"key"):
                identity = key_hash(key, 0, xxh3_64_intdigest(fields[b"json"]))
                if state.window.get(identity) is not None:
                    outcome.duplicates = len(event.names)
                    return
        was_absent = state.model is None
        self.change(event, position)
        outcome.created = isinstance(event, Create) and was_absent
        outcome.learned = len(event.names) if isinstance(event, Vocabulary) else 0
        if identity is not None:
            state.window.put(identity, 0, state.window.advance(state.limits.duplicate_window))

    def _add_feedback(
        self, event: Feedback, key: bytes | None, entry: Entry, outcome: Outcome
    ) -> None:
        window, size = self.state.window, self.state.limits.duplicate_window
        position = entry.position
        if event.served:
            self._learn_queue()
            self.count_served(served := Served(event.served))
            self._list(served, 0)
        examples = self.admit(self._read_examples(event, entry, outcome), key, position)
        if examples:
            self.last_examples = position
        repeated = self._repeated_corrections(examples) if len(examples) > 1 else set()
        for index in list(examples):
            example = examples.pop(index)  # Freed all at once, they would hold up a prediction.
            number, content, identities = window.advance(size), 0, []
            if key or example.id is not None:
                content = content_hash(example)
                own = Identities.of(example.id, key, index, content)
                identities = own.present
                # Whether an earlier example is remembered depends on whether it is refused.
                if not self._queued_identities.isdisjoint(identities):
                    self._learn_queue()
                if example.id in repeated or self._is_duplicate(own, content, number):
                    outcome.duplicates += 1
                    continue
                self._queued_identities.update(identities)
            self._examples.append(example)
            self._queue.append(Queued(position, index, outcome, number, content, identities))
            if len(self._queue) >= PRIORITY.batch_size:
                self._learn_queue()
                PRIORITY.yield_to_predictions()

    def _read_examples(self, event: Feedback, entry: Entry, outcome: Outcome) -> dict[int, Example]:
        self.check_model()
        limits = self.state.limits
        limits.check_size("json", len(event.json))
        data: Any = parse_json(event.json, "json")
        items = data if isinstance(data, list) else [data]
        limits.check_batch("json", len(items))
        examples = {}
        for index, item in enumerate(items):
            items[index] = None  # Freed all at once, they would hold up a prediction.
            if index % PRIORITY.batch_size == 1:  # Also soon after the parse, the longest stretch.
                PRIORITY.yield_to_predictions()
            if (item is None and event.lacks_erased) or self.is_stray(item, entry.position, index):
                outcome.erased += 1
                continue
            try:
                examples[index] = limits.read_logged(item)
            except InputError as error:
                if item is not None or not entry.original_digest:
                    skipped = Skipped(str(entry.position), index, None, str(error))
                    self._skipped.append((skipped, outcome))
                else:
                    self.redacted += 1
        self.state.n_erased += outcome.erased
        return examples

    def _note_unread_strays(self, entry: Entry) -> None:
        state = self.state
        items, is_json = read_items(entry) if state.erased else ({}, False)
        if found := sum(map(state.erased.has, items.values())):
            state.strays[entry.position] = []
            state.n_erased += found if is_json else 1

    def _is_duplicate(self, identities: Identities, content: int, number: int) -> bool:
        """Whether this is a duplicate, which is then remembered afresh."""
        for identity in (known := identities.repeated(self.state.window, content)):
            self.state.window.put(identity, content, number)
        return bool(known)

    def _repeated_corrections(self, examples: dict[int, Example]) -> set[str]:
        """The ids that an event corrects within itself, and that already have their last form.

        Taken one by one, each form would differ from the one before, also in a retry. A machine's
        form after a person's is outranked, and so is never the last.
        """
        counts = Counter(example.id for example in examples.values())
        last: dict[str, Example] = {}
        for one in examples.values():
            if one.id is not None and counts[one.id] > 1:
                earlier = last.get(one.id)
                is_answered = earlier and not (earlier.is_by_machine or earlier.withdrawn)
                if not (is_answered and one.is_by_machine):
                    last[one.id] = one
        if last:
            self._learn_queue()
        window = self.state.window
        return {id_ for id_, e in last.items() if window.get(id_hash(id_)) == content_hash(e)}

    def _learn_queue(self) -> None:
        state = self.state
        if self._queue:
            try:
                refused = self.learn(self._examples, self._queue)
            except OpltError as error:  # It may have learned a part, so this is no refusal.
                raise RuntimeError(str(error)) from error
            drop_frames(filter(None, refused.values()))
            self._list(self._examples, len(self._examples))
            for index, queued in enumerate(self._queue):
                if index in refused and refused[index] is None:  # It already has a better answer.
                    queued.outcome.duplicates += 1
                    continue
                if index in refused:
                    id_, reason = self._examples[index].id, str(refused[index])
                    skipped = Skipped(str(queued.position), queued.example, id_, reason)
                    self._skipped.append((skipped, queued.outcome))
                    if state.running_rebuild:
                        state.lineage.refused.append((queued.position, queued.example))
                    continue
                queued.outcome.learned += 1
                state.n_learned += 1
                for identity in queued.identities:
                    state.window.put(identity, queued.content, queued.number)
        self._examples, self._queue, self._queued_identities = [], [], set()

    def _list(self, lesson: Lesson, examples: int) -> None:
        self._listed += examples
        if self._listed > MOST_EXAMPLES:
            self.lessons = None
        elif self.lessons is not None:
            self.lessons.append(lesson)

    def _flush(self) -> None:
        """Between events: learn what is queued, and list what was skipped in the log's order."""
        self._learn_queue()
        self._skipped.sort(key=lambda pair: (pair[0].position, pair[0].example or 0))
        for skipped, outcome in self._skipped:
            self.state.skip(skipped)
            outcome.skipped.append(skipped)
        self._skipped.clear()


class Replay(Fold):
    """Reads entries again for another model. It leaves out the strays that the served fold found,
    whatever has been erased or admitted since."""

    def __init__(self, state: State, served: State) -> None:
        super().__init__(state)
        self._strays = {at: set(indexes) for at, indexes in served.strays.copy().items()}

    def is_stray(self, item: object, position: Position, index: int) -> bool:
        return index in self._strays.get(position, ())
