"""Which language a text is in."""

from collections.abc import Collection
from functools import cache
from typing import Any

from oplt.data.concept import language_code

# More characters cost time, and seldom change the answer.
_CHARACTERS = 1000
# A text is foreign once another language is this many times as likely. Of short English texts
# under 1% then pass for foreign, and of Finnish titles under 1% for English.
_ODDS = 10


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def detected_as(code: str) -> str | None:
    """The code under which `probabilities` has a language, if it has it.

    >>> detected_as("pt-BR"), detected_as("nb"), detected_as("xx")
    ('pt', 'no', None)
    """
    base = language_code(code).partition("-")[0]
    base = "no" if base == "nb" else base
    return base if base in _identifier().nb_classes else None


def probabilities(text: str) -> dict[str, float]:
    return dict(_identifier().rank(text[:_CHARACTERS]))


def may_be_in(text: str, codes: Collection[str]) -> bool:
    """False only if the text is clearly in none of these languages.

    >>> [may_be_in(text, ["en"]) for text in ("Top up", "1234", "Meine Karte wurde gestohlen")]
    [True, True, False]
    """
    found, known = probabilities(text), [detected_as(code) for code in codes]
    # A language that cannot be detected may be that of any text.
    return any(not code or _ODDS * found[code] >= max(found.values()) for code in known)
