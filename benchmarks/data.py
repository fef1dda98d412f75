"""The public data sets, as raw examples and as the matrices that every system is given."""

import json
import lzma
import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from oplt import Example
from oplt.formats import Reader

# A training file, a test file, and how many training examples to take. A set that has no test file
# is tested on a fixed fifth of its one file.
FILES = {
    "TIB-SID": ("tib-sid/train.jsonl.xz", "tib-sid/dev.jsonl.xz", None),
    "TIB-SID 20k": ("tib-sid/train.jsonl.xz", "tib-sid/dev.jsonl.xz", 20_000),
    "cooking": ("cooking/train.txt", "cooking/test.txt", None),
    "NAICS": ("naics/train.jsonl", "naics/test.jsonl", None),
    "banking77": ("banking77/train.jsonl.xz", "banking77/test.jsonl.xz", None),
    "GoEmotions": ("goemotions/train.jsonl.xz", "goemotions/test.jsonl.xz", None),
    "Reuters": ("reuters/train.jsonl.xz", "reuters/test.jsonl.xz", None),
    "YSO": ("yso/documents.tsv.xz", None, None),
} | {
    name: (f"mulan/{name.lower()}-train.arff.gz", f"mulan/{name.lower()}-test.arff.gz", None)
    for name in ("Bibtex", "Delicious", "emotions", "scene", "yeast", "enron", "medical")
}
# From the least text to the most.
TEXT_SETS = ("YSO", "banking77", "cooking", "NAICS", "GoEmotions", "Reuters", "TIB-SID")
# One stream in time order, with no test file.
COMMITS = "curl-commits"


@dataclass
class Split:
    """Inputs are a list of texts or dicts, or a CSR matrix. Labels are lists."""

    x_train: Any
    y_train: list[list[Any]]
    x_test: Any
    y_test: list[list[Any]]


@cache
def _read(path: Path) -> list[Example]:
    return list(Reader(path))


def examples(folder: Path, name: str) -> tuple[list[Example], list[Example]]:
    train, test, limit = FILES[name]
    whole = _read(folder / train)
    if test is None:
        return _set_aside(whole, len(whole) // 5, seed=0)
    return whole[:limit], _read(folder / test)


def commits(folder: Path) -> list[Example]:
    """curl's commit subjects, oldest first, each labelled with the files that it changed."""
    return [Example(row["text"], labels=tuple(row["labels"])) for row in _commit_rows(folder)]


def commit_days(folder: Path) -> list[str]:
    return [row["day"] for row in _commit_rows(folder)]


def _commit_rows(folder: Path) -> list[dict[str, Any]]:
    with lzma.open(folder / COMMITS / "stream.jsonl.xz") as lines:
        return [*map(json.loads, lines)]


def shuffled(train: list[Example], seed: int = 1) -> list[Example]:
    return random.Random(seed).sample(train, len(train))


def sorted_by_label(train: list[Example]) -> list[Example]:
    """By each example's first label. Examples that share it keep their order."""
    return sorted(train, key=lambda example: example.labels[:1])


def held_out(train: list[Example], seed: int = 2) -> tuple[list[Example], list[Example]]:
    """Examples to learn from, and others to choose settings on. Both keep their order.

    A tenth is held out, but 1,000 to 5,000 examples, and never over a fifth.
    """
    count = min(max(len(train) // 10, 1000), 5000, len(train) // 5)
    return _set_aside(train, count, seed)


def _set_aside(whole: list[Example], count: int, seed: int) -> tuple[list[Example], list[Example]]:
    chosen = set(random.Random(seed).sample(range(len(whole)), count))
    rest = [example for index, example in enumerate(whole) if index not in chosen]
    return rest, [whole[index] for index in sorted(chosen)]


def as_split(train: list[Example], test: list[Example]) -> Split:
    parts = (
        ([e.features if e.text is None else e.text for e in part], [list(e.labels) for e in part])
        for part in (train, test)
    )
    return Split(*next(parts), *next(parts))


def raw(folder: Path, name: str) -> Split:
    """Texts and features as the files give them."""
    return as_split(*examples(folder, name))


def flat_text(text: str | dict[str, str]) -> str:
    return text if isinstance(text, str) else " ".join(text.values())


def tfidf_vectorizer() -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+")


@cache
def matrices(folder: Path, name: str) -> Split:
    """Word tf-idf or length-normalised features, and labels numbered in order of arrival.

    Test labels that training never saw get numbers too, and count as misses.
    """
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.preprocessing import normalize

    split = raw(folder, name)
    train, test = split.x_train, split.x_test
    if examples(folder, name)[0][0].text is None:
        vectorizer = DictVectorizer()
    else:
        vectorizer = tfidf_vectorizer()
        train, test = map(flat_text, train), map(flat_text, test)
    x_train = normalize(vectorizer.fit_transform(train)).astype("float32").sorted_indices()
    x_test = normalize(vectorizer.transform(test)).astype("float32").sorted_indices()
    numbers: dict[str, int] = {}
    y_train, y_test = (
        [[numbers.setdefault(label, len(numbers)) for label in labels] for labels in part]
        for part in (split.y_train, split.y_test)
    )
    return Split(x_train, y_train, x_test, y_test)
