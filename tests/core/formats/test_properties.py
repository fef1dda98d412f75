"""What is written is read back, and no bytes raise anything but a `FormatError`."""

import contextlib
import csv
import io
import json
import random

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oplt import Example
from oplt.formats import FORMATS, FormatError, Reader, read_concepts, read_taxonomy
from tests.core.formats.test_arff import HEADER
from tests.core.formats.test_csv import SAVED
from tests.core.formats.test_source import CLEAN
from tests.marks import slow

quick = settings(max_examples=50, derandomize=True, deadline=None, database=None)

LETTERS = "abC+#é日😀ß"
words = st.text(LETTERS, min_size=1, max_size=5)
texts = st.text(LETTERS + " ,;\t\n\"'\\{}%?", max_size=20).map(str.strip)
labels = st.lists(words, unique=True, max_size=3)
numbers = st.floats(allow_nan=False, allow_infinity=False).filter(bool)
features = st.dictionaries(st.integers(0, 9).map(str), numbers, min_size=1)


def read(content, **options):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return list(Reader(file, on_note=lambda note: None, **options))


@quick
@given(st.lists(st.tuples(texts.filter(bool), labels)), st.sampled_from(",;\t"), st.booleans())
def test_a_table_is_read_back(rows, delimiter, quote_all):
    file = io.StringIO()
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
    writer.writerows(
        [("text", "labels"), *((text, "|".join(labels) or "[]") for text, labels in rows)]
    )
    examples = [Example(text, None, tuple(labels)) for text, labels in rows]
    assert read(file.getvalue(), quoting="csv" if delimiter == "\t" else None) == examples


@quick
@given(st.lists(st.tuples(st.text(), labels), min_size=1), st.sampled_from([None, 0, 2]))
def test_json_is_read_back(rows, indent):
    examples = [Example(text, None, tuple(labels)) for text, labels in rows]
    objects = [example.to_dict() for example in examples]
    assert read(json.dumps(objects, indent=indent)) == examples
    assert read(b"\n".join(map(orjson.dumps, objects))) == examples


@quick
@given(st.lists(words, min_size=1), labels, st.randoms())
def test_fasttext_is_read_back(text, labels, rng):
    line = list(text)
    for label in labels:
        line.insert(rng.randint(0, len(line)), f"__label__{label}")
    [example] = read(" ".join(line), format="fasttext")
    assert (example.text, set(example.labels)) == (" ".join(text), set(labels))


@quick
@given(st.lists(st.tuples(features, st.sets(st.integers(0, 99).map(str))), min_size=1))
def test_libsvm_is_read_back(rows):
    content = "".join(
        f"{','.join(labels)} {' '.join(f'{index}:{value!r}' for index, value in row.items())}\n"
        for row, labels in rows
    )
    examples = [Example(None, row, tuple(labels)) for row, labels in rows]
    assert read(content) == read(f"{len(rows)} 10 100\n{content}") == examples


@quick
@given(texts.filter(lambda name: name not in ("", "y", "s")), texts, numbers)
def test_arff_is_read_back(name, text, number):
    def quote(word):
        return "'" + word.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"

    content = (
        f"@relation '-C 1'\n@attribute y {{0,1}}\n@attribute {quote(name)} real\n"
        f"@attribute s string\n@data\n1,{number},{quote(text)}\n{{0 1,1 {number},2 {quote(text)}}}"
    )
    assert read(content) == [Example({"s": text}, {name: number}, ("y",))] * 2


SEEDS = [
    "title,labels,labels.1\nRye,\"[{'name': 'a'} {'name': None}]\",<b><c>\n",
    '{"items": [{"id": 1, "fields": {"summary": {"text": "a"}, "labels": [{"name": "b"}]}}]}',
    '{"title": ["a"], "tags": {"nodes": []}, "partial": true, "features": {"b": 1}}\n' * 2,
    *(text for text, _ in CLEAN.values()),
    *SAVED.values(),
    HEADER.replace("-C 1", "-C -2") + "0.5,1,soft,'a b',0,1\n{0 1,2 'very hard',5 ?}\n",
    '{"text": "a", "metadata": {"b": "c"}, "subjects": [{"uri": "d"}], "document_id": "e"}\n',
    "uri,label_en\nx:1,Bread\n",
    '<x:1>\tBread\n"<x:2>"\t"Rye"\n',
    "label,parent\nrye,bread\ntea,\n",
]
SPLINTERS = [
    *(bytes([byte]) for byte in b"\0\r\n\t ,;:|\"'\\{}[]<>#%?@-0\x81\xe9\xff"),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"\x1f\x8b", b"\xc2\xa0", b"\xc2\xb2", b"null", b"1e999"),
    *(b"__label__", b"\\ud800", b"sep=", b"[" * 2000, b"9" * 5000),
]


def mangled(rng):
    data = bytearray(rng.choice(SEEDS).encode())
    for _ in range(rng.randint(1, 4)):
        at = rng.randint(0, len(data))
        data[at : at + rng.choice([0, 0, 1, 5, 50])] = rng.choice([b"", *SPLINTERS])
    return bytes(data)


@pytest.mark.parametrize("seed", [0, slow(1), slow(2)])
def test_a_mangled_file_gives_valid_examples_or_a_format_error(seed):
    rng, examples = random.Random(seed), []
    for _ in range(600):
        content = mangled(rng)
        format = rng.choice([None, None, None, rng.choice(FORMATS)])
        with contextlib.suppress(FormatError):
            examples += read(content, format=format, skip_bad=True, labelled=rng.random() < 0.8)
        for read_whole in (read_concepts, read_taxonomy):
            with contextlib.suppress(FormatError):
                orjson.dumps(read_whole(io.BytesIO(content), on_note=lambda note: None))
    assert len(examples) > 180
    for example in examples:
        assert Example.from_dict(orjson.loads(orjson.dumps(example.to_dict()))) == example
