"""Four examples for the API's tests, and ways to look at what became of them."""

import io

import pytest

from oplt import OPLT
from oplt_service.client import ServiceError

BAKING = [
    {"text": "rye sourdough", "labels": ["bread", "rye"]},
    {"text": "sourdough starter", "labels": ["bread", "starter"]},
    {"text": "sponge icing", "labels": ["cake"]},
    {"text": "green leaves", "labels": ["tea"]},
]


def labels(reply):
    return [scored["label"] for scored in reply["labels"]]


def scores(client, text, **options):
    return {one.label: one.score for one in client.predict(text, **options).labels}


def refusal(call, *arguments, **options):
    with pytest.raises(ServiceError) as caught:
        call(*arguments, **options)
    return caught.value.status, caught.value.detail


def library_copy(service, model):
    return OPLT.load(io.BytesIO(service.http.get(f"/v1/models/{model}/file").content))
