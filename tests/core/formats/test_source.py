"""However a file was saved, it gives the same examples or an error that names the cause."""

import bz2
import gzip
import io
import lzma
import tracemalloc
import unicodedata

import pytest

from oplt import InputError
from oplt.formats import FormatError, Reader
from tests.marks import slow

TEXTS = [
    {"text": "Rye starter", "labels": ["x:bread", "x:rye"]},
    {"text": "Crème brûlée – 5 €", "labels": ["x:süß"]},
]
NUMBERS = [{"features": {"1": 0.5}, "labels": ["0", "4"]}, {"features": {"2": 1.0}, "labels": []}]
FIRST = '{"text": "Rye starter", "labels": ["x:bread", "x:rye"]}'
SECOND = '{"text": "Crème brûlée – 5 €", "labels": ["x:süß"]}'
CLEAN = {
    "jsonl": (f"{FIRST}\n{SECOND}\n", TEXTS),
    "json": (f"[\n{FIRST},\n{SECOND}\n]\n", TEXTS),
    "csv": ("text,labels\nRye starter,x:bread|x:rye\nCrème brûlée – 5 €,x:süß\n", TEXTS),
    "annif": ("Rye starter\t<x:bread> <x:rye>\nCrème brûlée – 5 €\t<x:süß>\n", TEXTS),
    "fasttext": (
        "__label__x:bread __label__x:rye Rye starter\n__label__x:süß Crème brûlée – 5 €\n",
        TEXTS,
    ),
    "libsvm": ("0,4 1:0.5\n 2:1\n", NUMBERS),
    "xmc": ("2 3 5\n0,4 1:0.5\n 2:1\n", NUMBERS),
    "arff": (
        "@relation 'r: -C 2'\n@attribute 0 {0,1}\n@attribute 4 {0,1}\n@attribute 1 real\n"
        "@attribute 2 real\n@data\n1,1,0.5,0\n{3 1}\n",
        NUMBERS,
    ),
}
SAVED = {
    "clean": str.encode,
    "gz": lambda text: gzip.compress(text.encode()),
    "bz2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "gz of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "bom": lambda text: text.encode("utf-8-sig"),
    "bom on each line": lambda text: b"".join(
        line.encode("utf-8-sig") for line in text.splitlines(keepends=True)
    ),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "crcrlf": lambda text: text.replace("\n", "\r\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mixed ends": lambda text: text.replace("\n", "\r\n", 1),
    "no last end": lambda text: text.removesuffix("\n"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n  \n"),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_gives_the_same_examples_however_it_was_saved(read, saved):
    for text, examples in CLEAN.values():
        assert read(SAVED[saved](text)) == examples


@pytest.mark.parametrize("format", CLEAN)
def test_the_format_is_told_from_the_content_of_a_stream(format):
    reader = Reader(io.BytesIO(CLEAN[format][0].encode()), on_note=print)
    assert len(list(reader)) == 2
    assert reader.format == format


@pytest.mark.parametrize("format", ["csv", "annif", "fasttext"])
def test_accents_that_macos_stores_apart_are_joined(read, format):
    assert read(unicodedata.normalize("NFD", CLEAN[format][0])) == TEXTS


class Pipe(io.RawIOBase):
    """It cannot seek, and gives a few bytes at a time."""

    def __init__(self, content):
        self._content = io.BytesIO(content)

    def read(self, size):
        return self._content.read(min(size, 1000))


@pytest.mark.parametrize(("encoding", "noted"), [("cp1252", 1), ("utf-8", 0)])
def test_the_first_accent_may_come_far_into_a_pipe(notes, encoding, noted):
    content = b"__label__a plain\n" * 20_000 + "__label__b Größe\n".encode(encoding) * 2
    assert list(Reader(Pipe(content), on_note=notes.append))[-1].text == "Größe"
    note = "<stream>: line 20001 is not UTF-8; read as Windows-1252, as in 'Größe'"
    assert [one.partition(".")[0] for one in notes] == [note] * noted


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize(
    "start", ["\0", "\x1b[32m", "<meta charset=cp1252>", "<meta charset=utf-8>"]
)
@pytest.mark.parametrize("lines", [10, slow(20_000)])
def test_no_ascii_text_decides_the_encoding(read, encoding, start, lines):
    content = f"__label__a x{start}\n" + "__label__a plain\n" * lines + "__label__b Größe\n"
    assert read(content.encode(encoding))[-1]["text"] == "Größe"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("before", [2**16 - 1, 2**16, 2**17 - 1, 2**17])
def test_the_first_accent_may_stand_where_a_chunk_ends(read, encoding, before):
    text = "e" * (before - len('[{"text": "')) + "é"
    assert read(f'[{{"text": "{text}", "labels": []}}]'.encode(encoding))[0]["text"] == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
def test_a_file_of_a_word_or_two_is_decoded(read, encoding):
    words = ["naïve", "£5 each", "it’s", "año", "OTTO Müller", "plain"]
    for word in words:
        for end in ("", "\n"):
            assert read((word + end).encode(encoding), labelled=False)[0]["text"] == word


def test_broken_utf_16_asks_for_its_encoding_and_is_then_a_bad_line(read):
    content = "__label__a café\n__label__b \ud83d\n__label__c thé\n".encode(
        "utf-16", "surrogatepass"
    )
    with pytest.raises(FormatError, match="--encoding"):
        read(content)
    examples = read(content, encoding="utf-16", skip_bad=True)
    assert [one["text"] for one in examples] == ["café", "thé"]


@pytest.mark.parametrize(("encoding", "damage"), [("utf-8", b"\xff"), ("cp1252", b"\x81")])
def test_bytes_that_cannot_be_decoded_make_a_bad_line(read, encoding, damage):
    start, end = "__label__a café\n__label__b x", "x\n__label__c thé\n"
    content = start.encode(encoding) + damage + end.encode(encoding)
    with pytest.raises(FormatError, match=r"data, line 2: is not valid .*--encoding") as error:
        read(content, encoding=encoding)
    assert error.value.code == "invalid_file"
    texts = [one["text"] for one in read(content, encoding=encoding, skip_bad=True)]
    assert texts == ["café", "thé"]


def test_an_accent_past_the_first_megabyte_is_taken_for_utf_8(read):
    content = f"__label__a {'plain ' * 200_000}\n__label__b Größe\n"
    assert read(content)[1]["text"] == "Größe"
    with pytest.raises(FormatError, match=r"line 2: is not valid UTF-8.*--encoding"):
        read(content.encode("cp1252"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Библиотека", "cp1251"),
        ("Как настроить Wi-Fi в Windows 10", "cp1251"),
        ("Не работает карта", "koi8-r"),
        ("图书馆", "gbk"),
        ("如何重置 iPhone 密码？", "gbk"),
        ("図書館の本", "shift_jis"),
        ("도서관 책", "euc_kr"),
        ("Βιβλιοθήκη", "cp1253"),
    ],
)
def test_another_script_is_refused_until_its_encoding_is_named(read, text, encoding):
    content = f"__label__a {text}\n".encode(encoding)
    with pytest.raises(FormatError, match=r"is not UTF-8; .*--encoding"):
        read(content, skip_bad=True)
    assert read(content, encoding=encoding)[0]["text"] == text


def test_western_text_is_not_taken_for_another_script(read):
    texts = [
        "Voyage à Paris en été",
        "Où est le café préféré ?",
        "Il libro è già più bello",
        "§ 12",
    ]
    content = "".join(f"__label__a {text}\n" for text in texts).encode("cp1252")
    assert [one["text"] for one in read(content)] == texts


@pytest.mark.parametrize("line", [b"__label__a %b\n", b'{"text": "%b", "labels": []}\n'])
def test_a_file_of_two_encodings_is_never_read_in_silence(read, notes, line):
    usual, odd = (line % "café".encode(encoding) for encoding in ("utf-8", "cp1252"))
    try:
        read(usual + odd * 9 + usual)
    except FormatError as error:
        notes.append(str(error))
    assert "--encoding" in notes[0]
    examples = read(usual + odd * 9 + usual, encoding="utf-8", skip_bad=True)
    assert [one["text"] for one in examples] == ["café"] * 2


def test_only_line_ends_end_lines(read):
    content = "one\rtwo\u2028three\x0cfour\t<x:a>\nfive\t<x:b>\n"
    assert [one["text"] for one in read(content)] == ["one\rtwo\u2028three\x0cfour", "five"]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_cut_archive_is_an_error_even_when_skipping(read, compress):
    content = compress("".join(f"__label__a {n}\n" for n in range(9000)).encode())
    with pytest.raises(FormatError, match="cut short or damaged"):
        read(content[:-20], skip_bad=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04....", "unpack it"),
        (bytes(range(256)) * 4, "is not a text file"),
        (b"Just some prose.\nMore of it.\n", "--format"),
        (b"bread\tRye starter\ncake\tSponge\n", "--format"),
    ],
)
def test_a_file_of_no_known_format_is_refused(read, content, cause):
    with pytest.raises(FormatError, match=cause):
        read(content)


def test_a_missing_file_and_bad_options_are_named(tmp_path, read):
    with pytest.raises(FormatError, match=r"absent\.csv: No such file"):
        list(Reader(tmp_path / "absent.csv"))
    with pytest.raises(InputError, match="format: must be one of"):
        read("", format="feather")
    with pytest.raises(InputError, match="encoding: must be"):
        read("", encoding="hex")


def test_skipped_lines_are_all_counted_and_the_first_are_named(notes):
    content = b"__label__a fine\n__label__ bad\n" * 25
    reader = Reader(io.BytesIO(content), skip_bad=True, on_note=notes.append)
    assert [reader.line for _ in reader] == list(range(1, 50, 2))
    assert reader.bad_lines == 25
    assert len(notes) == 10
    assert notes[1].startswith("skipped <stream>, line 4: a label is blank")


@pytest.mark.parametrize(
    ("start", "row", "end"),
    [
        (b"", b"__label__a %b\n", b""),
        (b"text,labels\n", b'"%b",a\n', b""),
        (b"[", b'{"text": "%b", "labels": []},', b'{"text": "", "labels": []}]'),
    ],
)
def test_memory_does_not_grow_with_the_file(start, row, end):
    file = io.BytesIO(start + row % (b"w" * 8000) * 2000 + end)
    tracemalloc.start()
    try:
        assert sum(1 for _ in Reader(file)) >= 2000
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 5_000_000


@pytest.mark.parametrize("file", [io.StringIO("__label__bread Rye"), b"__label__bread Rye", []])
def test_what_is_neither_a_path_nor_a_binary_stream_is_refused(file):
    with pytest.raises(InputError, match="file: must be a path, or a binary stream"):
        list(Reader(file))
