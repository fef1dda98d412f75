"""Files as request bodies: read by the command's rules, and safe to send again."""

import csv
import gzip
import io
import json
import secrets
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from openpyxl import Workbook

from oplt.formats import Reader
from tests.service.inprocess import serving
from tests.service.processes import until

TABLE = (
    b"id;text;labels;desk\n1;Rye starter;bread;a\n2;Sponge with icing;cake;b\n3;Green leaves;;a\n"
)


def lines(count):
    return b"".join(b"__label__l%d word%d\n" % (n % 7, n) for n in range(count))


def workbook(rows):
    book, file = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


@pytest.fixture
def post(call):
    return lambda route, content, status=200, **query: call(
        "POST", route, status, content=content, params=query
    )


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        gzip.compress(TABLE.decode().encode("utf-16")),
        workbook(line.split(";") for line in TABLE.decode().splitlines()),
    ],
    ids=["csv", "packed", "xlsx"],
)
def test_reading_says_how_a_table_was_read_and_learns_nothing(post, call, content):
    read = post("/read-file", content, filename="desk.csv")
    assert read["first"][1] == {"id": "2", "text": "Sponge with icing", "labels": ["cake"]}
    assert (read["examples"], read["unlabelled"], read["new_labels"]) == (2, 1, 2)
    said = []
    list(Reader(io.BytesIO(content), on_note=said.append, on_table=said.append))
    assert read["notes"] == [note.replace("<stream>", "desk.csv") for note in said] != []
    assert post("/read-file", content, label_column="desk")["first"][0]["labels"] == ["a"]
    assert call("GET")["examples"] == 0


def test_a_file_is_taught_once_however_often_it_is_sent(post, call):
    def outcome(content, **query):
        taught = post("/feedback-file", content, **query)
        return taught["learned"], taught["duplicates"]

    assert outcome(lines(1100)) == (1100, 0)
    assert outcome(lines(1200), source="other") == (100, 1100)
    assert [outcome(lines(5), again="a1") for _ in range(2)] == [(5, 0), (0, 5)]
    assert call("GET")["examples"] == 1205


def test_a_bad_last_line_teaches_nothing_unless_it_is_skipped(post, call):
    content = lines(1001) + b"__label__%b too long\n" % (b"x" * 1001)
    assert post("/feedback-file", content, 422, filename="a.txt").startswith("a.txt, line 1002: ")
    assert (call("GET")["examples"], call("GET")["lag"]) == (0, 0)
    taught = post("/feedback-file", content, skip_bad=True)
    assert (taught["learned"], taught["bad_lines"]) == (1001, 1)


def test_a_label_that_the_model_refuses_is_named_by_its_line(post, call):
    call("PATCH", json={"max_labels": 1})
    taught = post("/feedback-file", TABLE)
    assert (taught["learned"], taught["skipped"]) == (1, 1)
    assert taught["notes"][-1].startswith("the model skipped upload, line 3: ")
    call("PATCH", json={"max_labels": 9, "closed_vocabulary": True})
    assert "line 3" in post("/feedback-file", TABLE, 422)


def test_a_tagged_table_keeps_formulas_as_text_and_comes_back_as_corrections(post, client):
    content = b"id,text,note\n7,rye sourdough starter,=1+1\n8,=icing,\n"
    tagged = post("/predict-file", content, k=1).decode("utf-8-sig")
    header, *rows = csv.reader(io.StringIO(tagged))
    assert header[3:] == ["suggested_labels", "suggested_scores", "corrected_labels"]
    best = client.predict("rye sourdough starter").labels[0]
    assert rows[0][:4] == ["7", "rye sourdough starter", "'=1+1", best.label]
    assert rows[1][1] == "'=icing"

    corrected = tagged.removesuffix("\r\n") + "frosting\r\n"
    [example] = post("/read-file", corrected.encode())["first"]
    assert example.items() >= {"id": "8", "text": "=icing", "labels": ["frosting"]}.items()
    first = json.loads(post("/predict-file", content, output="jsonl").splitlines()[0])
    assert (first["line"], first["id"]) == (2, "7")
    assert first["labels"][0] == {"label": best.label, "score": best.score}


def test_a_vocabulary_is_compared_and_then_loaded(post, call):
    content = b"uri,label_en,label_de\ngnd:1,Bread,Brot\ngnd:2,Cake,Kuchen\n"
    edition = post("/vocabulary-file", content, dry_run=True)
    assert (edition["added"], len(edition["notes"])) == (["gnd:1", "gnd:2"], 1)
    assert call("GET", "/vocabulary")["total"] == 0
    post("/vocabulary-file", content, language="de")
    assert [one["name"] for one in call("GET", "/vocabulary")["labels"]] == ["Brot", "Kuchen"]


@pytest.mark.parametrize("route", ["read", "feedback", "predict", "vocabulary"])
def test_what_is_no_such_file_is_refused(post, call, route):
    assert "holds no" in post(f"/{route}-file", b"", 422)
    assert "cut short" in post(f"/{route}-file", gzip.compress(TABLE)[:-9], 422)
    assert "--data-binary" in call("POST", f"/{route}-file", 415, files={"file": TABLE})
    assert "has a parameter" in post(f"/{route}-file", TABLE, 422, label_xml="labels.xml")


def test_an_upload_is_held_in_a_file_without_a_name_until_its_request_ends(post, service):
    def is_held():
        for file in Path(f"/proc/{service.process.pid}/fd").iterdir():
            with suppress(OSError):  # It was closed meanwhile.
                if file.is_file() and not file.stat().st_nlink and marker in file.read_bytes():
                    return True
        return False

    def content():
        yield b"id,text\n1,%b\n" % (marker * 20_000)
        until(is_held)

    marker = secrets.token_hex(8).encode()
    assert marker in post("/predict-file", content())
    until(lambda: not is_held())


def test_a_file_is_bounded_as_it_comes_and_as_it_unpacks(tmp_path):
    archive, large = io.BytesIO(), b"a" * 80_001
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("sheet.xml", large)
    packed = [gzip.compress(large), archive.getvalue(), gzip.compress(archive.getvalue())]
    with serving(tmp_path, max_body_size=10_000) as small:
        for content in (large[:10_001], *packed):
            refusal = small.http.post("/v1/models/default/feedback-file", content=content)
            assert (refusal.status_code, refusal.json()["code"]) == (413, "too_large")
        # Unpacked it is larger than any one event may be.
        content = gzip.compress(lines(1000))
        taught = small.http.post("/v1/models/default/feedback-file", content=content)
        assert taught.json()["learned"] == 1000


@pytest.mark.parametrize(("preset", "is_told"), [("fast", True), ("accurate", False)])
def test_a_sorted_file_is_pointed_out_only_where_no_refit_mends_it(service, model, preset, is_told):
    service.http.patch(f"/v1/models/{model}", json={"preset": preset}).raise_for_status()
    lines = "__label__a x\n" * 50 + "__label__b y\n" * 50
    reply = service.http.post(f"/v1/models/{model}/read-file", content=lines)
    assert reply.json()["sorted"] is is_told
