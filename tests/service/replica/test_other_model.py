"""The service knows a model only by its interface, so it serves any kind."""

import pickle
from collections import Counter
from contextlib import nullcontext

import pytest

from oplt import ConflictError, Explanation, Learned
from oplt.data.edits import Configure, Served
from oplt.data.results import Assessment
from oplt.labels.editing import apply_edit
from oplt.labels.registry import Labels
from oplt.model import factory
from oplt.model.pipeline import Pipeline
from tests.service.replica.rebuild.driving import JUNK, RECORDS, WITHOUT_BOT, Model


class WordCounts:
    """Scores a label by the share of the input's words that it has been seen with."""

    at_ceiling = is_converted = needs_refit = False
    refit_left = 0

    def __init__(self, recipe):
        self.recipe, self.labels, self.n_examples = recipe, Labels(), 0
        self.seen, self.history = Counter(), []

    @property
    def memory_bytes(self):
        return len(self.seen)

    def learn(self, batch, *, again=False):
        self.history.append(("learn", batch))
        learned = Learned({}, [], [])
        places, answers = self.labels.resolve(
            batch, 0, len(batch.inputs), self.recipe.settings, learned
        )
        self.labels.tally(answers)
        for index, place in enumerate(places):
            leaves = answers.labels_at(index).tolist()
            self.seen.update((word, n) for word in batch.inputs[place].split() for n in leaves)
        self.n_examples += len(places)
        return learned

    def rank(self, batch, query):
        return [self._rank(text.split())[: query.k] for text in batch]

    def _rank(self, words):
        scores = {
            form: sum((word, number) in self.seen for word in words) / len(words)
            for number, form in enumerate(self.labels.names)
        }
        return sorted(scores.items(), key=lambda pair: -pair[1])

    def assess(self):
        return Assessment(0, 0, False, False)

    def explain(self, x, labels):
        return [Explanation([(x.text, 1.0)], []) for _ in labels]

    def edit(self, edit):
        if isinstance(edit, Configure):
            self.recipe = self.recipe.with_settings(edit.settings)
        elif not isinstance(edit, Served):
            apply_edit(self.labels, edit, self.recipe.settings)
        self.history.append(("edit", edit))

    def plan(self, history, planner, options):
        raise ConflictError("tree", "this model has none")

    def loading(self):
        return nullcontext()

    def first_training(self, threads, progress):
        return nullcontext()

    def node(self, id=None):
        raise ConflictError("node", "this model has no tree")

    def save(self, file):
        file.write(pickle.dumps((self.recipe, self.history)))


def load(file, admit=None):
    recipe, history = pickle.load(file)
    model = WordCounts(recipe)
    for method, argument in history:
        getattr(model, method)(argument)
    return model


@pytest.fixture(autouse=True)
def _word_counts_only(monkeypatch):
    monkeypatch.setattr(factory, "create", WordCounts)
    monkeypatch.setattr(factory, "load", load)
    monkeypatch.delattr(Pipeline, "__init__")


def test_another_kind_of_model_is_taught_edited_rebuilt_copied_and_restored(any_site):
    replica = any_site.start()
    model = Model(replica.http)
    assert model.teach(JUNK, RECORDS)["learned"] == len(RECORDS)
    model.edit("rename", label="l5", to="five")
    model.vocabulary({"five": "Five"})
    model.configure(max_labels=41)
    assert model.teach(JUNK[0] | {"labels": ["one too many"]})["skipped"]
    query = {"text": "word5 unknown", "k": 1, "explain": True}
    [best] = model.call("POST", "/predict", json=query).json()["labels"]
    assert (best["label"], best["name"], best["score"]) == ("five", "Five", 0.5)
    assert best["features"] == [{"feature": "word5 unknown", "weight": 1.0}]

    assert replica.http.post(f"{model.path}/rebuild", json={"tree": "flat"}).status_code == 409
    assert replica.http.get(f"{model.path}/tree").status_code == 404
    assert model.best("word1") == "spam"
    model.rebuild(**WITHOUT_BOT)
    assert (model.best("word1"), model.best("word5")) == ("l1", "five")
    assert 'oplt_labels{model="default"} 40' in replica.http.get("/metrics").text

    copy = Model(replica.http, "copy")
    copy.call("PUT", "/file", content=model.call("GET", "/file").content)
    labels = model.labels()
    replica.stop()
    restarted = any_site.start()
    assert isinstance(restarted.served.model, WordCounts)
    for name in ("default", "copy"):
        assert Model(restarted.http, name).labels() == labels
