"""An argument that would have no effect is refused."""

import pytest

from oplt import CraftML, FastXML, InputError


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        ("predict m.oplt --model books", "--model"),
        ("evaluate m.oplt kitchen.txt --rows 3", "--rows"),
        ("replay kitchen.txt --algorithm fastxml", "--algorithm"),
        ("compare kitchen.txt --only greedy --forest-trees 5", "--forest-trees"),
        ("compare kitchen.txt --only fastxml --arity 4", "--arity"),
        ("compare kitchen.txt --only fastxml --epochs 2", "--epochs"),
        ("train kitchen.txt -o m.oplt --no-teach", "--teach"),
    ],
)
def test_a_flag_is_named(oplt, arguments, flag):
    assert oplt(arguments, code=1).err.startswith(f"error: {flag}: ")


def test_a_dry_run_cancels_no_rebuild(oplt, service):
    assert "--cancel: " in oplt(f"rebuild --cancel --dry-run --url {service.url}", code=1).err


def test_the_variables_of_a_service_do_not_stop_a_model_file(oplt, trained, monkeypatch):
    monkeypatch.setenv("OPLT_MODEL", "books")
    assert oplt(f"predict {trained} -k 1", stdin="icing").json["labels"][0]["label"] == "cake"


def test_a_forest_refuses_another_s_constants_and_epochs():
    with pytest.raises(InputError, match="clusters: is not an argument of FastXML"):
        FastXML(clusters=3)
    with pytest.raises(InputError, match="leaf_size"):
        FastXML().leaf_size = 3
    with pytest.raises(InputError, match="epochs"):
        CraftML().learn_many(["rye"], ["bread"], epochs=2)
