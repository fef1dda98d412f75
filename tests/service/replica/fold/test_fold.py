"""The fold on its own: duplicates, skipping, and the same result however the log is cut."""

import io
import json
import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oplt_service.errors import NewerFormatError
from oplt_service.events import (
    Clear,
    Configure,
    Create,
    Merge,
    Rebuild,
    Retire,
    Vocabulary,
    encode,
)
from oplt_service.replica.state import State, read_snapshot
from tests.service.replica.folding import create, feedback, fold, saved

A = {"id": "r1", "text": "rye", "labels": ["bread"]}
B = A | {"labels": ["cake"]}
PLAIN = {"text": "rye", "labels": ["bread"]}


@pytest.mark.parametrize(
    ("events", "learned"),
    [
        ([feedback(PLAIN), feedback(PLAIN)], 2),
        ([feedback(A), feedback(A)], 1),
        ([feedback([A, A])], 1),
        ([feedback(A), feedback(A | {"source": "other"})], 1),
        ([feedback(A), feedback(B), feedback(A)], 3),
        ([feedback([A, B]), feedback([A, B])], 2),
        ([feedback([PLAIN, PLAIN], b"k"), feedback([PLAIN, PLAIN], b"k")], 2),
        ([feedback(PLAIN, b"k"), feedback(PLAIN, b"other")], 2),
        ([feedback(PLAIN, b"k"), feedback(PLAIN | {"text": "new"}, b"k")], 2),
        ([feedback(A, b"k"), feedback(B), feedback(A, b"k")], 2),
        ([feedback(A), feedback(A, b"k"), feedback(B), feedback(A, b"k")], 2),
    ],
    ids=[
        "nothing to know it by",
        "same id",
        "same id in one event",
        "same record from another source",
        "corrected and corrected back",
        "retry of an event that corrects itself",
        "same key",
        "another key",
        "key used again for other content",
        "late retry after a correction",
        "late retry of a duplicate after a correction",
    ],
)
def test_what_counts_as_a_duplicate(events, learned):
    assert fold([create(), *events]).model.age == learned


@pytest.mark.parametrize(("between", "learned"), [(2, 3), (3, 5)])
def test_an_id_is_remembered_for_exactly_the_window(between, learned):
    events = [feedback(A), feedback([PLAIN] * between), feedback(A)]
    assert fold([create({"duplicate_window": 3}), *events]).model.age == learned


def test_a_refused_example_can_be_sent_again():
    state = fold([create(closed_vocabulary=True), feedback(A, b"k")])
    assert (state.model.n_examples, state.skipped[0].id) == (0, "r1")
    fold([encode(Vocabulary(names={"bread": "Bread"}, teach=False)), feedback(A, b"k")], state)
    assert state.model.n_examples == 1


def test_batches_and_snapshots_do_not_change_the_state():
    chance = random.Random(2)

    def example():
        made = {"text": f"w{chance.randrange(9)}", "labels": [chance.randrange(30)]}
        return chance.choice([made, made | {"id": chance.randrange(9)}, A, B, {"text": 1}])

    events = [create({"duplicate_window": 25}, max_labels=12)]
    for number in range(300):
        batch = [example() for _ in range(chance.randrange(5))]
        fresh = feedback(batch, chance.choice([None, b"%d" % number]))
        events.append(chance.choice([fresh, fresh, chance.choice(events[-9:]), {b"json": b"{"}]))
    events.insert(150, encode(Configure(settings={"max_labels": 20})))
    whole, cut, start = fold(events), State(), 0
    while start < len(events):
        end = start + chance.randint(1, 9)
        cut, start = read_snapshot(io.BytesIO(saved(fold(events[start:end], cut)))), end
    assert whole.n_skipped > 50
    assert whole.model.n_examples > 50
    assert saved(cut) == saved(whole)


@pytest.mark.parametrize(
    "fields",
    [
        {b"v": b"99", b"json": b"{}"},
        {b"v": b"99", b"type": b"unheard-of"},
        {b"type": b"configure", b"json": b'{"settings": {"unheard_of": 1}}'},
        encode(Create(recipe={"version": 99})),
        encode(Clear(recipe={"version": 3, "forest": {"unheard_of": 1}})),
        encode(Rebuild(token="a", recipe={"version": 99})),
    ],
)
def test_an_event_of_a_later_release_is_not_skipped(fields):
    with pytest.raises(NewerFormatError):
        fold([create(), fields])


_WORDS = "text features labels partial rejected id source settings limits names teach file checksum"
_WORDS += " reaches max_labels max_memory arity duplicate_window max_body_size recipe version tree"
_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(exclude_categories=()), max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(_WORDS.split()), inner, max_size=4)
    ),
    max_leaves=8,
)
_NEARLY_VALID = st.dictionaries(st.sampled_from(_WORDS.split()[:7]), _JSON, max_size=1).map(
    lambda change: PLAIN | change
)
_KINDS = [b"create", b"configure", b"vocabulary", b"switch", b"mark", b"clear", b"other"]


@pytest.mark.slow
@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.fixed_dictionaries(
        {"json": (_JSON | _NEARLY_VALID).map(lambda v: json.dumps(v).encode()) | st.binary()},
        optional={"type": st.sampled_from(_KINDS), "v": st.binary(max_size=1), "key": st.binary()},
    )
)
def test_no_entry_breaks_the_fold(fields):
    state = fold([create()])
    with suppress(NewerFormatError):
        fold([{name.encode(): value for name, value in fields.items()}], state)
        assert state.cursor.ordinal == 2
    assert read_snapshot(io.BytesIO(saved(state))).n_skipped == state.n_skipped


@pytest.mark.parametrize(
    "body", [b"[" * 100_000, b"[" * 900 + b"]" * 900, b"9" * 10_000, b"\xff\xfe{\0}\0", b""]
)
def test_extreme_json_is_skipped(body):
    assert fold([create(), {b"json": body}]).n_skipped == 1


@pytest.mark.parametrize(
    "edit",
    [
        Merge(labels=["battery"], into="phone"),
        Retire(label="battery"),
        Merge(labels=["phone"], into="fax"),
    ],
)
def test_an_edit_that_raced_another_is_refused_unless_an_earlier_release_logged_it(edit):
    taught = [{"text": name, "labels": [name]} for name in ("battery", "laptop", "phone", "fax")]
    edits = Merge(labels=["battery"], into="laptop"), Retire(label="fax")
    before = [create(), feedback(taught), *map(encode, edits)]

    def shown(*events):
        labels = fold([*before, *events]).model.labels.page()[1]
        return {info.label for info in labels if not info.retired}

    assert shown(encode(edit)) == {"laptop", "phone"}
    assert len(shown(encode(edit) | {b"v": b"1"})) == 1
