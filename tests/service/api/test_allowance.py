"""A key for one model stays within the memory and the encoders that the operator allows."""

import io

import pytest

from oplt import Recipe, Settings
from oplt.model import factory
from tests.service.inprocess import serving

OWN, ADMIN = ({"Authorization": f"Bearer {letter * 16}"} for letter in "oa")
BOOKS = "/v1/models/books"


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    keys = f"admin@books+new+large:{'o' * 16},admin:{'a' * 16}"
    bounds = {"max_model_memory": "50MB", "allowed_encoders": "/absent/listed"}
    with serving(tmp_path_factory.mktemp("allowance"), api_keys=keys, **bounds) as running:
        running.http.put(BOOKS, headers=OWN).raise_for_status()
        yield running.http


def model_file(settings):
    factory.create(Recipe(settings=Settings(**settings))).save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "settings", [{"max_memory": "51MB"}, {"max_memory": "9MB", "encoder": "/absent/other"}]
)
def test_every_route_that_takes_settings_refuses_more(http, settings):
    replies = [
        http.put("/v1/models/new", json=settings, headers=OWN),
        http.patch(BOOKS, json=settings, headers=OWN),
        http.post(f"{BOOKS}/rebuild", json=settings, headers=OWN),
        http.post(f"{BOOKS}/rebuild/preview", json=settings, headers=OWN),
        http.put(f"{BOOKS}/file", content=model_file(settings), headers=OWN),
        http.put("/v1/models/new/file", content=model_file(settings), headers=OWN),
    ]
    assert [reply.status_code for reply in replies] == [403] * 6
    assert all(reply.json()["detail"].startswith([*settings][-1]) for reply in replies)


def test_the_default_is_cut_to_fit_and_a_listed_encoder_is_looked_for(http):
    assert http.put(BOOKS, headers=OWN).json()["settings"]["max_memory"] == 50_000_000
    reply = http.patch(BOOKS, json={"encoder": "/absent/listed"}, headers=OWN)
    assert reply.json()["code"] == "encoder_missing"
    asked = {"encoder": "/absent/listed", "encoder_revision": "refs/pr/7"}
    assert http.patch(BOOKS, json=asked, headers=OWN).status_code == 403


def test_what_the_operator_gave_may_be_kept_or_lowered(http):
    def status(size):
        return http.patch("/v1/models/large", json={"max_memory": size}, headers=OWN).status_code

    assert http.put("/v1/models/large", json={"max_memory": "3GB"}, headers=ADMIN).is_success
    assert [*map(status, ["3GB", "4GB", "1GB", "2GB"])] == [200, 403, 200, 403]
