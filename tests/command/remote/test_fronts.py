"""The library, the command, the client and HTTP do one thing in one way."""

from pathlib import Path

import pytest

from oplt import OPLT, ConflictError, load
from oplt.formats import Reader
from oplt_service.client import Client

EDITION = """\
label,name,notation,replaced_by
rye,,,grain
bread,Loaves,6.1,
grain,Cereal grains,,
"""


@pytest.fixture
def served(service, model):
    """Makes a model of the service's. Gives its client, the flags that reach it, and its `post`."""
    clients = []

    def new():
        client = Client(service.url, model=f"{model}-{len(clients)}")
        clients.append(client)
        client.create()

        def post(route, file, **query):
            path, content = f"/v1/models/{client.model}/{route}", Path(file).read_bytes()
            return service.http.post(path, content=content, params=query).raise_for_status()

        return client, f"--url {service.url} --model {client.model}", post

    yield new
    for client in clients:
        client.delete()
        client.close()


def digest(client):
    client.export_model("served.oplt")
    return load("served.oplt").digest()


def test_every_front_makes_the_same_model_and_tags_alike(oplt, served):
    Path("v.csv").write_text(EDITION)
    Path("in.csv").write_text("id,text\n1,=rye loaves\n2,sponge\n")
    library = OPLT()
    library.load_vocabulary("v.csv")
    library.learn_examples(Reader("kitchen.txt"))
    oplt("train kitchen.txt --vocabulary v.csv -o m.oplt")
    (by_command, flags, _), (by_http, _, post), (by_client, _, _) = served(), served(), served()
    oplt(f"vocabulary v.csv {flags}")
    oplt(f"send kitchen.txt {flags}")
    post("vocabulary-file", "v.csv")
    post("feedback-file", "kitchen.txt")
    by_client.load_vocabulary("v.csv")
    by_client.feedback(Reader("kitchen.txt"), wait=True)
    digests = {load("m.oplt").digest(), *map(digest, (by_command, by_http, by_client))}
    assert digests == {library.digest()}

    lines = post("predict-file", "in.csv", output="jsonl").text
    assert '"notation":"6.1"' in lines
    for model in ("m.oplt", flags):
        assert oplt(f"predict {model} in.csv").out == lines
        oplt(f"predict {model} in.csv -o out.csv")
        assert Path("out.csv").read_bytes() == post("predict-file", "in.csv").content


def test_a_file_with_a_refused_line_is_known_to_the_other_front(oplt, served):
    lines = Path("kitchen.txt").read_text().splitlines(keepends=True)
    Path("long.txt").write_text("".join([*lines[:7], f"__label__{'x' * 1001} y\n", *lines[7:]]))
    _, flags, post = served()
    taught = post("feedback-file", "long.txt", skip_bad=True).json()
    assert (taught["learned"], taught["examples"], taught["bad_lines"]) == (20, 20, 1)
    assert oplt(f"send long.txt --skip-bad --json {flags}").json["duplicates"] == 20


def test_the_client_compares_all_labels_and_refuses_as_the_library_does(oplt, served):
    names = {f"s{number}": f"subject{number}" for number in range(1100)}
    client, library = served()[0], OPLT()
    for front in (client, library):
        front.load_vocabulary(names)
        assert front.load_vocabulary({"s1099": "Last"}, dry_run=True).compared == 1100
        with pytest.raises(ConflictError, match="only 1 of 1100"):
            front.load_vocabulary({"s1099": "Last"}, retire_dropped=True)
        front.reconfigure(max_labels=1100)
        with pytest.raises(ConflictError, match="max_labels"):
            front.load_vocabulary({"one more": "More"})
