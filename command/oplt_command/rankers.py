"""The model that `predict` and `evaluate` ask: one in a file, or one in a running service."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from oplt import Example, InputError, LabelInfo, UnknownLabelError
from oplt.formats.suggestions import Explained
from oplt_command.files import load_model

if TYPE_CHECKING:
    from oplt_service.client import Client, Prediction, Scored

Ranking = list[tuple[str, float]]


class Ranker(Protocol):
    n_examples: int
    settings: dict[str, Any]

    def rank(self, examples: Sequence[Example], **options: Any) -> list[Ranking]:
        """The options are those of `OPLT.rank_many`."""

    def labels(self) -> list[LabelInfo]:
        """All of them, the most used first."""

    def taxonomy(self) -> dict[str, list[str]]:
        """The parents of each label that has any."""


class Explainer(Ranker, Protocol):
    def has(self, label: str) -> bool: ...

    def names(self, label: str) -> dict[str, Any]:
        """What `OPLT.describe_label` says of a label that `rank` has given."""

    def explain(self, example: Example, **options: Any) -> Explained:
        """Its ranking by the options of `rank`, and why each label is in it."""


@dataclass(frozen=True)
class Served:
    """Where the model is, if `url` is given."""

    url: str | None
    model: str
    key: str | None
    patience: float

    def split(self, model_file: Path | None, files: list[Path]) -> tuple[Path | None, list[Path]]:
        """A command's model file and its other files. With a URL, all are of the second kind."""
        if self.url:
            return None, [model_file, *files] if model_file else files
        if model_file is None:
            raise InputError("MODEL", "is missing; give a model file, or --url for a served model")
        return model_file, files

    @contextmanager
    def open(self, model_file: Path | None, language: str | None = None) -> Iterator[Explainer]:
        if model_file:
            yield _FileModel(model_file, language)
            return
        from oplt_service.client import Client

        with Client(
            self.url or "", model=self.model, key=self.key, patience=self.patience
        ) as client:
            yield _ServedModel(client, language)


class _FileModel:
    def __init__(self, path: Path, language: str | None) -> None:
        self._model, self._language = load_model(path, shared=True), language
        self.n_examples, self.settings = self._model.n_examples, self._model.settings.to_dict()

    def rank(self, examples: Sequence[Example], **options: Any) -> list[Ranking]:
        rankings = self._model.rank_many(examples, **options)
        return [[(str(label), score) for label, score in ranking] for ranking in rankings]

    def explain(self, example: Example, **options: Any) -> Explained:
        [ranking] = self.rank([example], **options)
        return ranking, self._model.explain_one(example, [label for label, _ in ranking])

    def labels(self) -> list[LabelInfo]:
        return self._model.list_labels()[1]

    def has(self, label: str) -> bool:
        try:
            self._model.label_info(label)
        except UnknownLabelError:
            return False
        return True

    def names(self, label: str) -> dict[str, Any]:
        return self._model.describe_label(label, self._language)

    def taxonomy(self) -> dict[str, list[str]]:
        return self._model.taxonomy


class _ServedModel:
    def __init__(self, client: "Client", language: str | None) -> None:
        self._client, self._language, info = client, language, client.info()
        self.n_examples, self.settings = info["examples"], info["settings"]
        self._has_taxonomy = info.get("has_taxonomy")
        self._names: dict[str, Scored] = {}

    def rank(self, examples: Sequence[Example], **options: Any) -> list[Ranking]:
        found = self._predict(examples, options)
        return [[(scored.label, scored.score) for scored in one.labels] for one in found]

    def explain(self, example: Example, **options: Any) -> Explained:
        [found] = self._predict([example], options | {"explain": True})
        return [(scored.label, scored.score) for scored in found.labels], found.explanations

    def _predict(self, examples: Sequence[Example], options: dict[str, Any]) -> list["Prediction"]:
        from oplt_service.client.batches import request_input

        inputs = [*map(request_input, examples)]
        for one, known in zip(inputs, options.pop("known", ()), strict=False):
            one.update({"known": known} if known else {})
        options["language"] = self._language
        given = {
            name: value
            for name, value in options.items()
            if value is not None and value is not False
        }
        found = self._client.predict_batch(inputs, reviewed=False, **given)
        self._names.update((scored.label, scored) for one in found for scored in one.labels)
        return found

    def labels(self) -> list[LabelInfo]:
        return self._client.list_labels(limit=None)[1]

    def has(self, label: str) -> bool:
        return any(info.label == label for info in self._client.list_labels(label)[1])

    def names(self, label: str) -> dict[str, Any]:
        fields = asdict(self._names[label]).items()
        return {name: value for name, value in fields if value and name not in ("label", "score")}

    def taxonomy(self) -> dict[str, list[str]]:
        return self._client.taxonomy() if self._has_taxonomy else {}
