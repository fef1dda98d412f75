"""What a rebuild learns, and by which settings."""

from oplt import OPLT, Example
from oplt.model import refit
from oplt_service.replica.rebuild.job import Job
from tests.service.processes import until
from tests.service.replica.rebuild.driving import (
    GOOD,
    SPAM,
    counts,
    jobs_have_ended,
    learned,
    rebuilt,
)


def test_a_full_example_replaces_its_record_and_a_partial_one_amends_it(m):
    rye, tea = {"id": "a", "text": "rye"}, {"id": "b\0", "text": "tea"}
    oat = {"id": "c", "text": "oat", "partial": True}
    m.teach(
        [rye | {"labels": ["cake"]}, tea | {"labels": ["hot", "wet"], "rejected": ["leaf"]}],
        [oat | {"labels": ["grain"]}, rye | {"labels": ["bread"]}],
    )
    m.edit("rename", label="wet", to="liquid")
    m.teach(tea | {"partial": True, "labels": ["leaf"], "rejected": ["liquid"]})
    m.teach(oat | {"labels": ["bread"]})
    assert m.rebuild()["counts"] == counts(examples=3, replaced=3)
    last_forms = [
        rye | {"labels": ["bread"]},
        tea | {"labels": ["hot", "leaf"], "rejected": ["liquid"]},
        oat | {"labels": ["grain", "bread"]},
    ]
    assert m.labels().pop("liquid")["examples"] == 0
    taught = {label: info["examples"] for label, info in m.labels().items() if label != "liquid"}
    assert taught == {i.label: i.examples for i in learned(last_forms).list_labels()[1]}


def test_a_corrected_record_is_learned_once_in_its_last_form(m):
    rye, tea = {"id": "a", "text": "rye"}, {"id": "b", "text": "tea", "labels": ["hot", "wet"]}
    m.teach([rye | {"labels": ["cake"]}, tea], rye | {"labels": ["bread"]})
    m.teach(tea | {"partial": True, "labels": ["leaf"], "rejected": ["wet"]})
    m.rebuild()
    last_forms = [
        rye | {"labels": ["bread"]},
        tea | {"labels": ["hot", "leaf"], "rejected": ["wet"]},
    ]
    assert m.digest() == learned(last_forms).digest()


def test_with_one_label_an_amendment_changes_the_label(create):
    m, rye = create(one_label=True), {"id": "a", "text": "rye"}
    m.teach(rye | {"labels": ["cake"]}, rye | {"labels": ["bread"], "partial": True})
    assert m.teach(rye | {"labels": ["two", "labels"]})["skipped"]
    m.rebuild()
    assert m.digest() == learned([rye | {"labels": ["bread"]}], one_label=True).digest()


def test_planning_and_epochs_are_those_of_the_library(m):
    m.teach(GOOD)
    m.rebuild(tree="parabel", tree_options={"cluster_size": 4}, epochs=3, trees=2, seed=5)
    model, examples = OPLT(trees=2, seed=5), [Example.from_dict(one) for one in GOOD]
    model.plan(examples, tree="parabel", cluster_size=4)
    for epoch in range(3):
        with model.loading():
            model.learn_examples(examples, again=epoch > 0)
    assert m.digest() == model.digest()


def test_examples_are_judged_by_the_settings_of_their_day(create):
    m = create(max_labels=3)
    m.teach(GOOD[:2])
    assert len(m.teach(GOOD[2:5])["skipped"]) == 2
    m.configure(max_labels=10)
    m.teach(GOOD[3])
    m.configure(max_labels=2, closed_vocabulary=True)
    before = m.digest()
    assert m.rebuild()["counts"] == counts(examples=4, refused=2)
    assert m.digest() == before


def test_settings_that_a_rebuild_changed_hold_for_the_next_one(create):
    m = create(one_label=True, max_labels=1)
    m.teach(GOOD[0])
    m.rebuild(one_label=False, max_labels=9)
    m.teach(SPAM[0])
    m.rebuild()
    assert m.digest() == learned([GOOD[0], SPAM[0]], max_labels=9).digest()


def test_what_the_new_settings_refuse_is_listed(m):
    m.teach([GOOD[0], SPAM[0] | {"id": "two"}])
    assert m.rebuild(one_label=True, accept_loss=True)["counts"]["refused"] == 1
    (skipped,) = m.http.get(f"{m.path}/skipped").json()["skipped"]
    assert (skipped["id"], skipped["index"]) == ("two", 1)
    assert "one_label" in skipped["reason"]


def test_an_empty_model_takes_new_settings(m):
    m.rebuild(tree="parabel", arity=4)
    assert m.digest() == OPLT(arity=4).digest()


def test_its_refit_shows_its_progress_and_can_be_cancelled(m, held, monkeypatch):
    monkeypatch.setattr(refit, "STEP", len(GOOD) // 2)
    m.teach(GOOD)
    steps, step = [], refit.Refit.step
    monkeypatch.setattr(refit.Refit, "step", lambda *given: steps.append(step(*given)))
    with held(Job, "_note_stage") as refitting:
        m.start()
        refitting()
        assert (m.status()["stage"], m.status()["progress"]) == ("refitting", 0.25)
        m.call("DELETE", "/rebuild")
    until(jobs_have_ended)
    assert (m.status()["state"], len(steps)) == ("cancelled", 2)  # Of four.


def test_one_that_starts_from_an_import_ends_refitted(m):
    m.import_(learned(GOOD[:100]))
    m.teach(GOOD[100:])
    m.rebuild()
    assert m.digest() == rebuilt(GOOD).digest()
