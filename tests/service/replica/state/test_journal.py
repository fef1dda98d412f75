"""What the learner lists for its workers."""

import json
from collections import deque

import pytest

from oplt.data.served import SHAPE
from oplt.model import factory
from oplt_service.events import START, Entry, Feedback, Position, encode
from oplt_service.replica.fold.fold import Fold
from oplt_service.replica.state.journal import Lessons
from tests.service.replica.folding import create, fold
from tests.service.sites import example


@pytest.mark.parametrize("families", [1, 3])
def test_a_copy_takes_or_ignores_served_counts_as_the_fold_does(families):
    state, copy = fold([create()]), fold([create()]).model
    counts = [[1] * SHAPE[1]] * SHAPE[0] * families
    event = Feedback(json=json.dumps(example(1)).encode(), served=counts)
    (folding := Fold(state)).add(Entry.of(Position(2, 0), encode(event)))
    folding.finish()
    Lessons(START, state.cursor, folding.lessons).teach(copy)
    assert copy.n_examples == 1
    assert factory.digest(copy) == factory.digest(state.model)


def test_lessons_are_listed_only_once_a_waiting_request_can_read_its_outcome(site):
    one, listed = site.start(), []

    class Journal(deque):
        def append(self, lessons):
            listed.append((lessons.through.position, one.served.progress.position))

    one.served.journal = Journal()
    position = Position.parse(one.teach([0]))
    with one.served.paused():
        assert listed == [(position, position)]
