"""What a stored model's tokeniser makes of every character, as a checksum for each block."""

from itertools import groupby
from unicodedata import ucd_3_2_0

from xxhash import xxh32_hexdigest

from oplt.features import characters, words

# Only characters that every supported Python knows: those of Unicode 3.2, and some emoji.
_EMOJI = [*range(0x1F300, 0x1F650), *range(0x1F900, 0x1FA00)]


def checksums(model):
    old = [c for c in range(0x30000) if ucd_3_2_0.category(chr(c)) not in ("Cn", "Co", "Cs")]
    for block, codes in groupby(sorted(old + _EMOJI), lambda code: code >> 12):
        text = " ".join(f"ab{c}cd 1{c}2 {c}{c}{c} x{c} {c}y" for c in map(chr, codes))
        encoded, _ = characters.encode([text])
        tokens, count = words.tokens_of(model._model.vectorizer.state, characters.TABLE, encoded)
        yield f"U+{block:02X}000 {xxh32_hexdigest(tokens.keys[:count].astype('<u4').tobytes())}"
