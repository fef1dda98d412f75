"""The names of an input's features, for explanations."""

import numpy as np

from oplt.compiled.arrays import Array
from oplt.data.example import Example
from oplt.features import characters, crosses, numbers
from oplt.features.columns import Columns
from oplt.features.inputs import feature_key, text_fields
from oplt.features.words import WORD, tokens_of

# Only the first words of a field are crossed, but boilerplate may come before them.
_CROSSED_WORDS = 256


def feature_names(state: Array, columns: Columns, x: str | Example) -> dict[int, str]:
    """By key. A stem or a 4-gram stands for its word, and a bin for its column. `a & b` is a cross.

    It names every feature that the input may have, whatever the model has counted.
    """
    names, categories, words = dict[int, str](), list[int](), list[int]()
    named = {} if isinstance(x, str) else x.features or {}
    is_narrow = sum(map(bool, named.values())) < numbers.NARROW
    for name, value in named.items():
        keys = numbers.keys_of(columns, feature_key(name), float(value)).tolist()
        names |= dict.fromkeys(keys, name)
        categories += [keys[0], keys[-1]] if is_narrow and value else []
    state = state.copy()
    for text in map(characters.fold, text_fields(x)):
        state["detailed_characters"], state["gram_characters"] = len(text), 2 * len(text)
        tokens, total = tokens_of(state, characters.TABLE, characters.encode([text])[0])
        for key, _, start, stop in zip(*(one[:total].tolist() for one in tokens), strict=True):
            names.setdefault(key, text[start:stop])
        own = tokens.keys[:total][tokens.kinds[:total] == WORD][:_CROSSED_WORDS].tolist()
        (categories if len(own) <= crosses.SHORT else words).extend(own)
    terms = words + categories
    crossed = crosses.cross_keys(np.array(categories, np.uint32), np.array(terms, np.uint32))
    for category, row in zip(categories, crossed.tolist(), strict=True):
        for term, key in zip(terms, row, strict=True):
            names.setdefault(key, f"{names[term]} & {names[category]}")
    return names
