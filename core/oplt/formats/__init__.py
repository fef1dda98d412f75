"""Examples from files, in the formats of this field. Files stream, and nothing here loads Numba.

>>> import io
>>> reader = Reader(io.BytesIO(b"__label__bread Rye starter __label__baking"))
>>> [example.to_dict() for example in reader], reader.format
([{'text': 'Rye starter', 'labels': ['bread', 'baking']}], 'fasttext')
"""

from oplt.formats.options import Options
from oplt.formats.reader import FORMATS, Reader
from oplt.formats.source import FormatError
from oplt.formats.taxonomy import read_taxonomy
from oplt.formats.vocabulary import read_concepts, write_concepts

__all__ = [
    "FORMATS",
    "FormatError",
    "Options",
    "Reader",
    "read_concepts",
    "read_taxonomy",
    "write_concepts",
]
