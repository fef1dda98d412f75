"""`oplt queue`."""

from pathlib import Path

import pytest

from oplt_service.client import Client


@pytest.fixture
def queue(oplt, service, model):
    return lambda flags, **more: oplt(f"queue {flags} --url {service.url} --model {model}", **more)


def test_a_table_goes_in_and_comes_back_with_labels(queue, service, model):
    Path("new.csv").write_text("id;title\n01;Rye loaf\n02;=Sponge\n")
    assert "Added 2 records.\nIn the queue: 2 waiting." in queue("new.csv --source desk").out
    assert queue("new.csv --json").json["duplicates"] == 2
    with Client(service.url, model=model) as client:
        client.answer_record("ann", "02", ["cake"])
    done = queue("--accept 0.9 -o done.csv --only answered --remove answered").out
    assert "yet to show a precision of 0.9" in done
    assert "Removed 1 record.\nIn the queue: 1 waiting." in done
    assert Path("done.csv").read_text("utf-8-sig").splitlines() == [
        "id,text,labels,labelled_by,source",
        "02,'=Sponge,cake,reviewer,desk",
    ]


def test_a_record_that_the_service_refuses_is_a_bad_line(queue):
    lines = f'{{"text": "rye"}}\n{{"id": "{"x" * 1001}", "text": "tea"}}\n'
    assert "line 2: id: is longer than" in queue("-", stdin=lines, code=1).err
    report = queue("- --skip-bad --json", stdin=lines).json
    assert (report["added"], report["bad_lines"]) == (1, 1)


@pytest.mark.parametrize("flags", ["-o a.xlsx", "--only answered", "--dry-run --remove waiting"])
def test_flags_that_cannot_be_meant_are_refused(queue, flags):
    assert queue(flags, code=1).err.startswith("error: --")
