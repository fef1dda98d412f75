"""A model's settings, labels and end, from the command."""

import re
from pathlib import Path

import pytest

from oplt_service.client import Client
from tests.core.streams import examples
from tests.service.inprocess import serving


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("models")) as service:
        yield service


@pytest.fixture
def there(oplt, running, request):
    """Runs a command on a model of the test's own, which has learned kitchen.txt."""
    flags = f"--url {running.url} --model {request.node.name[5:40]}"
    oplt(f"create {flags}")
    oplt(f"send kitchen.txt {flags}")
    return lambda command, **options: oplt(f"{command} {flags}", **options)


def test_settings_are_changed_shown_and_unset(there):
    assert there("configure --max-labels 9").out.split() == ["max_labels", "9"]
    assert ["max_labels", "9"] in [line.split() for line in there("configure").out.splitlines()]
    assert there("configure --unset max-labels --json").json["settings"]["max_labels"] == 2_000_000
    assert "did you mean max_labels" in there("configure --unset max_label", code=1).err
    assert "rebuild" in there("configure --trees 2", code=1).err


def test_labels_are_renamed_merged_retired_and_restored(there):
    def listed():
        return {one["label"]: one["retired"] for one in there("labels --json").json["labels"]}

    there("labels --rename tea drinks")
    there("labels --merge rye --merge cake --into bread")
    there("labels --retire drinks")
    assert listed() == {"bread": False, "drinks": True}
    assert there("labels dri").out.splitlines()[1].split() == ["4", "drinks", "retired"]
    there("labels --restore drinks")
    assert "give only one" in there("labels --retire bread --restore drinks", code=1).err
    assert "--into" in there("labels --merge bread", code=1).err
    assert listed() == {"bread": False, "drinks": False}
    assert "1 of 2 labels" in there("labels --limit 1").err


def test_the_console_knows_a_file_that_the_command_sent_and_tags_it_alike(there, running):
    model = f"/v1/models/{there('configure --json').json['name']}"
    taught = running.http.post(f"{model}/feedback-file", content=Path("kitchen.txt").read_bytes())
    assert (taught.json()["learned"], taught.json()["duplicates"]) == (0, 20)
    Path("new.csv").write_text("text;note\nrye loaves;=1+1\ngreen icing;é\n")
    there("predict new.csv -o tagged.csv")
    tagged = running.http.post(f"{model}/predict-file", content=Path("new.csv").read_bytes())
    assert tagged.content == Path("tagged.csv").read_bytes()


def test_a_deletion_must_be_confirmed(there):
    there("queue -", stdin="rye\n")
    refusal = there("delete", code=1).err
    assert "with 20 examples, 4 labels, 1 queued record, give --yes" in refusal
    assert there("labels --json").json["total"] == 4
    there("delete --yes")
    assert "There is no model" in there("labels", code=1).err


def test_a_lower_ceiling_that_would_drop_weights_needs_consent(oplt, service, model):
    with Client(service.url, model=model) as client:
        client.feedback(examples(3000, 200), wait=True)
        before = client.info()
        lower = f"configure --max-memory 1MB --url {service.url} --model {model}"
        refusal = oplt(lower, code=1).err
        assert re.search(r"would drop .* of [\d,]+ remembered.*--accept-loss", refusal)
        assert client.info()["position"] == before["position"]
        after = oplt(f"{lower} --accept-loss --json").json
    assert after["memory_bytes"] <= 10**6 < before["memory_bytes"]
    assert (before["at_ceiling"], after["at_ceiling"]) == (False, True)


def test_an_import_does_not_replace_a_vocabulary_unasked(oplt, trained, service, model):
    there = f"--url {service.url} --model {model}"
    oplt(f"vocabulary - --no-teach {there}", stdin="Bread\nCake\n")
    assert "has 2 labels; give --replace" in oplt(f"import {trained} {there}", code=1).err


def test_an_edit_by_a_former_name_is_refused_with_the_present_one(there):
    there("labels --merge rye --into bread")
    before = there("labels --json").json
    for edit in "--merge rye --into cake", "--retire rye", "--restore rye", "--rename rye oat":
        assert "is now 'bread'" in there(f"labels {edit}", code=1).err
    assert there("labels --json").json == before
    there("labels --retire tea")
    assert "restore it first" in there("labels --merge cake --into tea", code=1).err
