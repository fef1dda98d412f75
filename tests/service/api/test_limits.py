"""Each limit holds exactly, and its error names it."""

import pytest

from tests.service.inprocess import serving
from tests.service.sites import MODEL, example

LIMITS = {
    "max_body_size": 2000,
    "max_text_length": 50,
    "max_example_features": 2,
    "max_example_labels": 2,
    "max_label_length": 9,
    "max_batch_size": 3,
    "max_k": 7,
    "max_models": 2,
    "max_file_size": 100,
}


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("limits"), **LIMITS) as running:
        yield running.http


@pytest.mark.parametrize(
    ("limit", "status", "path", "body"),
    [
        ("max_body_size", 413, "feedback", lambda n: b"[" + b" " * (n - 2) + b"]"),
        ("max_text_length", 413, "feedback", lambda n: example(1, text="é" * n)),
        ("max_text_length", 413, "predict", lambda n: {"text": {"a": "a", "b": "b" * (n - 1)}}),
        (
            "max_example_features",
            413,
            "predict",
            lambda n: {"features": dict.fromkeys("abc"[:n], 1)},
        ),
        ("max_example_labels", 413, "feedback", lambda n: example(1, labels=[*range(n)])),
        ("max_label_length", 422, "feedback", lambda n: example(1, labels=["a" * n])),
        ("max_label_length", 422, "feedback", lambda n: example(1, id="a" * n)),
        ("max_batch_size", 413, "feedback", lambda n: [example(1)] * n),
        ("max_batch_size", 413, "predict-batch", lambda n: {"inputs": ["a"] * n}),
        ("max_k", 422, "predict", lambda n: {"text": "a", "k": n}),
    ],
)
def test_a_limit_holds_exactly_and_is_named(limited, limit, status, path, body):
    def send(data):
        return limited.post(
            f"{MODEL}/{path}", **{"content" if type(data) is bytes else "json": data}
        )

    assert send(body(LIMITS[limit])).is_success
    refusal = send(body(LIMITS[limit] + 1))
    assert (refusal.status_code, limit in refusal.json()["detail"]) == (status, True)


def test_a_body_of_unstated_length_is_limited_too(limited):
    assert "max_body_size" in limited.post(f"{MODEL}/predict", content=iter([b" " * 999] * 3)).text
    assert "max_file_size" in limited.put(f"{MODEL}/file", content=iter([b" " * 101])).text


def test_the_number_of_models_is_limited(limited):
    assert limited.put("/v1/models/second").status_code == 201
    assert "max_models" in limited.put("/v1/models/third").text
    assert limited.delete("/v1/models/second").status_code == 204
    assert limited.put("/v1/models/third").status_code == 201


@pytest.mark.parametrize("name", ["%2E%2E", "..%2Fa", "a%5Cb", "a%00", "a%7Db", "a%0A", "a" * 65])
def test_a_model_name_cannot_leave_the_data_directory(limited, name):
    reply = limited.put(f"/v1/models/{name}")
    assert reply.status_code == 404 or "a model's name is" in reply.json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/feedback", '{"text": {"a": X}, "labels": []}'),
        ("POST", "/predict", '{"text": "a", "include": X}'),
        ("POST", "/predict-batch", '{"inputs": [{"features": {"a": X}}]}'),
        ("POST", "/vocabulary", '{"labels": [{"label": X, "name": null}]}'),
        ("PATCH", "", '{"costs": X}'),
        ("POST", "/labels/merge", '{"labels": X, "into": "a"}'),
        ("POST", "/rebuild", '{"tree": "taxonomy", "tree_options": {"taxonomy": {"a": X}}}'),
        ("POST", "/rebuild", '{"without": {"source": X}}'),
    ],
)
def test_a_body_of_more_than_four_levels_is_refused(call, method, path, body):
    for depth in (4, 300, 1000, 100_000):
        call(method, path, 422, content=body.replace("X", "[" * depth + "]" * depth))
