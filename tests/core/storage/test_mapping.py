"""`OPLT.load(path, mmap=True)`."""

from pathlib import Path

import pytest

from oplt import OPLT, ModelFileError

TEXTS = [" ".join(f"w{n * k % 20_011}" for k in range(80)) for n in range(1500)]
LABELS = [[f"l{n % 50}"] for n in range(1500)]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    model, path = OPLT(), tmp_path_factory.mktemp("mapped") / "model.oplt"
    model.learn_many(TEXTS[:1000], LABELS[:1000])
    model.save(path)
    return path


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_most_of_the_file_is_mapped_until_the_model_is_dropped(path):
    def mapped_bytes():
        lines = Path("/proc/self/maps").read_text().splitlines()
        spans = (line.split()[0].split("-") for line in lines if line.endswith(str(path)))
        return sum(int(end, 16) - int(start, 16) for start, end in spans)

    model = OPLT.load(path, mmap=True)
    assert mapped_bytes() > 0.8 * path.stat().st_size
    del model
    assert mapped_bytes() == 0


def test_a_mapped_model_ranks_learns_and_shrinks_as_a_read_one_and_leaves_the_file_be(path):
    before = path.read_bytes()
    mapped, read = OPLT.load(path, mmap=True), OPLT.load(path)
    assert mapped.rank_many(TEXTS[::50]) == read.rank_many(TEXTS[::50])
    for model in mapped, read:
        model.learn_many(TEXTS[1000:1200], LABELS[1000:1200])
        model.reconfigure(max_memory="1MB", accept_loss=True)
        model.reconfigure(max_memory="1GB")
        model.learn_many(TEXTS[1200:], LABELS[1200:])
    assert mapped.digest() == read.digest()
    assert path.read_bytes() == before


def test_a_mapped_model_can_be_saved_over_its_own_file(path, tmp_path):
    (own := tmp_path / "own.oplt").write_bytes(path.read_bytes())
    model = OPLT.load(own, mmap=True)
    model.learn_one("rye", ["bread"])
    model.save(own)
    assert OPLT.load(own).digest() == model.digest()


def test_a_cut_file_is_always_refused_and_a_changed_one_when_checked(path, tmp_path):
    whole, damaged = bytearray(path.read_bytes()), tmp_path / "damaged.oplt"
    for size in len(whole) // 2, len(whole) - 1:
        damaged.write_bytes(whole[:size])
        with pytest.raises(ModelFileError, match="cut short"):
            OPLT.load(damaged, mmap=True)
    whole[len(whole) // 2] ^= 1
    damaged.write_bytes(whole)
    with pytest.raises(ModelFileError, match="checksum"):
        OPLT.load(damaged, mmap=True, check=True)
