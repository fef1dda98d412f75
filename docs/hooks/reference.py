"""The reference, written from the code. Each public function yields the paragraphs of one page."""

import inspect
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from prometheus_client.parser import text_string_to_metric_families
from pydantic import ByteSize

from benchmarks.__main__ import PARTS
from docs.hooks import routes
from docs.hooks.markup import codes, docstring, sections, table
from oplt import warm_up
from oplt.formats import FORMATS
from oplt.planning import PLANNERS
from oplt.settings import GROWTH_POLICIES, Settings
from oplt_service.config import Config
from tests.docs.public import MODULES
from tests.service.api.described import document
from tests.service.inprocess import serving
from tests.service.processes import until
from tests.service.sites import MODEL, example

_FIRST = ("OPLT", "Reader", "Client", "Estimator")


def command() -> Iterator[str]:
    typer = [sys.executable, "-m", "typer", "oplt_command", "utils", "docs", "--name", "oplt"]
    text = subprocess.run(typer, check=True, stdout=subprocess.PIPE, text=True).stdout
    text = re.sub(r"^# .*|^\* `--help`.*\n|\*\*Commands\*\*:\n\n(\* .*\n)+", "", text, flags=re.M)
    yield re.sub(r"__label__", r"`\g<0>`", text)
    yield from sections("oplt_command", {"Errors": "errors"})


def python() -> Iterator[str]:
    for module in MODULES:
        yield f"::: {module}\n    options: {{members: false, show_root_full_path: true}}"
        names = import_module(module).__all__
        for name in sorted(names, key=lambda name: (name not in _FIRST, "Error" in name)):
            options = {"heading_level": 3, "inherited_members": False}
            yield f"::: {module}.{name}\n    options: {json.dumps(options)}"


def http() -> Iterator[str]:
    yield from routes.routes(document())
    yield from sections("oplt_service.api", {"Error codes": "problems"})
    yield "## Objects"
    yield from routes.objects(document())


def files() -> Iterator[str]:
    titles = {
        "Any file": "source",
        "Columns of a table": "roles",
        "Cells of labels": "cells",
        "Cells of numbers": "amounts",
        "JSON objects": "objects",
        "Tables of suggestions": "review",
        "Data frames": "frames",
        "Vocabularies": "vocabulary skos",
        "Taxonomies": "taxonomy",
    }
    yield from sections("oplt.formats", titles)
    yield "## Formats"
    yield from sections("oplt.formats", {name: name for name in sorted((*FORMATS, "folder"))}, 3)


def model_settings() -> Iterator[str]:
    rows = (
        (
            f"`{setting.name}`",
            _default(setting.default),
            "yes" if setting.metadata["live"] else "",
            f"{setting.metadata['help']} {_choices(setting.metadata)}",
        )
        for setting in fields(Settings)
    )
    yield table(("Setting", "Default", "Live", "Meaning"), rows)
    titles = {
        "The sentence encoder": "features.encoder",
        "Families": "data.families model.family_answers model.families",
        "Broader labels": "labels.broader model.branches",
    }
    yield from sections("oplt", titles)
    yield "## Growth policies"
    yield from sections("oplt.label_tree.growth", {name: name for name in GROWTH_POLICIES}, 3)
    yield "## Planners"
    for name in PLANNERS:
        yield from sections("oplt.planning", {name: name}, 3)
        planner = import_module(f"oplt.planning.{name}").PLANNER
        rows = (
            (
                f"`{one.name}`",
                _default(one.default),
                f"{_about(planner, one.name)} {_choices(one.metadata)}",
            )
            for one in fields(planner)
        )
        yield table(("Option", "Default", "Meaning"), rows)
    yield from sections("oplt.planning", {"Learned pruning": "pruning"}, 3)


def service_settings() -> Iterator[str]:
    rows = (
        (f"`OPLT_{name.upper()}`", _default(setting.default), setting.description)
        for name, setting in Config.model_fields.items()
    )
    yield table(("Variable", "Default", "Meaning"), rows)
    titles = {
        "Redis URLs": "log.connection",
        "Redis durability": "log.durability",
        "Redis Cluster": "log.cluster",
        "Room for feedback": "log.room",
        "Overload": "api.budget api.connection",
        "Loading models on demand": "replica.loaded replica.sweep",
    }
    yield from sections("oplt_service", titles)


def metrics() -> Iterator[str]:
    rows = (
        (
            f"`{family.name}{'_total' if family.type == 'counter' else ''}`",
            family.type,
            codes(label for label in family.samples[0].labels if label != "le"),
            family.documentation,
        )
        for family in _scraped()
        if family.name.startswith("oplt_")
    )
    yield table(("Metric", "Type", "Labels", "Meaning"), rows)
    yield from sections("oplt_service", {"The process's log": "monitoring.logs"})


