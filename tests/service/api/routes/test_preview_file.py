"""A person chooses the roles of a file's columns, and the model remembers the choice."""

import json

import pytest

from tests.service.api.routes.test_uploads import workbook
from tests.service.inprocess import serving

BANK = b"Nr;Memo;Konto;Fach\n" + b"".join(
    b"%d;Card payment;%b\n" % (n, (b"Giro;home", b"Firma;work")[n % 2]) for n in range(30)
)
ROLES = {"text_column": "Memo", "category_column": "Konto", "label_column": "Fach"}


@pytest.fixture
def post(call):
    return lambda route, content, **query: call("POST", route, 200, content=content, params=query)


def roles_of(preview):
    return {column["name"]: column["role"] for column in preview["columns"]}


def test_the_columns_are_shown_even_while_the_file_cannot_be_read(post):
    unread = post("/preview-file", BANK)
    assert "--text-column" in unread["problem"]
    assert unread["columns"][2] == {"name": "Konto", "role": None, "values": ["Giro", "Firma"]}
    read = post("/preview-file", BANK, **ROLES)
    assert (read["problem"], read["examples"], read["warnings"]) == (None, 30, [])
    assert roles_of(read) == {"Nr": None} | {name: role for role, name in ROLES.items()}
    assert post("/preview-file", b"PK\3\4 damaged")["columns"] == []


def test_columns_that_repeat_or_lie_in_objects_can_be_chosen_or_left_out(post):
    sheet = workbook([["id", "Summary", "Comment", "Labels", "Labels"], [1, None, "b", "c", "d"]])
    read = post("/preview-file", sheet, text_column="Summary", id_column="")
    assert roles_of(read) == {
        "id": None,
        "Summary": "text_column",
        "Comment": None,
        "Labels": "label_column",
    }
    assert (read["sheets"], read["without_input"]) == (["Sheet"], 1)
    issue = json.dumps({"title": "Crash", "labels": [{"name": "bug", "color": "red"}]})
    assert roles_of(post("/preview-file", issue)) == {
        "title": "text_column",
        "labels": "label_column",
        "labels.name": None,
        "labels.color": None,
    }


@pytest.mark.parametrize(
    ("wrong", "warning"),
    [
        ({"label_column": "Nr"}, "'Nr' gives nearly every row a label of its own"),
        ({"category_column": "Nr"}, "'Nr' is read as a category, but differs"),
        ({"text_column": "Nr"}, "'Nr' is read as text, but holds no words"),
        ({"id_column": "Konto", "category_column": ""}, "'Konto' repeats ids"),
    ],
)
def test_a_wrong_role_is_warned_of(post, wrong, warning):
    [said] = post("/preview-file", BANK, **ROLES | wrong)["warnings"]
    assert warning in said


def test_the_choice_holds_for_later_files_until_the_model_is_emptied(tmp_path):
    path, less = "/v1/models/default", b"Memo\nCard payment\n"
    with serving(tmp_path) as running:
        running.http.post(f"{path}/feedback-file", content=BANK, params=ROLES).raise_for_status()
    with serving(tmp_path) as running:
        http = running.http
        assert http.post(f"{path}/feedback-file", content=BANK).json()["duplicates"] == 30
        tagged = http.post(f"{path}/predict-file?output=jsonl", content=BANK)
        best = [json.loads(line)["labels"][0]["label"] for line in tagged.text.splitlines()]
        assert best == ["home", "work"] * 15
        assert tagged.headers["oplt-missing-columns"] == "[]"
        tagged = http.post(f"{path}/predict-file", content=less)
        assert tagged.headers["oplt-missing-columns"] == '["Konto"]'
        preview = http.post(f"{path}/preview-file?labelled=false", content=less).json()
        assert "lacks 'Konto'" in preview["warnings"][0]
        for body in {"table_layout": "--label-xml a"}, {"table_layout": "", "seed": 1}:
            assert http.put(f"{path}/table-layout", json=body).status_code == 422
        http.delete(path).raise_for_status()
        assert http.get(path).json()["settings"]["table_layout"] == ""
