"""Every released model file opens, whole, and at first answers as it did."""

import io
import json
import lzma
import pickle
from functools import partial
from pathlib import Path

import pytest

import oplt
from oplt import Example
from oplt.features import characters
from oplt.storage.frames import VERSION
from tests.core.streams import examples, score
from tests.stored.model import kinds
from tests.stored.model.behaviour import behaviour
from tests.stored.model.tokens import checksums

FOLDER = Path(__file__).parent
NEAR_A_REJECTION = ("probe 24", "rare", "f1", "jaccard", "hamming")
every_file = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("v*/*.oplt.xz")), ids=lambda path: f"{path.parent.name}/{path.name}"
)


def load(path):
    with lzma.open(path) as file:
        return oplt.load(file)


def matches(found, expected, tolerance=1e-4):
    """Scores may differ by rounding on another platform, and a record may have gained fields."""
    if isinstance(expected, dict):
        return all(key in found and matches(found[key], one) for key, one in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(
            map(partial(matches, tolerance=tolerance), found, expected)
        )
    return found == (
        pytest.approx(expected, abs=tolerance) if type(expected) is float else expected
    )


def recorded(path):
    """The lines of the release that wrote a file, by what they are about."""
    record = path.with_name(path.name.replace(".oplt.xz", ".jsonl"))
    lines = {name: rest for name, *rest in map(json.loads, record.read_text("utf-8").splitlines())}
    # It was the default, and is now unset.
    assert lines["settings"][0].pop("search_limit") == 300 or path.parent.name not in ("v1", "v2")
    return lines


def differences(model, path, behaviour=behaviour):
    """Today's rules decide what it learns once open, so there only the best label must stay.

    They also decide how far a stored rejection reaches, which leaves the other labels' order. And
    the classifiers' weights move to places that a few share, which shifts scores a little.
    """
    expected, found = recorded(path), {name: rest for name, *rest in behaviour(model)}
    assert len(expected) > 10
    for lines in (expected, found):
        lines["learned"] = [ranking[0][0] for ranking in lines["learned"]]
        for name in lines.keys() & {*NEAR_A_REJECTION}:
            lines[name] = [[one for one, _ in row if one != "first"][:4] for row in lines[name]]
        for name in lines if model._model.ranker else ():
            if name.startswith("probe") or name in NEAR_A_REJECTION[2:]:
                lines[name] = [ranking[:1] for ranking in lines[name]]
    tolerance = 0.02 if model._model.ranker else 1e-4
    return [name for name in expected if not matches(found[name], expected[name], tolerance)]


def saved_again(model):
    model.save(file := io.BytesIO())
    return oplt.load(io.BytesIO(file.getvalue()))


def test_every_version_has_fixtures():
    versions = {path.parent.name for path in FOLDER.glob("v*/default.oplt.xz")}
    assert versions >= {f"v{version}" for version in range(1, VERSION + 1)}


@every_file
def test_a_stored_model_answers_as_it_did_and_learns_on(path):
    assert differences(load(path), path) == []


@every_file
def test_it_is_whole_after_saving_it_again_and_both_copies_learn_alike(path):
    model, copy = load(path), saved_again(load(path))
    is_older = path.parent.name != f"v{oplt.Recipe().version}"
    assert (model._model.is_converted, copy._model.is_converted) == (is_older, False)
    assert differences(copy, path) == differences(model, path) == []
    for one in (model, copy):
        one.learn_examples(examples(200, 24, seed=9, most=1))
    assert copy.digest() == model.digest()


def test_a_stored_rejection_still_holds_for_its_input():
    model = load(FOLDER / "v2/default.oplt.xz")
    assert score(model, "t0w0 t1w1", "first") < 0.01 < 0.5 < score(model, "t1w0 t1w1", "first")


@pytest.mark.parametrize(
    "name",
    [*(f"v2/kinds/{one}" for one in kinds.FORESTS), *(f"v3/kinds/{one}" for one in kinds.KINDS)],
)
def test_a_stored_model_of_another_kind_answers_as_it_did(name):
    path = FOLDER / f"{name}.oplt.xz"
    assert differences(saved_again(load(path)), path, kinds.behaviour) == []


def test_a_model_with_two_rankers_gives_the_same_best_labels_as_surely():
    path = FOLDER / "v2/kinds/embeddings.oplt.xz"
    found = {name: rest for name, *rest in kinds.behaviour(saved_again(load(path)))}
    for name, expected in recorded(path).items():
        if name.startswith("topic"):
            (label, score), (before, its_score) = found[name][0][0], expected[0][0]
            assert (label, score) == (before, pytest.approx(its_score, abs=0.1))
        elif name != "learned":
            assert matches(found[name], expected)


def test_its_two_stores_become_one_in_which_an_id_replaces_both_halves():
    model = load(FOLDER / "v2/kinds/embeddings.oplt.xz")
    store, rows = model._model.store, model._model.stages["embeddings"].arrays()["rows"]
    assert rows["serial"].tolist() == store.entries["serial"].tolist() == [*range(80)]
    model.learn_examples([Example("quince", labels=("new",), id="r7", embedding=kinds.AXES[0])])
    assert 7 not in store.entries["serial"][store.entries["removed"] == 0]
    rows = model._model.stages["embeddings"].arrays()["rows"]
    assert (len(rows), rows["serial"][7]) == (80, 80)


@pytest.mark.parametrize("folder", sorted(FOLDER.glob("v*/")), ids=lambda folder: folder.name)
def test_a_stored_model_cuts_text_at_the_same_characters(folder):
    expected = (folder / "tokens.txt").read_text().splitlines()
    assert list(checksums(load(folder / "default.oplt.xz"))) == expected


def test_a_changed_tokeniser_is_noticed(monkeypatch):
    path = FOLDER / "v1/default.oplt.xz"
    table = characters.TABLE.copy()
    table[ord("#")] = table[ord(" ")]
    monkeypatch.setattr(characters, "TABLE", table)
    assert "probe 4" in differences(load(path), path)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("v*/*.pickle.xz")), ids=lambda p: p.parent.name)
def test_pickled_estimators_open(path):
    model, tree = pickle.loads(lzma.decompress(path.read_bytes()))
    assert model.rank_one("rye")[0][0] == "bread"
    assert (tree.cost, tree.predict_one({"b": 1})) == ("jaccard", {7: True, "x": False})
    tree.learn_one({"c": 1}, ["y"])
    assert tree.predict_one({"c": 1})["y"]
