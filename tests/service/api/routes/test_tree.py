"""Browsing the label tree."""

from oplt_service.client import Client
from tests.service.api.baking import refusal
from tests.service.sites import example


def test_paging_through_the_tree_meets_every_label_once(client):
    client.feedback(map(example, range(40)), wait=True)

    def leaves(node):
        page = client.tree(node, limit=4)
        children = page["children"]
        for offset in range(4, page["total"], 4):
            children += client.tree(node, offset=offset, limit=4)["children"]
        assert {child["parent"] for child in children} == {page["node"]["id"]}
        found = [c["label"] for c in children if c["label"]]
        found += [label for c in children if c["children"] for label in leaves(c["id"])]
        assert len(found) == page["node"]["leaves"]
        return found

    assert sorted(leaves(None)) == sorted(info.label for info in client.list_labels()[1])
    assert client.tree()["node"]["top_labels"][0] == {"label": "bread", "name": None}
    assert refusal(client.tree, 10**30)[0] == 404


def test_an_empty_model_has_an_empty_tree_list_and_report(service, model):
    with Client(service.url, model=model) as client:
        assert (client.tree()["children"], client.list_labels()) == ([], (0, []))
        assert (client.quality()["p@1"], client.quality()["history"]) == (None, [])
