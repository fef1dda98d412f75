"""export, import and vocabulary."""

from pathlib import Path

import pytest

from oplt import OPLT
from oplt.formats import read_concepts
from oplt_service.client import Client


@pytest.fixture
def there(service, model):
    return f"--url {service.url} --model {model}"


def test_a_model_trained_offline_goes_on_learning_and_comes_back(oplt, trained, there):
    Path("more.txt").write_text("__label__jam Plum preserve\n")
    oplt(f"import {trained} {there}")
    assert "1 learned" in oplt(f"send more.txt {there}").out
    oplt(f"export back.oplt {there}")
    oplt(f"train more.txt -o {trained} --resume")
    assert OPLT.load("back.oplt").digest() == OPLT.load(trained).digest()


def test_import_replaces_what_was_learned_only_when_told_to(oplt, trained, there):
    oplt(f"send - {there}", stdin="__label__jam Plum preserve\n")
    assert "has 1 example, 1 label; give --replace" in oplt(f"import {trained} {there}", code=1).err
    assert "HTTP 422" in oplt(f"import kitchen.txt --replace {there}", code=1).err
    assert oplt(f"import {trained} --replace --json {there}").json["examples"] == 20
    assert "from the imported model" in oplt(f"rebuild {there}").out
    assert "--accept-incomplete" in oplt(f"rebuild --tree huffman {there}", code=1).err


def test_a_failed_export_leaves_the_old_file(oplt, service):
    before = Path("kitchen.txt").read_text()
    oplt(f"export kitchen.txt --url {service.url} --model absent", code=1)
    assert [path.read_text() for path in Path().iterdir()] == [before]


def test_a_vocabulary_file_names_and_retires_labels(oplt, there, service, model):
    oplt(f"send kitchen.txt {there}")
    Path("names.csv").write_text("uri,label_en,label_de\nbread,Bread,Brot\nrye,,\n")
    assert "Loaded 2 labels" in oplt(f"vocabulary names.csv --language de {there}").out
    reply = service.http.post(f"/v1/models/{model}/predict", json={"text": "rye sourdough"})
    names = {scored["label"]: scored.get("name") for scored in reply.json()["labels"]}
    assert names == {"bread": "Brot", "cake": None, "tea": None}


def test_an_edition_is_shown_first_and_the_vocabulary_is_exported(oplt, there):
    Path("old.txt").write_text("bread\ncake\n")
    Path("new.csv").write_text("label,name\nbread,Loaves\ntea,Tea\n")
    assert "Loaded 2 labels." in oplt(f"vocabulary old.txt {there}").out
    shown = oplt(f"vocabulary new.csv --dry-run {there}").err
    assert "Renames 1 label: 'bread' to 'Loaves'\nNo longer lists 1 label: 'cake'" in shown
    assert "2 labels, and retired 1" in oplt(f"vocabulary new.csv --retire-dropped {there}").out
    oplt(f"vocabulary out.csv --export {there}")
    assert {label: one.name for label, one in read_concepts("out.csv").items()} == {
        "bread": "Loaves",
        "cake": None,
        "tea": "Tea",
    }
    Path("other.txt").write_text("rain\n")
    assert "lists only 0 of 2 labels" in oplt(f"vocabulary other.txt {there}").err


def test_an_edition_keeps_a_renamed_label_and_an_export_takes_no_loading_option(oplt, there):
    Path("labels.txt").write_text("bread\ncake\n")
    oplt(f"vocabulary labels.txt {there}")
    url, model = there.split()[1::2]
    with Client(url, model=model) as client:
        client.rename_label("bread", "loaves")
    assert "retired 0" in oplt(f"vocabulary labels.txt --retire-dropped {there}").out
    assert "--export" in oplt(f"vocabulary labels.txt --export --dry-run {there}", code=1).err
    assert Path("labels.txt").read_text() == "bread\ncake\n"
