"""The public data sets, as raw examples and as the matrices that every system is given."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from oplt import Example
from oplt.formats import Reader

# A training file, a test file, and how many training examples to take.
FILES = {
    "TIB-SID": ("tib-sid/train.jsonl.xz", "tib-sid/dev.jsonl.xz", None),
    "TIB-SID 20k": ("tib-sid/train.jsonl.xz", "tib-sid/dev.jsonl.xz", 20_000),
    "cooking": ("cooking/train.txt", "cooking/test.txt", None),
    "NAICS": ("naics/train.jsonl", "naics/test.jsonl", None),
} | {
    name: (f"mulan/{name.lower()}-train.arff.gz", f"mulan/{name.lower()}-test.arff.gz", None)
    for name in ("Bibtex", "Delicious", "emotions", "scene", "yeast", "enron", "medical")
}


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
    return _read(folder / train)[:limit], _read(folder / test)


def raw(folder: Path, name: str) -> Split:
    """Texts and features as the files give them."""
    parts = (
        ([e.features if e.text is None else e.text for e in part], [list(e.labels) for e in part])
        for part in examples(folder, name)
    )
    return Split(*next(parts), *next(parts))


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