def internals() -> Iterator[str]:
    model = {
        "The recipe": "recipe",
        "Features": "features.words features.weigh features.boilerplate features.numbers"
        " features.columns features.crosses",
        "Node learners": "label_tree.learners label_tree.rows",
        "Growth": "label_tree.growth",
        "Search": "label_tree.search",
        "The memory ceiling": "label_tree.ceiling",
        "Sources of candidates": "candidates.source",
        "The store of examples": "memory.store memory.sparse_index candidates.neighbours",
        "Names in a text": "candidates.names.mentions candidates.names.source",
        "The ranker": "ranking.ranker ranking.network",
        "The classifiers": "ranking.classifiers ranking.duals ranking.label_weights",
        "Refits": "model.refit memory.holdout ranking.validation memory.rehearsal",
        "Moves": "memory.moves",
        "A machine beside people": "memory.overruling model.labellers",
        "Counting corrections": "labels.ledger",
        "Known and rare labels": "ranking.known ranking.rarity",
        "Embeddings": "candidates.embeddings.describe memory.dense_index",
        "Sets of labels, and partial answers": (
            "ranking.label_sets ranking.prequential labels.completeness"
        ),
        "Calibration": "ranking.calibration ranking.habits",
        "Quality and collapses": "ranking.assessment ranking.checks ranking.collapse",
        "Sets": "ranking.sets",
        "Scope": "ranking.scope",
        "Long texts": "model.documents features.sections ranking.pooling",
        "Single calls": "model.fused",
    }
    service = {
        "A log and its store": "replica.pairing",
        "Snapshots and expiry": "replica.snapshotter",
        "Idle refits": "replica.refitter",
        "Served scores": "replica.traffic",
        "Faults": "replica.follow.faults",
        "Upgrades": "replica.upgrader",
        "Workers": "workers.publisher workers.supervisor",
        "Predictions that arrive together": "api.together",
        "Remembered inputs": "api.remembered",
        "The review queue": "queue.choice",
        "Quality": "monitoring.quality monitoring.decline",
        "Flagged sources": "monitoring.sources",
        "Comparing a rebuild": "replica.rebuild.comparison replica.rebuild.trials",
        "Erasure": "replica.erasure replica.state.erased_records",
    }
    stored = {
        "Events": "events.encoding",
        "The Redis log": "log.redis",
        "The SQLite log": "log.sqlite",
        "Queued records": "log.queue",
        "The store": "archive.model_archive archive.formats",
    }
    yield "## The model"
    yield from sections("oplt", model, 3)
    yield "## The service"
    yield from sections("oplt_service", service, 3)
    yield "## Stored formats"
    yield from sections(
        "oplt", {"The model file": "storage.frames storage.contents storage.upgrade"}, 3
    )
    yield from sections("oplt_service", stored, 3)
    yield "## Benchmark methods"
    yield from (f"### {part}\n\n{docstring(f'benchmarks.{part}')}" for part in PARTS)


def _scraped() -> list[Any]:
    """The metrics of a real replica, once each has a value and so shows its labels."""

    def families() -> list[Any]:
        found = [*text_string_to_metric_families(running.http.get("/metrics").text)]
        return found if all(family.samples for family in found) else []

    warm_up()  # Or the first request would compile the kernels, and could time out.
    with TemporaryDirectory() as folder, serving(Path(folder)) as running:
        # The quality's gauges need some examples, and predictions before them.
        for number in range(150):
            one = example(number % 40)
            running.http.post(f"{MODEL}/predict", json={"text": one["text"]})
            running.http.post(f"{MODEL}/feedback?wait=true", json=[one]).raise_for_status()
        return until(families)


def _default(value: object) -> str:
    if isinstance(value, ByteSize):
        return f"`{value.human_readable(decimal=True).replace('.0', '')}`"
    return f"`{str(value).lower()}`" if isinstance(value, int) or value else ""


def _choices(rules: Any) -> str:
    if rules.get("choices"):
        return f"One of {codes(rules['choices'])}."
    return f"From {rules['low']:,} to {rules['high']:,}." if rules.get("high") else ""


def _about(planner: type, option: str) -> str:
    """The string that stands under a field of a planner, or of one of its bases."""
    source = "".join(inspect.getsource(base) for base in planner.__mro__ if is_dataclass(base))
    found = re.search(rf'^    {option}: .*\n    """((?s:.*?))"""', source, re.M)
    return found[1] if found else ""
