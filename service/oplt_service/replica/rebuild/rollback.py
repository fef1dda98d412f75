"""Decides which examples a rebuild leaves out, and remembers what they had brought."""

from collections.abc import Callable
from typing import NamedTuple

from oplt import Example
from oplt_service.events import START, Position
from oplt_service.replica.state import Exclusion, State
from oplt_service.replica.state.duplicates import Identities, content_hash, key_hash

_NEVER = Position(2**64 - 1, 2**64 - 1)


class _Until(NamedTuple):
    """What a later copy of a left-out record is, by its position."""

    retry: Position = START.position
    """Before this it is a retry, and is left out too, though it does not match."""
    counted: Position = START.position
    """Before this the model did not learn it a second time."""


class Rollback:
    """A retry is left out with its original, but never the reverse: a file that was sent again
    yesterday must not take last year's examples with it when yesterday is rolled back."""

    def __init__(self, exclusions: list[Exclusion], state: State) -> None:
        self._filters, self._state = [Filter(one) for one in exclusions], state
        self._keys: dict[int, Position] = {}
        """The keyed examples that are left out, and until when a copy counts as a retry."""
        self._versions: dict[str, dict[tuple[int, str | None], _Until]] = {}
        """By id, the contents and sources that are left out."""
        self._labels: dict[str, Position] = {}
        """The labels that were brought in, and until when the model had them."""
        self.left_out = 0
        self.on_left_out: Callable[[Example, Position, int], None] = lambda *_: None
        """Told of each example that `left_out` counts, with its position and index."""
        self.repeats = 0
        """Examples that fit, but are duplicates of earlier ones that stay."""
        self.retried_keys: set[bytes] = set()
        """The keys of those that the latest request's range holds, and that came before it."""

    def admit(
        self,
        examples: dict[int, Example],
        key: bytes | None,
        position: Position,
        flush: Callable[[], None],
        is_closed: bool,
    ) -> dict[int, Example]:
        """`flush` updates the duplicate window. A closed vocabulary lets no label be brought in."""
        admitted = {}
        for index, example in examples.items():
            matched = [one for one in self._filters if one.matches(example, position, index)]
            if matched or self._is_retry(example, key, index, position):
                flush()
                is_original = self._leave_out(example, key, index, matched, position)
                if is_original and matched and not is_closed:
                    until = min(one.switched for one in matched)
                    for label in example.labels:
                        self._labels[label] = max(until, self._labels.get(label, until))
            else:
                self._versions.pop(example.id or "", None)
                admitted[index] = example
        return admitted

    def had_brought(self, label: str, position: Position) -> bool:
        return position < self._labels.get(label, START.position)

    def _is_retry(
        self, example: Example, key: bytes | None, index: int, position: Position
    ) -> bool:
        if key and self._keys:
            keyed = key_hash(key, index, content_hash(example))
            if position < self._keys.get(keyed, START.position):
                return True
        return position < self._until(example).retry

    def _until(self, example: Example) -> _Until:
        if forms := self._versions.get(example.id or ""):
            return forms.get((content_hash(example), example.source), _Until())
        return _Until()

    def _leave_out(
        self,
        example: Example,
        key: bytes | None,
        index: int,
        matched: list["Filter"],
        at: Position,
    ) -> bool:
        """False if it only repeats an example that stays.

        Neither its key nor its id goes into the window, which holds only what the model learns. So
        the example is taught if it is sent again after the rebuild.
        """
        state, content = self._state, content_hash(example)
        window, form = state.window, (content, example.source)
        number = window.advance(state.limits.duplicate_window)
        identities = Identities.of(example.id, key, index, content)
        keyed, is_known = identities.keyed, bool(identities.repeated(window, content))
        is_retry = keyed is not None and window.get(keyed) == content
        counted = max(self._until(example).counted, self._keys.get(keyed or 0, START.position))
        was_counted = at < counted
        if is_known and not was_counted:
            if keyed is not None:
                window.put(keyed, content, number)
            self.repeats += 1
            if key and is_retry and any(one.is_new and one.spans(at, index) for one in matched):
                self.retried_keys.add(key)
            return False
        if not was_counted:
            self.left_out += 1
            self.on_left_out(example, at, index)
        counted = min((one.retries_until for one in matched), default=counted)
        if keyed is not None:
            self._keys[keyed] = counted
        if matched and example.id is not None:
            spanning = (one.before for one in matched if one.spans(at, index))
            retry = max(spanning, default=START.position)
            self._versions.setdefault(example.id, {})[form] = _Until(retry, counted)
        return True


class Filter:
    def __init__(self, exclusion: Exclusion) -> None:
        without, self.before = exclusion.without, exclusion.before
        self.switched = exclusion.switched or _NEVER
        self.retries_until = exclusion.retries_until or _NEVER
        self.is_new = exclusion.switched is None
        self._sources, self._ids = frozenset(without.sources), frozenset(without.ids)
        self._has_range = bool(without.first or without.last)
        self._first = Position.parse(without.first or "0-0")
        self._last = Position.parse(without.last) if without.last else self.before
        self._places = {Position.parse(at): set(some) for at, some in without.examples.items()}

    def matches(self, example: Example, position: Position, index: int) -> bool:
        is_named = example.source in self._sources or example.id in self._ids
        return position < self.before and (is_named or self.spans(position, index))

    def spans(self, position: Position, index: int) -> bool:
        """Whether the example is left out for its place in the log."""
        if index in self._places.get(position, ()):
            return True
        return self._has_range and self._first <= position <= self._last
