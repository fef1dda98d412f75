"""Every released model file opens, and behaves as it did on the day that it was written."""

import io
import json
import lzma
import pickle
from pathlib import Path

import pytest

from oplt import OPLT
from oplt.features import characters
from oplt.modelfile.frames import VERSION
from tests.stored.model import kinds
from tests.stored.model.behaviour import behaviour
from tests.stored.model.tokens import checksums

FOLDER = Path(__file__).parent
every_file = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("v*/*.oplt.xz")), ids=lambda path: f"{path.parent.name}/{path.name}"
)


def load(path):
    with lzma.open(path) as file:
        return OPLT.load(file)


def matches(found, expected):
    """Scores may differ by rounding on another platform, and a record may have gained fields."""
    if isinstance(expected, dict):
        return all(key in found and matches(found[key], one) for key, one in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(matches, found, expected))
    return found == (pytest.approx(expected, abs=1e-4) if type(expected) is float else expected)


def differences(model, path):
    record = path.with_name(path.name.replace(".oplt.xz", ".jsonl"))
    expected = [json.loads(line) for line in record.read_text("utf-8").splitlines()]
    found = list(behaviour(model))
    assert len(found) >= len(expected) > 30
    return [pair for pair in zip(found, expected, strict=False) if not matches(*pair)]


def test_every_version_has_fixtures():
    versions = {path.parent.name for path in FOLDER.glob("v*/default.oplt.xz")}
    assert versions == {f"v{version}" for version in range(1, VERSION + 1)}


@every_file
def test_a_stored_model_predicts_and_learns_as_it_did(path):
    assert differences(load(path), path) == []


@every_file
def test_it_is_whole_after_saving_it_again(path):
    load(path).save(file := io.BytesIO())
    assert differences(OPLT.load(io.BytesIO(file.getvalue())), path) == []


@pytest.mark.parametrize("path", sorted(FOLDER.glob("v*/kinds/*.xz")), ids=lambda path: path.name)
def test_forests_and_embeddings_behave_as_they_did(path):
    name = path.name.removesuffix(".oplt.xz")
    with lzma.open(path) as file:
        model = kinds.KINDS[name].load(file)
    expected = [*map(json.loads, path.with_name(f"{name}.jsonl").read_text("utf-8").splitlines())]
    assert matches(list(kinds.behaviour(model)), expected)


@pytest.mark.parametrize("folder", sorted(FOLDER.glob("v*/")), ids=lambda folder: folder.name)
def test_a_stored_model_cuts_text_at_the_same_characters(folder):
    expected = (folder / "tokens.txt").read_text().splitlines()
    assert list(checksums(load(folder / "default.oplt.xz"))) == expected


def test_a_changed_tokeniser_is_noticed(monkeypatch):
    path = FOLDER / "v1/default.oplt.xz"
    table = characters.TABLE.copy()
    table[ord("#")] = table[ord(" ")]
    monkeypatch.setattr(characters, "TABLE", table)
    assert "probe 4" in [found[0] for found, _ in differences(load(path), path)]


@pytest.mark.parametrize("path", sorted(FOLDER.glob("v*/*.pickle.xz")), ids=lambda p: p.parent.name)
def test_pickled_estimators_open(path):
    model, tree = pickle.loads(lzma.decompress(path.read_bytes()))
    assert model.rank_one("rye")[0][0] == "bread"
    assert (tree.cost, tree.predict_one({"b": 1})) == ("jaccard", {7: True, "x": False})
    tree.learn_one({"c": 1}, ["y"])
    assert tree.predict_one({"c": 1})["y"]
