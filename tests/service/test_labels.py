"""A living label set over HTTP: edits, closed vocabularies, reasons, sets and the tree."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from oplt import OPLT, LabelInfo
from oplt_service.client import Client, ServiceError
from tests.service.processes import until
from tests.service.sites import MODEL, example

BAKING = [
    {"text": "rye sourdough", "labels": ["bread", "rye"]},
    {"text": "sourdough starter", "labels": ["bread", "starter"]},
    {"text": "sponge icing", "labels": ["cake"]},
    {"text": "green leaves", "labels": ["tea"]},
]


@pytest.fixture
def client(service, model):
    with Client(service.url, model) as opened:
        opened.feedback(BAKING, wait=True)
        yield opened


def scores(client, text, **options):
    return {label: score for label, score, _ in client.predict(text, **options).labels}


def refusal(call, *arguments, **options):
    with pytest.raises(ServiceError) as caught:
        call(*arguments, **options)
    return caught.value.status, caught.value.detail


def library_copy(service, model):
    return OPLT.load(io.BytesIO(service.http.get(f"/v1/models/{model}/file").content))


def test_labels_are_listed_by_use_in_pages_and_found_by_either_name(client):
    client.import_vocabulary({"cake": "Gâteau & co"}, wait=True)
    assert client.list_labels(limit=1) == (5, [LabelInfo("bread", None, 2, False)])
    pages = [client.list_labels(offset=at, limit=2)[1] for at in (0, 2, 4, 6)]
    assert [len(page) for page in pages] == [2, 2, 1, 0]
    assert len({info.label for page in pages for info in page}) == 5
    assert client.list_labels("TEAU &") == (1, [LabelInfo("cake", "Gâteau & co", 1, False)])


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
        return replica.digest(), replies[0], replies[1] | {"lag": 0}

    expected = seen(first)
    assert (expected[1]["total"], expected[2]["examples"]) == (39, 200)
    assert seen(second) == expected
    first.crash()
    assert seen(site.start()) == expected


def test_a_closed_vocabulary_refuses_a_typo_at_the_request(client):
    client.configure(closed_vocabulary=True)
    position = client.info()["position"]
    status, detail = refusal(client.feedback, [BAKING[0], {"text": "x", "labels": ["braed"]}])
    assert (status, detail[:10]) == (422, "[1].labels")
    assert detail.endswith("closed vocabulary; did you mean 'bread'?")
    assert client.info()["position"] == position


def test_a_label_whose_vocabulary_is_logged_but_not_yet_applied_is_no_typo(site):
    replica = site.start()
    with Client(replica.url) as client:
        client.configure(closed_vocabulary=True)
        with replica.follower.paused():
            client.import_vocabulary({"l1": "One"})
            position = client.feedback(example(1)).position
        assert replica.best(1, after=position) == "l1"


def test_a_partial_rejection_lowers_that_label_at_once(client):
    before = scores(client, "rye sourdough")
    client.feedback({"text": "rye sourdough", "partial": True, "rejected": ["rye"]}, wait=True)
    assert scores(client, "rye sourdough", include=["rye"])["rye"] < before["rye"]


def test_explain_gives_the_librarys_reasons(client, service, model):
    alone = client.predict("Rye and icing", k=2, explain=True)
    names = [scored.label for scored in alone.labels]
    assert alone.explanations == library_copy(service, model).explain_one("Rye and icing", names)
    assert {why.features[0][0] for why in alone.explanations} <= {"rye", "icing"}
    assert client.predict_batch(["Rye and icing", "unheard"], k=2, explain=True)[0] == alone
    assert client.predict("rye").explanations == ()
    assert refusal(client.predict, "rye", k=1001, explain=True)[0] == 413
    assert client.predict("rye", threshold=0, explain=True).explanations


@pytest.mark.parametrize("select", ["f1", "jaccard", "hamming", "rare"])
def test_select_is_the_librarys_and_k_is_its_limit(client, service, model, select):
    client.configure(costs="f1,jaccard,hamming", sample_every=1)
    many = [f"m{number}" for number in range(7)]
    client.feedback([{"text": "many", "labels": many}, *BAKING] * 60, wait=True)
    copy = library_copy(service, model)
    expected = copy.rank_one("many", 5 if select == "rare" else None, select=select)
    assert len(expected) == (5 if select == "rare" else 7)
    assert list(scores(client, "many", select=select).items()) == expected
    [limited] = client.predict_batch(["many"], select=select, k=2)
    assert [scored[:2] for scored in limited.labels] == expected[:2]


def test_a_cost_that_the_model_does_not_learn_is_refused(client):
    assert "`costs`" in refusal(client.predict, "rye", select="hamming")[1]
    assert refusal(client.predict, "rye", select="best")[0] == 422


def test_paging_through_the_tree_meets_every_label_once(client):
    client.feedback(map(example, range(40)), wait=True)

    def leaves(node):
        page = client.tree(node, limit=4)
        children = page["children"]
        for offset in range(4, page["total"], 4):
            children += client.tree(node, offset, 4)["children"]
        assert {child["parent"] for child in children} == {page["node"]["id"]}
        found = [c["label"] for c in children if c["label"]]
        found += [label for c in children if c["children"] for label in leaves(c["id"])]
        assert len(found) == page["node"]["leaves"]
        return found

    assert sorted(leaves(None)) == sorted(info.label for info in client.list_labels()[1])
    assert client.tree()["node"]["top_labels"][0] == {"label": "bread", "name": None}
    assert refusal(client.tree, 10**30)[0] == 404


def test_an_empty_model_has_an_empty_tree_list_and_report(service, model):
    with Client(service.url, model) as client:
        assert (client.tree()["children"], client.list_labels()) == ([], (0, []))
        assert (client.quality()["p@1"], client.quality()["history"]) == (None, [])


def test_predictions_go_on_while_100_000_labels_are_imported_and_taught_twice(client):
    names = {f"s{number}": f"subject{number} field{number % 97}" for number in range(10**5)}

    def import_twice():
        return [client.import_vocabulary(names, teach=True) for _ in range(2)][-1].position

    answers = set()
    with ThreadPoolExecutor(1) as pool:
        imported = pool.submit(import_twice)

        def predict():
            prediction = client.predict("sponge", include=["cake", "s0", "s99999"])
            answers.add(frozenset(scored.label for scored in prediction.labels))
            return imported.done() and prediction.position >= imported.result()

        until(predict, 240)
    # Only an answer from the midst of the import knows its first label and not its last.
    assert {"cake", "s0"} in answers
    assert all("cake" in answer for answer in answers)
    assert client.info()["labels"] == 10**5 + 5
    assert "s99999" in scores(client, "subject99999")
