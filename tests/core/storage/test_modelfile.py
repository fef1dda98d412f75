import contextlib
import enum
import io
import pickle
import random
import struct

import numpy as np
import pytest

from oplt import OPLT, InputError, ModelFileError, NewerModelFileError
from oplt.label_tree.tree import SealedNodeError
from oplt.storage import contents, frames
from tests.core.streams import saved, stream, trained


def edited(**settings):
    model = trained(150, 40, **settings)
    model.learn_one("numbers", [7])
    model.learn_one("huge", [2**70])
    model.rename_label("label 1", "first")
    model.rename_label(7, "seven")
    model.merge_labels(["label 2", "label 3"], 23)
    model.retire_label("label 4")
    model.load_vocabulary({"label 0": "Zero", "unmet": None}, teach=False)
    return model


def load(data):
    return OPLT.load(io.BytesIO(data))


@pytest.mark.parametrize(
    "settings", [{}, {"storage": "exact", "growth": "cpet"}, {"trees": 2, "costs": ""}], ids=str
)
def test_a_loaded_model_is_the_same_and_goes_on_alike(settings):
    model = edited(**settings)
    copies = [load(saved(model)), pickle.loads(pickle.dumps(model))]
    texts, labels = stream(200, 80, seed=3)
    for each in (model, *copies):
        each.learn_many([*texts, "numbers"], [*labels, [7, "23"]])
    for copy in copies:
        assert saved(copy) == saved(model)
        assert copy.list_labels() == model.list_labels()
        assert copy.rank_many(texts) == model.rank_many(texts)


def test_an_open_file_is_left_just_past_the_model():
    file = io.BytesIO(b"before" + saved(OPLT()) + b"after")
    file.seek(6)
    assert OPLT.load(file).n_labels == 0
    assert file.read() == b"after"


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    trained().save(tmp_path / "model")

    def full_disk(_, file):
        file.write(b"part")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(contents, "write", full_disk)
    with pytest.raises(OSError, match=r"No space.*model'"):
        OPLT().save(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert OPLT.load(tmp_path / "model").n_examples == 600


def test_other_files_and_newer_formats_are_named(tmp_path):
    for data in (b"", b"__label__a text\n" * 9, pickle.dumps({})):
        with pytest.raises(ModelFileError, match="not an oplt model"):
            load(data)
    data = saved(OPLT())
    (path := tmp_path / "newer").write_bytes(data[:8] + struct.pack("<I", 99) + data[12:])
    with pytest.raises(NewerModelFileError, match=r"newer: .*version 99.*upgrade"):
        OPLT.load(path)


def arrays_of(model):
    return [array for stage in model._model.stages.values() for array in stage.arrays().values()]


def header_of(model):
    return frames.Reader(io.BytesIO(saved(model))).header()[1]


@pytest.mark.parametrize("part", ["recipe", "store"])
def test_a_newer_recipe_or_stage_is_named_as_such(part):
    header = header_of(model := edited())
    (header["stages"] | header)[part]["version"] = 99
    with pytest.raises(NewerModelFileError, match=rf"{part} has format version 99.*upgrade"):
        load(b"".join(frames.pieces(header, arrays_of(model))))


def test_the_header_alone_tells_where_each_array_is():
    reader = frames.Reader(io.BytesIO(saved(model := edited())))
    found = {}
    for name, stage in reader.header()[1]["stages"].items():
        for one in stage["arrays"]:
            kind = one["dtype"] if isinstance(one["dtype"], str) else [*map(tuple, one["dtype"])]
            reader.fill(found.setdefault((name, one["name"]), np.zeros(one["shape"], kind)))
    reader.verify()
    assert found["labels", "counts"].sum() > len(found["store", "entries"]) == model.n_examples


def test_an_array_of_another_type_is_refused_though_its_size_is_right():
    header = header_of(model := edited())
    header["stages"]["labels"]["arrays"][0]["dtype"] = "<f8"
    with pytest.raises(ModelFileError, match="labels has other arrays"):
        load(b"".join(frames.pieces(header, arrays_of(model))))


def test_a_label_cannot_be_withdrawn_without_being_retired():
    model = edited()
    model._model.labels.withdrawn.add("label 0")
    with pytest.raises(ModelFileError, match="withdrawn label is not retired"):
        load(saved(model))


def test_every_cut_and_flipped_bit_is_caught():
    data, rng = saved(edited()), random.Random(0)
    for place in [*range(60), *rng.sample(range(len(data)), 150), len(data) - 1]:
        flipped = bytearray(data)
        flipped[place] ^= 1 << rng.randrange(8)
        for damaged in (data[:place], bytes(flipped)):
            with pytest.raises(ModelFileError):
                load(damaged)


def mangle_header(value, rng):
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if value[key] and isinstance(value[key], dict | list) and rng.random() < 0.9:
        mangle_header(value[key], rng)
    else:
        near = [value[key] - 1, value[key] + 1] if type(value[key]) is int else []
        value[key] = rng.choice([*near * 3, -1, 0, 2**31, 2**62, 1e30, "x", None, [], {}])


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"arity": 3}, {"storage": "exact", "arity": 17}], ids=str)
def test_a_wrong_file_with_a_right_checksum_is_refused_or_safe_to_use(settings):
    model, rng = edited(**settings), random.Random(1)
    texts, labels = stream(20, 80, seed=4)
    data, refused = saved(model), 0
    sound = arrays_of(model)
    for _ in range(300):
        _, header = frames.Reader(io.BytesIO(data)).header()
        arrays = [array.copy() for array in sound]
        if rng.random() < 0.4:
            mangle_header(header, rng)
        else:
            raw = rng.choice([a for a in arrays if a.nbytes >= 4]).reshape(-1).view(np.uint8)
            words = raw[: len(raw) // 4 * 4].view(np.int32)
            place = rng.randrange(len(words))
            near = np.array([int(words[place]) - 1, int(words[place]) + 1]).astype(np.int32)
            words[place] = rng.choice([*near, -1, 0, 16, 2**31 - 1, -(2**31)])
        try:
            loaded = load(b"".join(frames.pieces(header, arrays)))
        except ModelFileError:
            refused += 1
            continue
        # A sound tree that lacks a spare lane where its policy wants one stops before any kernel.
        with contextlib.suppress(SealedNodeError):
            loaded.learn_many(texts, labels)
        assert all(0 <= score <= 1 for ranking in loaded.rank_many(texts) for _, score in ranking)
    assert 120 < refused < 300


def test_whatever_the_edits_the_file_loads():
    pool = [*"abcde", 1, "1", 2, enum.Enum("Colour", {"RED": "red"}, type=str).RED]
    for seed in range(40):
        model, rng = OPLT(arity=3), random.Random(seed)
        for _ in range(25):
            one, other = rng.choices(pool, k=2)
            edit, *arguments = rng.choice(
                [
                    (model.learn_one, "text", [one]),
                    (model.learn_one, "text", [one, other]),
                    (model.rename_label, one, other),
                    (model.merge_labels, [one], other),
                    (model.retire_label, one),
                    (model.restore_label, one),
                    (model.load_vocabulary, {one: "A name", other: None}),
                ]
            )
            with contextlib.suppress(InputError):
                edit(*arguments)
        loaded = load(saved(model))
        assert saved(loaded) == saved(model)
        assert loaded.rank_one("text", None) == model.rank_one("text", None)


def test_saving_keeps_the_mode_of_the_file(tmp_path):
    (path := tmp_path / "model").touch(0o600)
    OPLT().save(path)
    assert path.stat().st_mode & 0o777 == 0o600
