"""The tf-idf features among which a batch peer chooses."""

from typing import Any

from benchmarks import data
from benchmarks.data import Split

WORDS = "words"
CHARACTERS = "words and characters"
FIELD_WORDS = "words by field"
FIELD_CHARACTERS = "words and characters by field"
# Character n-grams multiply a long field's features, and so a peer's time and memory, by about ten.
# By field, they are taken only from fields whose mean length is under this, such as titles.
SHORT_FIELD = 200


def kinds(split: Split) -> tuple[str, ...]:
    """oplt keeps a text's fields apart, so the peers may too."""
    if len(_field_names(split.x_train)) > 1:
        return WORDS, FIELD_WORDS, FIELD_CHARACTERS
    return WORDS, CHARACTERS


def vectorized(split: Split, kind: str) -> Split:
    """Blocks of length 1 side by side, scaled to length 1. Only the training texts are fitted."""
    from scipy.sparse import hstack
    from sklearn.preprocessing import normalize

    parts = split.x_train, split.x_test
    joined = [[data.flat_text(text) for text in part] for part in parts]
    blocks = [(data.tfidf_vectorizer(), joined)]
    if kind == CHARACTERS:
        blocks.append((_character_vectorizer(), joined))
    elif kind != WORDS:
        # The joined text stays, so that a word in a title still counts as that word anywhere.
        for name in _field_names(split.x_train):
            field = [[_fields(text).get(name, "") for text in part] for part in parts]
            if sum(map(len, field[0])) < SHORT_FIELD * sum(map(bool, field[0])):
                blocks.append((data.tfidf_vectorizer(), field))
                if kind == FIELD_CHARACTERS:
                    blocks.append((_character_vectorizer(), field))
    columns = [
        (block.fit_transform(train), block.transform(test)) for block, (train, test) in blocks
    ]
    x_train, x_test = (
        normalize(hstack(part, "csr")).astype("float32").sorted_indices()
        for part in zip(*columns, strict=True)
    )
    return Split(x_train, split.y_train, x_test, split.y_test)


def _character_vectorizer() -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(3, 5), min_df=2)


def _fields(text: str | dict[str, str]) -> dict[str, str]:
    return {"text": text} if isinstance(text, str) else text


def _field_names(texts: list[Any]) -> list[str]:
    return sorted({name for text in texts for name in _fields(text)})
