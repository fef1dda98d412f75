"""The label list, and edits to it."""

from oplt import Concept, LabelInfo
from oplt_service.client import Client
from tests.service.api.baking import library_copy, refusal, scores
from tests.service.sites import MODEL, example


def test_labels_are_listed_by_use_in_pages_and_found_by_either_name(client):
    client.load_vocabulary({"cake": "Gâteau & co"}, teach=False)
    assert client.list_labels(limit=1) == (5, [LabelInfo("bread", None, 2, False)])
    pages = [client.list_labels(offset=at, limit=2)[1] for at in (0, 2, 4, 6)]
    assert [len(page) for page in pages] == [2, 2, 1, 0]
    assert len({info.label for page in pages for info in page}) == 5
    assert client.list_labels("TEAU &") == (1, [LabelInfo("cake", "Gâteau & co", 1, False)])


def test_labels_are_found_by_former_names_and_by_being_retired(client, service, model):
    client.rename_label("bread", "rye_loaf")
    client.retire_label("cake")
    for search in ("Bread", "RYE LOAF", "ryeloaf", "loaf rye"):
        assert [info.label for info in client.list_labels(search)[1]] == ["rye_loaf"]
    listed = service.http.get(f"/v1/models/{model}/labels?retired=true").json()
    assert [one["label"] for one in listed["labels"]] == ["cake"]


def test_a_new_display_name_keeps_the_label_and_all_else_that_is_said_of_it(client, service, model):
    def name(label, to):
        return service.http.post(f"{path}/labels/name", json={"label": label, "name": to})

    path = f"/v1/models/{model}"
    loaf = Concept("Loaf", names={"en": "Loaf", "de": "Brot"}, notation="641")
    client.load_vocabulary({"bread": loaf, "cake": "Gateau", "y": "Unused"}, teach=False)
    assert name("bread", "Loaves").json()["name"] == "Loaves"
    assert service.http.get(f"{path}/vocabulary").json()["labels"][0] == {
        "label": "bread",
        "name": "Loaves",
        "names": {"en": "Loaves", "de": "Brot"},
        "synonyms": ["Loaf"],
        "notation": "641",
    }
    assert [name("bread", to).status_code for to in ("gateau", "tea", "Unused")] == [409] * 3
    assert name("nothing", "Some").status_code == 404
    client.feedback({"text": "baguette", "labels": ["Loaf"]}, wait=True)
    assert client.list_labels(limit=1)[1] == [LabelInfo("bread", "Loaves", 3, False)]
    named = service.http.get(f"{path}/labels/names?label=bread&label=tea&label=nothing")
    assert named.json() == {
        "names": {"bread": "Loaves"},
        "former_names": {},
        "unknown": ["nothing"],
    }


def test_a_renamed_label_keeps_its_scores_and_gets_late_feedback(client):
    before = scores(client, "sourdough")
    client.rename_label("bread", "loaf")
    before["loaf"] = before.pop("bread")
    assert scores(client, "sourdough") == before
    client.feedback({"text": "baguette", "labels": ["bread"]}, wait=True)
    assert client.list_labels(limit=1) == (5, [LabelInfo("loaf", None, 3, False)])


def test_a_merged_label_is_predicted_wherever_either_was(client, service, model):
    body = {"labels": ["cake", "tea"], "into": 4}
    reply = service.http.post(f"/v1/models/{model}/labels/merge", json=body).json()
    assert (reply["label"], reply["examples"], reply["retired"]) == ("4", 2, False)
    assert [[*scores(client, text, k=1)] for text in ("sponge", "leaves")] == [["4"], ["4"]]


def test_a_retired_label_is_not_predicted_until_it_is_restored(client):
    before = scores(client, "sponge")
    client.retire_label("cake")
    assert "cake" not in scores(client, "sponge")
    assert client.list_labels("cake")[1][0].retired
    client.restore_label("cake")
    assert scores(client, "sponge") == before


def test_an_edit_that_cannot_be_made_says_why_and_changes_nothing(client, service, model):
    digest = library_copy(service, model).digest()
    assert refusal(client.retire_label, "braed") == (
        404,
        "label: is not a label of this model; did you mean 'bread'?",
    )
    assert refusal(client.rename_label, "cake", "tea")[0] == 409
    assert refusal(client.merge_labels, ["cake", "nothing"], "tea")[0] == 404
    assert refusal(client.merge_labels, [], "tea")[0] == 422
    assert refusal(client.merge_labels, ["cake", True], "tea")[1].startswith("labels[1]: ")
    assert refusal(client.rename_label, "cake", " ") == (422, "to: must not be blank")
    assert "max_label_length" in refusal(client.rename_label, "cake", "x" * 1001)[1]
    assert library_copy(service, model).digest() == digest
    assert client.info()["skipped"] == 0


def test_edits_and_quality_are_alike_on_every_replica_and_after_a_crash(site):
    first, second = site.start(), site.start()
    with Client(first.url) as one, Client(second.url) as other:
        one.feedback(map(example, range(100)), wait=True)
        first.snapshot()
        other.rename_label("l1", "one")
        one.merge_labels(["l2", "l3"], "l2")
        other.retire_label("l4")
        last = one.feedback(map(example, range(100, 200))).position

    def seen(replica):
        paths = "labels", "quality"
        replies = [replica.http.get(f"{MODEL}/{path}?after={last}").json() for path in paths]
        return replica.digest(), replies[0], replies[1]

    expected = seen(first)
    assert (expected[1]["total"], expected[2]["examples"]) == (39, 200)
    assert seen(second) == expected
    first.crash()
    assert seen(site.start()) == expected
