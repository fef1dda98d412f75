"""How a model takes a machine's examples to be chosen, and which of them it leaves out."""

from dataclasses import replace

import pytest

from oplt import OPLT, Example
from oplt.data.batch import Query
from oplt.data.edits import Served
from oplt.data.served import ServedScores
from oplt.ranking.assessment import assess
from oplt.ranking.checks import HITS, SEEN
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


@pytest.mark.parametrize("families", [{}, {"kind": "any"}])
def test_an_id_that_is_dropped_within_a_batch_outranks_nothing(families):
    settings = {"preset": "fast", "max_memory": "3MB", "families": families}
    person = Example("rye loaf", labels=("bread",), id="r")
    others = [Example("tea", labels=(*map(str, range(60)),), id=str(n)) for n in range(300)]
    later = [replace(one, labelled_by="machine") for one in (*others, person)]
    whole, cut = OPLT(**settings), OPLT(**settings)
    assert not whole.learn_examples([person, *later]).outranked
    for part in [person], later[:-1], later[-1:]:
        cut.learn_examples(part)
    assert saved(whole) == saved(cut)


def test_a_machines_checks_of_doubtful_records_do_not_vouch_for_the_sure_ones():
    model, traffic = OPLT(), ServedScores()
    model.learn_examples([replace(one, labelled_by="machine") for one in truth(100)])
    model._model.rank([one.text for one in truth(300, seed=1)], Query(1, served=traffic))
    model._model.edit(Served(traffic.take()))
    calibration = model._model.calibration
    calibration.state.checks[:] = 0
    unchecked = model._model.assess().p_at_1_interval
    assert unchecked[0] < assess(calibration.summary, False).p_at_1_interval[0] - 0.05
    calibration.state.checks[SEEN], calibration.state.checks[HITS] = 20, 10
    assert model._model.assess().p_at_1 == pytest.approx(0.5, abs=0.1)
