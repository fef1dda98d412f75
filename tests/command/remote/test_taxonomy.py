"""A taxonomy through the command, the client and a real service."""

from pathlib import Path

import pytest

from oplt_service.client import Client, ServiceError
from tests.service.inprocess import serving

TAXONOMY = "label,parent,name\nrye,bread,\nwheat,bread,\nbread,food,Bread\ngreen,tea,\n"
PATHS = [[{"label": "food"}, {"label": "bread", "name": "Bread"}]]
EXAMPLES = """\
__label__rye dark loaf
__label__wheat white loaf
__label__green sencha leaves
"""


def past_the_best(oplt, model="m.oplt"):
    """A threshold that neither kind of loaf reaches."""
    return oplt(f"predict {model}", stdin="loaf\n").json["labels"][0]["score"] + 0.001


@pytest.fixture
def files(oplt):
    Path("taxonomy.csv").write_text(TAXONOMY)
    Path("train.txt").write_text(EXAMPLES * 60)
    Path("test.txt").write_text("__label__rye loaf\n__label__green loaf\n")


@pytest.mark.parametrize("flags", ["", "--tree flat", "--algorithm fastxml", "--resume"])
def test_a_model_file_keeps_it_whatever_its_tree(oplt, files, flags):
    oplt("train train.txt -o m.oplt")
    oplt(f"train train.txt -o m.oplt --taxonomy taxonomy.csv {flags}")
    back_off = f"--back-off --threshold {past_the_best(oplt)}"
    [label] = oplt(f"predict m.oplt {back_off}", stdin="loaf\n").json["labels"]
    assert (label["label"], label["name"], label["paths"]) == ("bread", "Bread", [PATHS[0][:1]])
    filtered = oplt("predict m.oplt --include food", stdin="dark white loaf leaves\n")
    assert {one["label"] for one in filtered.json["labels"]} == {"rye", "wheat"}
    assert "no label" not in filtered.err


def test_evaluate_reports_by_level(oplt, files):
    oplt("train train.txt -o m.oplt")
    oplt("train -o m.oplt --resume --taxonomy taxonomy.csv")
    command = f"evaluate m.oplt test.txt --threshold {past_the_best(oplt)}"
    report = oplt(f"{command} --json").json
    assert report["back_off"] == {"coverage": 1, "precision": 0.5}
    levels = [(row["level"], row["examples"], row["coverage"]) for row in report["by_level"]]
    assert levels == [(1, 2, 0), (2, 2, 1), (3, 1, 0)]
    assert "covers 100.0%" in oplt(command).out


def test_a_live_model_keeps_it_through_a_rebuild_and_a_restart(oplt, files, tmp_path):
    def check(client):
        threshold = past_the_best(oplt, f"--url {client.url}")
        [label] = client.predict("loaf", threshold=threshold, back_off=True, explain=True).labels
        assert (label.label, label.name) == ("bread", "Bread")
        assert client.predict("dark loaf", k=1).labels[0].paths == PATHS
        assert client.info()["has_taxonomy"]

    with serving(tmp_path) as service, Client(service.url) as client:
        url = f"--url {service.url}"
        oplt(f"send train.txt {url}")
        with pytest.raises(ServiceError, match="needs a taxonomy"):
            client.predict("dark white loaf", threshold=0.8, back_off=True)
        client.feedback([{"text": "dark white loaf", "labels": ["bread", "rye"]}], wait=True)
        assert "4 of the model's 4" in oplt(f"taxonomy taxonomy.csv {url}").out
        check(client)
        oplt(f"rebuild --accept-worse {url}")
        check(client)
        assert client.list_labels("bread")[0] == 0  # The rebuild knew that rye implies it.
        assert oplt(f"evaluate test.txt {url} --json").json["by_level"][0]["p@1"] == 0.5
    with serving(tmp_path) as service, Client(service.url) as client:
        check(client)
        oplt(f"taxonomy --remove --url {service.url}")
        assert client.taxonomy() == {}
        path = "/v1/models/default/taxonomy"
        assert service.http.put(path, json={"parents": {"a": "a"}}).status_code == 422
        assert service.http.post(f"{path}-file", content=TAXONOMY).json()["broader"] == 3
        check(client)


def test_predict_says_on_which_page_even_a_broader_label_was_found(oplt, files, service, model):
    pages = ["Sencha leaves. " * 100, "Loaf. " * 250, "Sencha leaves. " * 100]
    Path("thesis.txt").write_text("\n\f".join(pages))
    served = f"--url {service.url} --model {model}"
    oplt("train train.txt -o m.oplt --taxonomy taxonomy.csv")
    oplt(f"import m.oplt {served}")
    asked = "thesis.txt --format document --explain --back-off --include food --threshold"
    best = oplt(f"predict m.oplt {asked} 0.01").json["labels"][0]["score"]
    [label] = oplt(f"predict m.oplt {asked} {best + 0.001}").json["labels"]
    assert (label["label"], label["features"][0]["feature"]) == ("bread", "loaf")
    assert [section["page"] for section in label["sections"]] == [2]
    assert oplt(f"predict {served} {asked} {best + 0.001}").json["labels"] == [label]
    assert "no place in a table" in oplt("predict m.oplt test.txt --explain -o t.csv", code=1).err
