import hashlib
import json
import shutil
from itertools import cycle
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub import constants

from oplt import ConflictError, InputError, Settings
from oplt.features.encoder import embed, load, pinned
from oplt.features.pretrained import pins
from tests.core.features import hub, tiny

SAVED = Path(__file__).parent / "saved"
THEIRS = json.loads((SAVED / "vectors.json").read_text())
CONFIG, TEXT = "config_sentence_transformers.json", "stolen rye tea"


def made(encoder, **settings):
    return Settings(**pinned({"encoder": str(encoder), **settings}))


def vector(settings, text=TEXT):
    return load(settings)([text])[0]


def axes(settings):
    """The topics that the text's vector leans to: each of its three words has its own."""
    return [axis for axis, x in enumerate(np.frombuffer(vector(settings), np.int8)[:3]) if x > 60]


@pytest.mark.parametrize("name", THEIRS["vectors"])
def test_the_vectors_are_those_of_the_encoders_own_library(name):
    ours = [np.frombuffer(one, np.int8) for one in load(made(SAVED / name))(THEIRS["texts"])]
    theirs = np.array(THEIRS["vectors"][name])
    assert np.allclose(ours, 127 * theirs / abs(theirs).max(axis=1, keepdims=True), atol=0.6)


@pytest.mark.parametrize("name", ["", "onnx", "onnx/model.onnx"])
@pytest.mark.parametrize(
    ("pooling", "topics"),
    [
        ({"pooling_mode": "cls"}, [0]),
        ({"pooling_mode": ["lasttoken"]}, [2]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [0]),
        ({"pooling_mode_cls_token": False, "pooling_mode_lasttoken": True}, [2]),
        ({"pooling_mode_mean_tokens": True}, [0, 1, 2]),
    ],
)
def test_the_pooling_is_found_however_the_graph_is_named(tmp_path, name, pooling, topics):
    tiny.build(tmp_path, pooling=pooling)
    shutil.copy(tmp_path / "tokenizer.json", tmp_path / "onnx")
    assert axes(made(tmp_path / name)) == topics


def test_a_pooling_that_is_not_known_is_asked_for(tmp_path):
    tiny.build(tmp_path, pooling=None)
    with pytest.raises(InputError, match=r"^encoder_pooling: .* do not say how it pools"):
        made(tmp_path)
    with pytest.raises(InputError, match="encoder_pooling: must be one of cls"):
        made(tmp_path, encoder_pooling="first")
    assert axes(made(tmp_path, encoder_pooling="cls")) == [0]


def test_a_module_that_is_not_understood_is_refused(tmp_path):
    modules = [{"type": f"x.{kind}", "path": ""} for kind in ("Transformer", "LSTM")]
    tiny.write(Path(tiny.build(tmp_path)), {"modules.json": modules})
    with pytest.raises(ConflictError, match="its module LSTM is not supported"):
        made(tmp_path)


@pytest.mark.parametrize(
    ("files", "prompt"),
    [
        ({CONFIG: {"prompts": {"a": "tea ", "query": "q "}, "default_prompt_name": "a"}}, "tea "),
        ({CONFIG: {"prompts": {"query": "q ", "document": "d ", "Classification": "c "}}}, "c "),
        ({CONFIG: {"prompts": {"query": "q ", "passage": "p "}}}, "q "),
        ({CONFIG: {"prompts": {"query": "Represent this for searching: ", "document": ""}}}, ""),
        ({"README.md": 'Each text should start with "query: " or "passage: ".'}, "query: "),
        ({"README.md": "It must include a prefix, as in 'classification: a'"}, "classification: "),
        ({"README.md": "Each text must be prefixed as the paper says."}, None),
        ({CONFIG: {"prompts": {"code": "c ", "prose": "p "}}}, None),
    ],
)
def test_the_prompt_follows_the_files_or_the_card_or_is_asked_for(tmp_path, files, prompt):
    tiny.write(Path(tiny.build(tmp_path)), files)
    plain = made(tmp_path, encoder_prompt="")
    if prompt is None:
        with pytest.raises(InputError, match=r"^encoder_prompt: it is unclear"):
            made(tmp_path)
    else:
        assert made(tmp_path).encoder_prompt == prompt
        assert vector(made(tmp_path)) == vector(plain, prompt + TEXT)


def add_to_graph(folder, nodes, inputs=(), outputs=()):
    """`inputs` are names, types and shapes."""
    model = onnx.load(path := folder / "onnx/model.onnx")
    model.graph.node.extend(map(onnx.parser.parse_node, nodes))
    model.graph.input.extend(onnx.helper.make_tensor_value_info(*one) for one in inputs)
    del model.graph.output[:]
    model.graph.output.extend(onnx.helper.make_tensor_value_info(n, 1, None) for n in outputs)
    onnx.save(model, path)


def test_a_graph_that_pools_is_taken_at_its_word(tmp_path):
    tiny.build(tmp_path, pooling={"pooling_mode": "cls"})
    node = "sentence_embedding = ReduceMax<axes=[1], keepdims=0>(last_hidden_state)"
    add_to_graph(tmp_path, [node], outputs=["last_hidden_state", "sentence_embedding"])
    assert (made(tmp_path).encoder_pooling, axes(made(tmp_path))) == ("onnx", [0, 1, 2])


def test_a_decoder_gets_its_positions_and_an_empty_cache(tmp_path):
    tiny.build(tmp_path, pooling={"pooling_mode": "lasttoken"})
    inputs = [("position_ids", 7, ["b", "t"]), ("past_key_values.0.key", 1, ["b", 2, "past", 4])]
    add_to_graph(tmp_path, ["states = Gather(table, position_ids)"], inputs, ["states"])
    assert axes(made(tmp_path)) == [0]  # The word of number 2 is "visa".


