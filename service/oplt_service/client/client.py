"""`Client`: a method for each route."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Self, Unpack
from urllib.parse import urlencode

import httpx

from oplt import ConflictError, Example, InputError, LabelInfo
from oplt.concept import Concept
from oplt.editions import Edition, compare, with_dropped
from oplt.formats import Reader
from oplt.formats.frames import is_frame
from oplt.formats.source import File
from oplt.formats.vocabulary import concepts_from
from oplt_service.client import batches
from oplt_service.client.connection import Connection, decoded
from oplt_service.client.records import (
    Input,
    OnProgress,
    Prediction,
    RankOptions,
    Receipt,
    ServiceError,
    Skipped,
    read_prediction,
    read_record,
)

# A recovery learns the log's backlog and writes two snapshots before it answers.
_RECOVERY_SECONDS = 3600
_CHUNK = 1 << 20
# Concepts in one request. Feedback waits while a request's are learned.
_CONCEPTS = 5000


class Client:
    """One model of a running service. It may be shared between threads.

    A request that finds the service busy or restarting is retried. Any method that makes a request
    raises `ServiceError` if it fails; the codes particular to a method are named there. In the
    examples, `client` has learned "Rye starter" as bread and "Sponge with icing" as cake.

    Args:
        url: The service's address.
        model: The model's name.
        key: The API key, if the service asks for one.
        request_timeout: The seconds that one request may take.
        patience: The seconds for which a request is retried.

    Raises:
        InputError: An argument is invalid.

    >>> with Client(client.url, model="default") as other:
    ...     other.predict("rye").labels[0].label
    'bread'
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        model: str = "default",
        key: str | None = None,
        request_timeout: float = 330,
        patience: float = 60,
    ) -> None:
        self._connection = Connection(url, model, key, request_timeout, patience)
        self._call, self._send = self._connection.call, self._connection.send
        self.url, self.model = self._connection.url, model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections, as the end of a `with` block does.

        >>> client.close()
        """
        self._connection.http.close()

    def feedback(
        self,
        examples: Example | Mapping[str, Any] | Iterable[Example | Mapping[str, Any]],
        *,
        wait: bool = False,
        idempotency_key: str | None = None,
        split: bool = True,
    ) -> Receipt:
        """Teach the model. The examples are logged all or none.

        A batch past the service's limits goes in parts, and then that holds for each part.

        Args:
            examples: One or many, each an `Example` or a dict of its fields; or a data frame,
                which is read as `oplt.formats.Reader` reads a table.
            wait: Return only once they are learned, and count what became of them.
            idempotency_key: What was sent under the same key is not learned again. By default
                it is random, which covers this call's own retries.
            split: False lets the service refuse a batch that is too large.

        Returns:
            The receipt, whose `position` a prediction can wait for.

        Raises:
            InputError: The examples cannot be sent as JSON, or the key is not printable ASCII.
            ServiceError: `invalid_input` or `too_large`, with the example's index in `field`.

        >>> client.feedback({"text": "Green leaves", "labels": ["tea"]}, wait=True).learned
        1
        """
        if is_frame(examples):
            examples = Reader(examples)
        many = [examples] if isinstance(examples, Example | Mapping) else examples
        body = [one.to_dict() if isinstance(one, Example) else one for one in many]

        def send(start: int, part: list[Any]) -> Receipt:
            key = f"{idempotency_key}+{start}" if idempotency_key and start else idempotency_key
            return self._append("POST", "/feedback", part, wait, key)

        return batches.joined(list(batches.in_parts(body, send))) if split else send(0, body)

    def learn_many(
        self, X: Any, Y: Any, *, source: str | None = None, wait: bool = False
    ) -> Receipt:
        """Teach the model from what `OPLT.learn_many` takes.

        Args:
            X: A list or Series of inputs, a data frame or a matrix.
            Y: Each example's label or labels, or a matrix or data frame of 0 and 1.
            source: Who or what the examples come from.
            wait: As for `feedback`.

        Returns:
            The receipt, as from `feedback`.

        >>> client.learn_many(["Green leaves", "Plum tart"], ["tea", "pastry"], wait=True).learned
        2
        """
        named = {} if source is None else {"source": source}
        return self.feedback([one | named for one in batches.request_examples(X, Y)], wait=wait)

    def import_vocabulary(
        self, names: Mapping[str, str | None], *, teach: bool = False, wait: bool = False
    ) -> Receipt:
        """Give labels their display names.

        Args:
            names: Each label's name, or None to retire it.
            teach: Also learn each new label's name as an example of it.
            wait: Return only once the names are applied.

        Returns:
            The receipt. After a wait, its `skipped` says if the model refused the names.

        >>> receipt = client.import_vocabulary({"bread": "Loaves"}, wait=True)
        >>> client.predict("rye").labels[0].name
        'Loaves'
        """
        labels = [{"label": label, "name": name} for label, name in names.items()]
        return self._append("PUT", "/vocabulary", {"labels": labels, "teach": teach}, wait, None)

    def load_vocabulary(
        self,
        vocabulary: File | Mapping[Any, Concept | str | None],
        *,
        language: str | None = None,
        teach: bool | None = None,
        retire_dropped: bool = False,
        dry_run: bool = False,
        on_edition: Callable[[Edition], None] | None = None,
        on_progress: OnProgress | None = None,
    ) -> Edition:
        """Load a whole vocabulary of any size, or a new edition of it, and wait for that.

        Args:
            vocabulary, language, teach, retire_dropped, dry_run: As for `OPLT.load_vocabulary`.
            on_edition: Called with what will change, before anything does.
            on_progress: Called with the concepts sent so far, and their total.

        Returns:
            What it changes. Of the model's labels, the thousand most used are compared.

        Raises:
            ConflictError: The model refused a part, and the parts before that one stay.

        >>> client.load_vocabulary({"bread": "Loaves", "tea": "Green leaves"}).added
        ['bread', 'tea']
        >>> client.predict("green leaves").labels[0].label
        'tea'
        """
        concepts = concepts_from(vocabulary, language)
        live = [str(info.label) for info in self.list_labels(limit=1000)[1] if not info.retired]
        former = self._call("GET", "/vocabulary?limit=1")["former_names"]
        edition = compare(self.concepts(), concepts, live, former)
        if on_edition:
            on_edition(edition)
        if dry_run:
            return edition
        entries = list((with_dropped(concepts, edition) if retire_dropped else concepts).items())
        teach = self.info()["settings"]["teach_names"] if teach is None else teach

        def send(start: int, part: list[tuple[str, Concept]]) -> None:
            terms = [{"label": label} | concept.to_dict() for label, concept in part]
            body = {"labels": terms, "teach": teach}
            for skipped in self._append("PUT", "/vocabulary", body, True, None).skipped:
                raise ConflictError("", f"after {start:,} labels: {skipped.reason}", code="skipped")
            if on_progress:
                on_progress(start + len(part), len(entries))

        list(batches.in_parts(entries, send, _CONCEPTS))
        return edition

    def concepts(self) -> dict[str, Concept]:
        """Export the vocabulary. `oplt.formats.write_concepts` makes a file of it.

        Returns:
            Each label's concept, sorted by label.

        >>> receipt = client.import_vocabulary({"bread": "Loaves"}, wait=True)
        >>> client.concepts()["bread"].name
        'Loaves'
        """
        concepts, offset, total = {}, 0, 1
        while offset < total:
            page = self._call("GET", "/vocabulary" + _query(offset=offset, limit=_CONCEPTS))
            offset, total = offset + _CONCEPTS, page["total"]
            for term in page["labels"]:
                known = {name: term[name] for name in term.keys() & Concept.__slots__}
                concepts[term["label"]] = Concept.from_dict(known)
        return concepts

    def predict(self, input: Input, /, **options: Unpack[RankOptions]) -> Prediction:
        """Rank labels for one input.

        Args:
            input: A text, an `Example`, a dict as `OPLT` takes it, or one with `text` and
                `features`.
            **options: Any of those below.
            k: The most labels to give.
            threshold: The lowest score to give.
            include: Rank only these labels.
            exclude: Never give these labels.
            known: Labels that the input already has. It gets the best of the others.
            select: The best set by `f1`, `jaccard` or `hamming`; or `rare` labels first.
            language: That of the labels' names, where the vocabulary has it.
            explain: Add each label's weightiest features, and its path in the tree.
            remember: Keep the input, so that feedback can name it by `prediction_id`.
            after: A position that the model must have learned before it answers.
            timeout: The seconds to wait for `after`.

        Returns:
            The labels, best first.

        Raises:
            ServiceError: `unavailable` if `after` is not reached in time.

        >>> [scored.label for scored in client.predict("rye starter", k=1).labels]
        ['bread']
        """
        reply = self._call("POST", "/predict", batches.request_input(input) | dict(options))
        return read_prediction(reply, reply["position"])

    def predict_batch(self, inputs: Any, **options: Unpack[RankOptions]) -> list[Prediction]:
        """Rank labels for many inputs, in as many requests as the limits call for.

        Args:
            inputs: Each as `predict` takes it, or a Series, a data frame or a matrix. A dict with
                `text` may also hold its own `known`.
            **options: Those of `predict`.

        Returns:
            A prediction for each input, in order.

        Raises:
            InputError: `inputs` is one input and not a collection.

        >>> [one.labels[0].label for one in client.predict_batch(["rye", "icing"])]
        ['bread', 'cake']
        """

        def send(start: int, part: list[Any]) -> list[Prediction]:
            reply = self._call("POST", "/predict-batch", {"inputs": part, **options})
            return [read_prediction(result, reply["position"]) for result in reply["results"]]

        parts = batches.in_parts(batches.request_inputs(inputs), send)
        return [prediction for _, part in parts for prediction in part]

    def list_labels(
        self, search: str = "", *, offset: int = 0, limit: int = 100
    ) -> tuple[int, list[LabelInfo]]:
        """List labels, the most used first.

        Args:
            search: Only those whose label or display name holds this.
            offset: How many to pass over.
            limit: The most to return.

        Returns:
            How many match, and the page of them.

        >>> total, page = client.list_labels("bre")
        >>> total, page[0].label, page[0].examples
        (1, 'bread', 1)
        """
        reply = self._call("GET", "/labels" + _query(search=search, offset=offset, limit=limit))
        return reply["total"], [read_record(LabelInfo, one) for one in reply["labels"]]

    def rename_label(self, label: str, to: str) -> str:
        """Rename a label. Like each label edit, it waits until it is applied.

        Args:
            label: Its present name.
            to: Its new name.

        Returns:
            The edit's position in the log.

        Raises:
            ServiceError: `unknown_label`, or `conflict` if another label has the new name.

        >>> position = client.rename_label("bread", "loaf")
        >>> client.predict("rye").labels[0].label
        'loaf'
        """
        return self._edit("rename", label=label, to=to)

    def merge_labels(self, labels: Iterable[str], into: str) -> str:
        """Make several labels one.

        Args:
            labels: Those to merge.
            into: The label that stands for them from now on.

        Returns:
            The edit's position in the log.

        Raises:
            ServiceError: `unknown_label` if the model has no such label.

        >>> position = client.merge_labels(["cake"], into="bread")
        >>> client.predict("icing").labels[0].label
        'bread'
        """
        listed = [labels] if isinstance(labels, str) else list(labels)
        return self._edit("merge", labels=listed, into=into)

    def retire_label(self, label: str) -> str:
        """Stop predicting a label, but keep what it has learned.

        Args:
            label: The one to retire.

        Returns:
            The edit's position in the log.

        Raises:
            ServiceError: `unknown_label` if the model has no such label.

        >>> position = client.retire_label("bread")
        >>> [scored.label for scored in client.predict("rye sponge").labels]
        ['cake']
        """
        return self._edit("retire", label=label)

    def restore_label(self, label: str) -> str:
        """Predict a retired label again.

        Args:
            label: The one to restore.

        Returns:
            The edit's position in the log.

        Raises:
            ServiceError: `unknown_label` if the model has no such label.

        >>> client.retire_label("bread") < client.restore_label("bread")
        True
        >>> client.predict("rye").labels[0].label
        'bread'
        """
        return self._edit("restore", label=label)

    def quality(self) -> dict[str, Any]:
        """How well the model predicts the feedback that it then learns.

        Returns:
            The live figures, their history, those at each threshold, and the drift alarms.

        >>> client.quality()["drifting"]
        False
        """
        return self._call("GET", "/quality")

    def tree(self, node: int | None = None, *, offset: int = 0, limit: int = 50) -> dict[str, Any]:
        """Look at a node of the label tree.

        Args:
            node: Its id. By default it is the root.
            offset: How many of its children to pass over.
            limit: The most children to return.

        Returns:
            The node, with a page of its `children`.

        Raises:
            ServiceError: `not_found` if there is no such node.

        >>> sorted(child["label"] for child in client.tree()["children"])
        ['bread', 'cake']
        """
        return self._call("GET", "/tree" + _query(node=node, offset=offset, limit=limit))

    def rebuild(self, **options: Any) -> dict[str, Any]:
        """Start to learn the model's history afresh, while the old model serves.

        Args:
            **options: `tree`, `tree_options`, `epochs`, `without`, `reinstate`,
                `accept_incomplete` and any setting, as in docs/rebuild.md.

        Returns:
            The status, as from `rebuild_status`.

        Raises:
            ServiceError: `rebuild_running` or `incomplete_history`.

        >>> client.rebuild(epochs=2)["epochs"]
        2
        """
        return self._call("POST", "/rebuild", options, repeatable=False)

    def rebuild_status(self) -> dict[str, Any]:
        """How the latest rebuild is doing.

        Returns:
            Its `state`, `stage`, `progress` and `counts`, and the `detail` of a failure.

        >>> client.rebuild_status()["state"]
        'none'
        """
        return self._call("GET", "/rebuild")

    def cancel_rebuild(self) -> dict[str, Any]:
        """End the running rebuild, and keep the old model.

        Returns:
            The status, as from `rebuild_status`.

        Raises:
            ServiceError: `conflict` if none is running.

        >>> try:
        ...     client.cancel_rebuild()
        ... except ServiceError as error:
        ...     print(error.code)
        conflict
        """
        return self._call("DELETE", "/rebuild", repeatable=False)

    def recover(self) -> dict[str, Any]:
        """Accept a gap in the log. Every replica goes on from what this one has learned.

        Returns:
            The model's description, as from `info`.

        Raises:
            ServiceError: `conflict` if the model has not stopped at a gap.

        >>> try:
        ...     client.recover()
        ... except ServiceError as error:
        ...     print(error.code)
        conflict
        """
        return self._call("POST", "/recover", repeatable=False, timeout=_RECOVERY_SECONDS)

    def skip(self, position: str) -> dict[str, Any]:
        """Give up the event at which the model has stopped, on every replica.

        Args:
            position: The event's, which `info` gives under `stopped`.

        Returns:
            The model's description, as from `info`.

        Raises:
            ServiceError: `conflict` if the model has not stopped there.

        >>> try:
        ...     client.skip(client.info()["position"])
        ... except ServiceError as error:
        ...     print(error.code)
        conflict
        """
        body = {"position": position}
        return self._call("POST", "/skip", body, repeatable=False, timeout=_RECOVERY_SECONDS)

    def list_models(self) -> dict[str, Any]:
        """List all the service's models.

        Returns:
            The `info` of each of its `models`, and why any others are `unavailable`.

        >>> [model["name"] for model in client.list_models()["models"]]
        ['default']
        """
        return self._call("GET", None)

    def info(self) -> dict[str, Any]:
        """Describe the model.

        Returns:
            Its settings, its counts, its position and its lag.

        Raises:
            ServiceError: `unknown_model` if it does not exist.

        >>> client.info()["examples"]
        2
        """
        return self._call("GET", "")

    def create(self, **settings: Any) -> dict[str, Any]:
        """Create the model, unless it exists with these settings.

        Args:
            **settings: Any fields of `oplt.Settings`.

        Returns:
            The model's description, as from `info`.

        Raises:
            ServiceError: `conflict` if it exists with other settings, or `too_many_models`.

        >>> with Client(client.url, model="books") as books:
        ...     books.create(arity=4)["settings"]["arity"]
        4
        """
        return self._call("PUT", "", settings)

    def reconfigure(self, **settings: Any) -> dict[str, Any]:
        """Change settings of the model, and keep the others.

        Args:
            **settings: Fields of `oplt.Settings`. Some can be changed only by a `rebuild`.

        Returns:
            The model's description, as from `info`.

        Raises:
            ServiceError: A setting is invalid, or fixed since the model has learned.

        >>> client.reconfigure(max_labels=100)["settings"]["max_labels"]
        100
        """
        return self._call("PATCH", "", settings)

    def delete(self) -> None:
        """Delete the model, with all that it has learned.

        >>> with Client(client.url, model="books") as books:
        ...     created = books.create()
        ...     books.delete()
        >>> len(client.list_models()["models"])
        1
        """
        self._call("DELETE", "", repeatable=False)

    def export_model(
        self, path: str | os.PathLike[str], *, on_progress: OnProgress | None = None
    ) -> None:
        """Download the model as a model file.

        Args:
            path: The file to write. It is replaced only once all has come.
            on_progress: Called with the bytes so far, and their total if that is known.

        Raises:
            OSError: The file cannot be written.

        >>> from oplt import OPLT
        >>> client.export_model("model.oplt")
        >>> OPLT.load("model.oplt").n_examples
        2
        """
        draft = Path(path).with_name(f".{uuid.uuid4().hex}.draft")
        try:
            with (
                closing(self._send("GET", "/file", stream=True)) as reply,
                draft.open("wb") as file,
            ):
                size = int(reply.headers.get("content-length", 0)) or None
                for chunk in reply.iter_bytes(_CHUNK):
                    file.write(chunk)
                    if on_progress:
                        on_progress(file.tell(), size)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except httpx.HTTPError as error:
            raise ServiceError(None, f"the download broke off: {error}") from None
        finally:
            draft.unlink(missing_ok=True)

    def import_model(
        self, path: str | os.PathLike[str], *, on_progress: OnProgress | None = None
    ) -> dict[str, Any]:
        """Create or replace the model, on every replica, from a model file.

        Args:
            path: The file to upload.
            on_progress: Called with the bytes so far, and their total.

        Returns:
            The model's description, or only the import's `position` if the model lags.

        Raises:
            OSError: The file cannot be read.
            ServiceError: `invalid_model_file` or `newer_format`.

        >>> client.export_model("model.oplt")
        >>> with Client(client.url, model="copy") as copy:
        ...     copy.import_model("model.oplt")["examples"]
        2
        """
        size = os.path.getsize(path)

        def chunks() -> Iterator[bytes]:
            with open(path, "rb") as file:
                while chunk := file.read(_CHUNK):
                    yield chunk
                    if on_progress:
                        on_progress(file.tell(), size)

        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
        return decoded(self._send("PUT", "/file", chunks, headers, repeatable=False))

    def _edit(self, kind: str, **body: object) -> str:
        """Made twice in a row, an edit does nothing more, so it may be retried."""
        return str(self._call("POST", f"/labels/{kind}", body)["position"])

    def _append(self, method: str, path: str, body: object, wait: bool, key: str | None) -> Receipt:
        path += "?wait=true" if wait else ""
        if key and not (key.isascii() and key.isprintable() and key == key.strip()):
            rule = "must be printable ASCII, as it travels in a header"
            raise InputError("idempotency_key", rule)
        reply = self._call(method, path, body, key or uuid.uuid4().hex)
        skipped = [read_record(Skipped, one) for one in reply.get("skipped") or ()]
        return read_record(Receipt, reply, skipped=skipped)


def _query(**parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value is not None}
    return "?" + urlencode(given, errors="replace")
