import shutil
import subprocess
import sys

import pytest

from oplt import OPLT, ConflictError, InputError, create
from oplt.features.pretrained import pins
from tests.core.features import tiny

NAMES = {"lost": "Stolen card", "bread": "Bread", "tea": "Tea"}


@pytest.fixture
def model(tmp_path):
    model = OPLT(encoder=tiny.build(tmp_path / "encoder"))
    model.load_vocabulary(NAMES)
    return model


def best(model, x):
    return model.rank_one(x, k=1)[0][0]


def test_a_name_is_found_by_words_that_it_does_not_hold(model):
    assert [best(model, x) for x in ("Took my Visa", {"title": "oolong"})] == ["lost", "tea"]
    assert model.rank_one("") == model.rank_one("nothing known") == []


def test_the_recipe_names_the_encoder_and_survives_a_clone(model):
    assert (model.settings.embedding_size, len(model.settings.encoder_checksum)) == (tiny.SIZE, 32)
    assert model.clone().settings == model.settings


def test_a_missing_or_different_encoder_is_named_and_loses_nothing(model, tmp_path):
    model.save(tmp_path / "m.oplt")
    shutil.move(tmp_path / "encoder", tmp_path / "moved")
    pins._loaded.clear()
    opened = OPLT.load(tmp_path / "m.oplt")
    for code in ("encoder_missing", "encoder_differs"):
        with pytest.raises(ConflictError, match=r"^encoder: '.*encoder'") as error:
            opened.learn_one("rye", ["new"])
        assert (error.value.code, opened.digest()) == (code, model.digest())
        tiny.build(tmp_path / "encoder", seed=1)
    with pytest.raises(ConflictError, match="encoder_checksum: cannot change"):
        opened.reconfigure(encoder=str(tmp_path / "encoder"))
    opened.reconfigure(encoder=str(tmp_path / "moved"))
    assert best(opened, "thief") == "lost"


def test_without_the_extra_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ConflictError, match=r"pip install .\.\[embeddings\]"):
        OPLT(encoder=tiny.build(tmp_path))


def test_a_size_that_is_not_the_encoders_is_refused(tmp_path):
    with pytest.raises(InputError, match="embedding_size: is 16 for this encoder"):
        OPLT(encoder=tiny.build(tmp_path), embedding_size=384)


def test_none_of_the_extra_is_loaded_until_an_encoder_is_named():
    code = "import sys, oplt.features.encoder\n"
    code += "print({'onnxruntime', 'huggingface_hub'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_create_pins_the_encoder_too(model):
    assert create(encoder=model.settings.encoder).settings == model.settings


def test_onnx_runtime_starts_with_its_telemetry_off(tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    watch = """
import os, sys
from oplt.features import encoder
def note(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(note)
encoder.pinned({"encoder": sys.argv[1]})
"""
    command = [sys.executable, "-c", watch, tiny.build(tmp_path / "encoder")]
    assert subprocess.check_output(command, text=True).split()[:1] == ["1"]