@pytest.mark.parametrize(
    ("card", "languages"),
    [
        ("language: en", "en"),
        ("language: [en, no]", "en,no"),
        ("language: [multilingual, en]", "any"),
        ("license: mit", "any"),
    ],
)
def test_a_text_in_a_language_that_the_encoder_lacks_gets_no_embedding(tmp_path, card, languages):
    tiny.write(Path(tiny.build(tmp_path)), {"README.md": f"---\n{card}\n---\n"})
    texts = ["My visa card was stolen", "visa", "Visa korttini varastettiin eilen illalla"]
    settings = made(tmp_path)
    assert settings.encoder_languages == languages
    found = [bool(one.embedding) for one in embed(settings, texts)]
    assert found == [True, True, languages == "any"]


@pytest.mark.parametrize(("others", "languages"), [("", "en"), ("кража карты вчера", "any")])
def test_without_a_card_a_monolingual_tokenizer_tells_the_language(tmp_path, others, languages):
    path = Path(tiny.build(tmp_path), "tokenizer.json")
    tokenizer = json.loads(path.read_text())
    for sentence in ("the weather should have been brighter", others or "with nothing"):
        words = tokenizer["model"]["vocab"]
        for number, word in zip(range(len(words), len(words) + 6000), cycle(sentence.split())):
            words[f"{word} {number}"] = number
    path.write_text(json.dumps(tokenizer))
    assert made(tmp_path).encoder_languages == languages


@pytest.mark.parametrize(("rule", "topics"), [(b"mean", [0, 1, 2]), (b"first", [0])])
def test_a_model_of_0_2_0_keeps_its_vectors_whatever_the_files_say(tmp_path, rule, topics):
    tiny.build(folder := tmp_path / "encoder", pooling={"pooling_mode": "lasttoken"})
    tiny.write(folder, {CONFIG: {"prompts": {"a": "tea tea "}, "default_prompt_name": "a"}})
    files = [(folder / name).read_bytes() for name in ("onnx/model.onnx", "tokenizer.json")]
    checksum = hashlib.sha256(rule + b"".join(hashlib.sha256(one).digest() for one in files))
    stored = Settings(
        encoder=str(folder), encoder_checksum=checksum.hexdigest()[:32], embedding_size=tiny.SIZE
    )
    assert axes(stored) == topics
    assert Settings(**pinned(stored.to_dict())) == stored  # A clone.
    assert Settings(**pinned({"encoder": str(folder)}, stored)) == stored  # Creating it again.
    copy = str(shutil.copytree(folder, tmp_path / "copy"))
    assert axes(stored.changed(pinned({"encoder": copy}, stored))) == topics
    for change in ({"encoder_pooling": "max"}, {"encoder_prompt": "rye "}):
        assert pinned(change, stored)["encoder_checksum"] != stored.encoder_checksum


@pytest.fixture
def repositories(tmp_path, monkeypatch):
    with hub.serving(repositories := {}) as address:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(pins, "_loaded", {})
        yield repositories


def test_a_new_replica_gets_the_revision_that_the_model_was_made_with(tmp_path, repositories):
    repositories["a/tiny"] = [Path(tiny.build(tmp_path / "first"))]
    before = vector(settings := made("a/tiny"))
    assert settings.encoder_revision == hub.commit(0)
    repositories["a/tiny"].append(Path(tiny.build(tmp_path / "second", seed=1)))
    shutil.rmtree(tmp_path / "cache")
    pins._loaded.clear()
    assert vector(settings) == before != vector(made("a/tiny"))
    assert Settings(**pinned({"encoder": "a/tiny"}, settings)) == settings
    repositories.clear()
    pins._loaded.clear()
    assert vector(settings) == before


def test_a_cache_that_lacks_the_graphs_data_is_completed(tmp_path, repositories):
    repositories["a/tiny"] = [folder := Path(tiny.build(tmp_path / "tiny"))]
    model = onnx.load(path := folder / "onnx/model.onnx")
    onnx.save(model, path, save_as_external_data=True, location="model.onnx_data", size_threshold=0)
    before = vector(settings := made("a/tiny"))
    next(tmp_path.glob("cache/*/snapshots/*/onnx/model.onnx_data")).unlink()
    pins._loaded.clear()
    assert vector(settings) == before


def test_a_conversion_is_used_as_its_original_is(tmp_path, repositories):
    repositories["mirror/tiny"] = [mirror := Path(tiny.build(tmp_path / "mirror", pooling=None))]
    tiny.write(mirror, {"README.md": "---\nbase_model: maker/tiny\n---\npooling: 'mean'"})
    with pytest.raises(InputError, match=r"^encoder_pooling: "):
        made("mirror/tiny")
    with pytest.raises(InputError, match=r"^encoder_prompt: "):
        made("mirror/tiny", encoder_pooling="cls")
    repositories["maker/tiny"] = [original := tmp_path / "original"]
    tiny.build(original, pooling={"pooling_mode_cls_token": True})
    tiny.write(original, {"README.md": "---\nlanguage: en\n---\n"})
    for name in ("mirror/tiny", "mirror/tiny/onnx/model.onnx", mirror):
        assert (axes(made(name)), made(name).encoder_languages) == ([0], "en")
    repositories["maker/dense"] = [SAVED / "bert"]
    tiny.write(mirror, {"README.md": "---\nbase_model: [maker/dense]\n---\n"})
    with pytest.raises(InputError, match="lacks the dense layers of its base_model"):
        made(mirror)
    assert made("maker/dense").embedding_size == 6
