"""A short life of a service, which leaves behind every kind of thing that it can store."""

import json
from unittest import mock

from oplt_service.events import Abandon, Feedback, Mark, Rebuild, Refit
from oplt_service.replica.erasure.eraser import Eraser
from oplt_service.replica.snapshotter import Snapshotter
from tests.service.processes import until
from tests.service.replica.rebuild.driving import Model, learned

# Small tables keep the files small.
SMALL = {"max_memory": "1MB"}
RECORDS = [
    {"id": "r1", "text": "Rye starter at altitude", "labels": ["bread"]},
    {"id": "r2", "text": {"title": "Sponge cake", "note": "It sinks"}, "labels": ["cake"]},
    {"id": "r3", "text": "Café au lait", "features": {"price": 2.5}, "labels": ["coffee", 7]},
    {"id": "r4", "text": "图书馆的绿茶", "labels": ["tea"], "source": "desk"},
    {"id": "r5", "text": "Butter icing", "labels": ["icing"]},
    {"id": "r6", "text": "Plum jam", "labels": ["jam"]},
]
KEY, KEYED = "k1", {"text": "Oat loaf", "labels": ["bread"]}
LATE = {"id": "r9", "text": "Mint tea", "labels": ["tea"]}
REMEMBERED = "Quince paste"
TEXTS = ["rye loaf", "sponge icing", "café", "绿茶", "plum jam", "mint", "cheap pills", "beans"]


def live(site):
    """Returns what `observe` saw at the end, and a prediction id that is good for decades."""
    replica = site.start(max_label_length=30, remember_seconds=10**9)
    # Snapshots fall only where they are asked for, and none at the end.
    replica.replica.snapshotters["default"].run_if_due = lambda **_: None
    # What the emptied and the deleted model were taught is left for the next start to clear.
    with (
        mock.patch.object(Snapshotter, "run_if_due", _only_for_an_erasure),
        mock.patch.object(Eraser, "_clear", _clear_only_for_an_erasure),
        mock.patch.object(Eraser, "wait_until_cleared", mock.AsyncMock()),
    ):
        _be_erased_from(replica)
        _be_edited_and_rebuilt(replica)
        _be_mended(replica)
        plain, imported, deleted = (
            Model(replica.http, n) for n in ("Plain", "imported", "deleted")
        )
        for model in (plain, deleted):
            model.call("PUT", json=SMALL)
            model.teach(RECORDS, LATE)
        deleted.call("DELETE")
        imported.import_(learned(RECORDS, **SMALL))
        imported.teach(LATE)
        query = {"text": REMEMBERED, "remember": True}
        prediction_id = plain.call("POST", "/predict", json=query).json()["prediction_id"]
        seen = observe(replica)
        replica.crash()
    return seen, prediction_id


def _only_for_an_erasure(snapshotter, *, urgent=False, _run=Snapshotter.run_if_due, **_):
    if urgent:
        _run(snapshotter, urgent=True)


def _clear_only_for_an_erasure(eraser, served, erasures, _clear=Eraser._clear):
    if erasures:
        _clear(eraser, served, erasures)


def observe(replica):
    """What each model holds and predicts, by name."""
    seen = {}
    for info in replica.http.get("/v1/models").json()["models"]:
        model = Model(replica.http, info["name"])
        assert (info["lag"], info["stopped"], info["warnings"]) == (0, None, [])
        results = model.call("POST", "/predict-batch", json={"inputs": TEXTS}).json()["results"]
        rebuild = model.status()
        seen[model.name] = {
            "info": {field: info[field] for field in ("examples", "skipped", "limits")},
            "labels": {
                label: [one["name"], one["examples"], one["retired"]]
                for label, one in model.labels().items()
            },
            "sampled": model.call("GET", "/quality").json()["sampled"],
            "rebuild": [rebuild["state"], len(rebuild["without"])],
            "predictions": [{s["label"]: s["score"] for s in one["labels"]} for one in results],
        }
        if queued := model.call("GET", "/queue/records", params={"format": "jsonl"}).text:
            rows = map(json.loads, queued.splitlines())
            seen[model.name]["queue"] = [
                {k: v for k, v in r.items() if v is not None} for r in rows
            ]
    return seen


def _be_edited_and_rebuilt(replica):
    model = Model(replica.http)
    model.configure(arity=3, **SMALL)
    model.teach({"text": "Forgotten at once", "labels": ["gone"]})
    model.call("DELETE")
    model.vocabulary({"bread": "Bread", "cocoa": "Roasted beans", "banned": None}, teach=True)
    model.call("PUT", "/taxonomy", json={"parents": {"cocoa": ["drinks", "sweets"]}})
    model.teach(RECORDS, {"text": "Cheap pills", "labels": ["spam"], "source": "bot"})
    model.teach(KEYED, key=KEY)
    model.teach(RECORDS[1] | {"partial": True, "labels": ["icing"], "rejected": ["bread"]})
    model.edit("rename", label="coffee", to="café")
    model.edit("merge", labels=["icing"], into="cake")
    model.edit("retire", label="jam")
    refused = replica.http.post(f"{model.path}/labels/rename", json={"label": "tea", "to": "cake"})
    assert refused.status_code == 409
    too_long = Feedback(b'{"text": "Skipped", "labels": ["%b"]}' % (b"x" * 31))
    for event in (too_long, Mark(), Rebuild(token="a"), Abandon(rebuild="a", reason="Given up.")):
        replica.replica.writer.append(replica.served, event)
    replica.replica.writer.append(replica.served, Refit())
    model.digest()
    replica.snapshot()
    model.rebuild(without={"source": "bot"})
    replica.snapshot()
    model.edit("restore", label="jam")
    model.best(RECORDS[0]["text"])  # So the next entry holds served scores.
    model.teach(LATE)


def _be_erased_from(replica):
    model = Model(replica.http, "erased")
    model.call("PUT", json=SMALL)
    model.teach(RECORDS)
    model.erase(ids=["r1", "r2"])
    model.call("POST", "/erase/admit", json={"ids": ["r2"]})
    model.call("POST", "/queue", json=[{"id": text, "text": text} for text in TEXTS[:4]])
    reviewer = {"reviewer": "first"}
    model.call("POST", "/queue/answer", json=reviewer | {"id": TEXTS[0], "labels": ["bread"]})
    model.call("POST", "/queue/skip", json=reviewer | {"id": TEXTS[1]})
    by_machine = {"reviewer": "llm", "labelled_by": "machine", "labels": ["tea"]}
    model.call("POST", "/queue/answer", json=by_machine | {"id": TEXTS[3]})


def _be_mended(replica):
    model = Model(replica.http, "mended")
    model.call("PUT", json=SMALL)
    model.teach(RECORDS)
    replica.replica.log.events.append("mended", {b"v": b"999999", b"json": b"{}"})
    stop = until(lambda: model.call("GET").json()["stopped"])
    model.call("POST", "/skip", json={"position": stop["position"]})
    model.teach(LATE)
