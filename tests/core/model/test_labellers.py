"""What a model believes of the way in which a machine's examples were chosen."""

from dataclasses import replace

import pytest

from oplt import OPLT
from oplt.data.batch import Query
from oplt.data.edits import Served
from oplt.data.served import ServedScores
from tests.core.model.test_machines import saved, truth
from tests.core.streams import names


def hard_records(labelled_by, run, **settings):
    """A model after a spell of records that it gets wrong, as when a queue has only hard ones."""
    model, traffic = OPLT(**settings), ServedScores()
    examples = [replace(one, labelled_by=labelled_by) for one in truth(1500)]
    model.learn_examples(examples[:60])
    for spell in examples[60:700], examples[700:]:
        rankings = model._model.rank([one.text for one in spell], Query(1, served=traffic))
        model._model.edit(Served(traffic.take()))
        pairs = zip(spell, rankings, strict=True)
        hard = [one for one, ranking in pairs if names(ranking) != [*one.labels]][:20]
        for start in range(0, len(hard), run):
            model.learn_examples(hard[start : start + run])
    return model


@pytest.mark.parametrize("settings", [{}, {"preset": "fast"}])
def test_a_machines_answers_are_never_taken_for_corrections(settings):
    of_people = hard_records("person", 300, **settings)._model.assess()
    found = (model := hard_records("machine", 300, **settings))._model.assess()
    assert of_people.fair_examples < 0.9 * of_people.examples
    assert found.fair_examples > 0.97 * found.examples
    assert saved(model) == saved(hard_records("machine", 3, **settings))
