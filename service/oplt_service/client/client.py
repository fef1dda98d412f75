"""`Client`: a method for each route."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Self, Unpack

from oplt import Concept, ConflictError, Edition, Example, InputError, LabelInfo
from oplt.data.editions import PART, compare, edits_to_load
from oplt.data.edits import Taxonomy
from oplt.data.example import PERSON
from oplt.formats import Reader
from oplt.formats.frames import is_frame
from oplt.formats.source import File
from oplt.formats.taxonomy import taxonomy_from
from oplt.formats.vocabulary import concepts_from
from oplt_service.client import batches
from oplt_service.client.connection import CHUNK, Connection, decoded, history_query, query
from oplt_service.client.records import (
    Filters,
    Input,
    OnProgress,
    Prediction,
    RankOptions,
    Receipt,
    ServiceError,
    read_prediction,
    read_record,
)
from oplt_service.queue.ids import SeenIds

# Some replies begin only once the whole history has been read, or the log's backlog learned.
_LONG_SECONDS = 3600
_LABELS_PAGE = 1000


class Client:
    """One model of a running service. It may be shared between threads.

    A request that finds the service busy or restarting is retried. Any method that makes a request
    raises `ServiceError` if it fails; the codes particular to a method are named there. In the
    examples, `client` has learned "Rye starter" as bread and "Sponge with icing" as cake.

    It retries after 429, 502, 503, 504 or a broken connection, doubles its pause up to five
    seconds, and obeys `Retry-After`. Feedback always carries an idempotency key, so a lost reply
    teaches nothing twice. Calls that are not safe to repeat are retried only where they cannot have
    taken effect. An address that has never answered fails at once.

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
        self._call = self._connection.call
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

    # Learning

    def feedback(
        self,
        examples: Example | Mapping[str, Any] | Iterable[Example | Mapping[str, Any]],
        *,
        wait: bool = False,
        idempotency_key: str | None = None,
        split: bool = True,
    ) -> Receipt:
        """Teach the model. The examples are logged all or none.

        A batch past the service's limits goes in parts, and then that holds for each part. An
        example with an `id` and no input corrects the earlier one of that id.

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
            ServiceError: `invalid_input`, `unknown_id` or `too_large`, with the example's index in
                `field`.

        >>> client.feedback({"text": "Green leaves", "labels": ["tea"]}, wait=True).learned
        1
        """
        if is_frame(examples):
            examples = Reader(examples)
        many = [examples] if isinstance(examples, Example | Mapping) else examples
        body = [one.to_dict() if isinstance(one, Example) else one for one in many]

        def send(start: int, part: list[Any]) -> Receipt:
            key = f"{idempotency_key}+{start}" if idempotency_key and start else idempotency_key
            return self._connection.append("/feedback", part, wait, key)

        return batches.joined(list(batches.in_parts(body, send))) if split else send(0, body)

    def withdraw(
        self, ids: str | int | Iterable[str | int], *, source: str | None = None, wait: bool = False
    ) -> Receipt:
        """Take back examples. Unlike `erase`, this leaves their texts in the history.

        Args:
            ids: The id of one, or those of many.
            source: Who or what withdraws them.
            wait: As for `feedback`.

        Returns:
            The receipt, as from `feedback`.

        Raises:
            ServiceError: `unknown_id`, if one was never sent.

        >>> receipt = client.feedback({"id": "r1", "text": "Green leaves", "labels": ["tae"]})
        >>> client.withdraw("r1", wait=True).learned
        1
        """
        withdrawal = {"withdrawn": True} | ({} if source is None else {"source": source})
        return self.feedback([{"id": id} | withdrawal for id in batches.listed(ids)], wait=wait)

    def learn_many(
        self, X: Any, Y: Any, *, weights: Any = None, source: str | None = None, wait: bool = False
    ) -> Receipt:
        """Teach the model from what `OPLT.learn_many` takes.

        Args:
            X: A list or Series of inputs, a data frame or a matrix.
            Y: Each example's label or labels, or a matrix or data frame of 0 and 1.
            weights: As how many examples each counts, from 0.001 to 100.
            source: Who or what the examples come from.
            wait: As for `feedback`.

        Returns:
            The receipt, as from `feedback`.

        >>> client.learn_many(["Green leaves", "Plum tart"], ["tea", "pastry"], wait=True).learned
        2
        """
        named = {} if source is None else {"source": source}
        examples = batches.request_examples(X, Y, weights)
        return self.feedback([one | named for one in examples], wait=wait)

    # Predicting

    def predict(self, input: Input, /, **options: Unpack[RankOptions]) -> Prediction:
        """Rank labels for one input.

        Args:
            input: A text, an `Example`, a dict as `OPLT` takes it, or one with `text` and
                `features`.
            **options: Any of those below.
            k: The most labels to give.
            threshold: The lowest score to give.
            include: Rank only these labels, and all beneath them.
            exclude: Never give these labels, or any beneath them.
            known: Labels that the input already has. It gets the best of the others.
            select: The best set by `f1`, `jaccard` or `hamming`; or `rare` labels first.
            back_off: Give the most specific labels that reach `threshold`, broader ones included.
            alternatives: Rank the labels of every family, even where only one may apply.
            language: That of the labels' names, where the vocabulary has it.
            explain: Add each label's weightiest features, and its path in the tree.
            remember: Keep the input, so that feedback can name it by `prediction_id`.
            reviewed: False if no feedback will follow, so that the scores do not count as traffic.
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

    # Labels

    def list_labels(
        self, search: str = "", *, offset: int = 0, limit: int | None = 100
    ) -> tuple[int, list[LabelInfo]]:
        """List labels, the most used first.

        Args:
            search: Only those whose label or display name holds this.
            offset: How many to pass over.
            limit: The most to return; None for all.

        Returns:
            How many match, and the page of them.

        >>> total, page = client.list_labels("bre")
        >>> total, page[0].label, page[0].examples
        (1, 'bread', 1)
        """
        found: list[LabelInfo] = []
        while True:
            size = _LABELS_PAGE if limit is None else min(_LABELS_PAGE, limit - len(found))
            page = query(search=search, offset=offset + len(found), limit=size)
            reply = self._call("GET", "/labels" + page)
            found += [read_record(LabelInfo, one) for one in reply["labels"]]
            if len(reply["labels"]) < size or len(found) == limit:
                return reply["total"], found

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
        return self._edit("merge", labels=batches.listed(labels), into=into)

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

    def _edit(self, kind: str, **body: object) -> str:
        """Made twice in a row, an edit does nothing more, so it may be retried."""
        return str(self._call("POST", f"/labels/{kind}", body)["position"])

    # The vocabulary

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
            What it changes.

        Raises:
            ConflictError: The model refused a part, and the parts before that one stay.

        >>> client.load_vocabulary({"bread": "Loaves", "tea": "Green leaves"}).added
        ['bread', 'tea']
        >>> client.predict("green leaves").labels[0].label
        'tea'
        """
        concepts = concepts_from(vocabulary, language)
        live = [str(info.label) for info in self.list_labels(limit=None)[1] if not info.retired]
        former = self._call("GET", "/vocabulary?limit=1")["former_names"]
        edition = compare(self.concepts(), concepts, live, former)
        if on_edition:
            on_edition(edition)
        if dry_run:
            return edition
        [edit] = edits_to_load(
            concepts,
            edition,
            teach=teach,
            teach_names=self.info()["settings"]["teach_names"],
            retire_dropped=retire_dropped,
        )
        entries = [*edit.concepts.items()]

        def send(start: int, part: list[tuple[str, Concept]]) -> None:
            terms = [{"label": label} | concept.to_dict() for label, concept in part]
            body = {"labels": terms, "teach": edit.teach, "partial": True}
            try:
                self._call("POST", "/vocabulary", body)
            except ServiceError as error:
                if error.status != 409:
                    raise
                detail = f"after {start:,} labels: {error.detail}"
                raise ConflictError("", detail, code=error.code) from None
            if on_progress:
                on_progress(start + len(part), len(entries))

        list(batches.in_parts(entries, send, PART))
        return edition

    def concepts(self) -> dict[str, Concept]:
        """Export the vocabulary. `oplt.formats.write_concepts` makes a file of it.

        Returns:
            Each label's concept, sorted by label.

        >>> edition = client.load_vocabulary({"bread": "Loaves"})
        >>> client.concepts()["bread"].name
        'Loaves'
        """
        concepts, offset, total = {}, 0, 1
        while offset < total:
            page = self._call("GET", "/vocabulary" + query(offset=offset, limit=PART))
            offset, total = offset + PART, page["total"]
            for term in page["labels"]:
                known = {name: term[name] for name in term.keys() & Concept.__slots__}
                concepts[term["label"]] = Concept.from_dict(known)
        return concepts

    # The taxonomy

    def load_taxonomy(self, taxonomy: File | Mapping[Any, Any] | Taxonomy) -> dict[str, Any]:
        """Replace the model's taxonomy, and wait for that.

        Args:
            taxonomy: As for `OPLT.load_taxonomy`.

        Returns:
            The counts that `OPLT.load_taxonomy` gives, and the `position`.

        >>> client.load_taxonomy({"bread": "bakes", "cake": "bakes"})["matched"]
        2
        >>> client.predict("rye").labels[0].paths
        [[{'label': 'bakes'}]]
        """
        return self._call("PUT", "/taxonomy", vars(taxonomy_from(taxonomy)))

    def taxonomy(self) -> dict[str, list[str]]:
        """Export the links of the taxonomy and of the vocabulary.

        Returns:
            The parents of each label that has any.

        >>> counts = client.load_taxonomy({"bread": "bakes"})
        >>> client.taxonomy()
        {'bread': ['bakes']}
        """
        return dict(self._call("GET", "/taxonomy")["parents"])

    # The review queue

    def queue_records(self, records: Input | Iterable[Input]) -> dict[str, int]:
        """Add records to the review queue. If one is bad, none is added.

        A batch past the service's limits goes in parts, which are all checked first.

        Args:
            records: One or many, each a text, an `Example` or a dict of its fields; or a data
                frame. Labels that are `labelled_by` a `"machine"` are proposed, and any others of
                an `Example` or a frame are left out. A record without an `id` gets one that is
                made from its input.

        Returns:
            How many were `added`, and how many were left out: `duplicates`, which the queue
            has, and `erased` ones.

        Raises:
            ServiceError: `queue_full`; or `invalid_input` or `id_in_use`, with the record's index
                in `field`.

        >>> client.queue_records(["Rye loaf", {"id": "r2", "text": "Lemon icing"}, "Rye loaf"])
        {'added': 2, 'duplicates': 1, 'erased': 0}
        """
        items = batches.request_records(records)
        replies = self._in_parts("/queue", items, cache(lambda: self.check_records(items)))
        return {name: sum(reply[name] for reply in replies) for name in replies[0]}

    def check_records(self, records: Input | Iterable[Input]) -> None:
        """Raise what `queue_records` would for a bad record, but add nothing.

        Args:
            records: As for `queue_records`.

        >>> client.check_records(["Rye loaf", "Lemon icing"])
        """
        self._in_parts("/queue/check", items := batches.request_records(records))
        seen = SeenIds()  # The service has seen each part only by itself.
        for index, item in enumerate(items):
            try:
                seen.check(Example.from_dict(dict(item), labelled=False))
            except InputError as error:
                at = error.within(f"[{index}]")
                raise ServiceError(422, str(at), code=at.code, field=at.field) from None

    def _in_parts(
        self,
        path: str,
        items: list[Mapping[str, Any]],
        before_part: Callable[[], None] = lambda: None,
    ) -> list[Any]:
        def send(start: int, part: list[Mapping[str, Any]]) -> Any:
            if len(part) < len(items):
                before_part()
            try:
                return self._call("POST", path, part)
            except ServiceError as error:
                if error.status != 413 or len(part) > 1 or error.field.startswith("["):
                    raise
                # This record alone is too large for a request.
                detail = f"[0].{error.detail}"
                raise ServiceError(413, detail, code=error.code, field="[0].body") from None

        return [reply for _, reply in batches.in_parts(items, send)]

    def queue_status(self) -> dict[str, Any]:
        """Count the records of the review queue.

        Returns:
            How many are `waiting`, `proposed`, `claimed`, `skipped`, `answered` and `accepted`;
            their `bytes`, the `max_bytes`, and the service's `time`.

        >>> client.queue_status()["waiting"]
        0
        """
        return self._call("GET", "/queue")

    def claim_record(
        self,
        reviewer: str,
        *,
        k: int = 5,
        language: str | None = None,
        after: str | None = None,
        labelled_by: str = PERSON,
    ) -> dict[str, Any] | None:
        """Get the record that is most useful to label. No other reviewer gets it for five minutes.

        Until it is answered or skipped, each call gives the same record, and five minutes more.

        Args:
            reviewer: Any name that no other reviewer uses.
            k: The most labels to suggest.
            language: That of the labels' names, where the vocabulary has it.
            after: A position that the model must have learned first, such as the last answer's.
            labelled_by: A `"machine"` gets no record that has a proposal, or that was skipped.

        Returns:
            Its `id`, its input, the `suggestions`, and the labels that a machine has `proposed`,
            if any; or None if no record is free.

        >>> added = client.queue_records({"id": "r1", "text": "Rye loaf"})
        >>> record = client.claim_record("desk 1")
        >>> record["id"], record["suggestions"][0]["label"]
        ('r1', 'bread')
        """
        body = {"reviewer": reviewer, "k": k, "language": language, "after": after}
        body |= {} if labelled_by == PERSON else {"labelled_by": labelled_by}
        record: dict[str, Any] | None = self._call("POST", "/queue/claim", body)["record"]
        return record

    def complete_label(
        self, search: str = "", *, offset: int = 0, limit: int = 10
    ) -> tuple[int, list[dict[str, Any]]]:
        """Find the labels that a reviewer may give, with those that only the vocabulary has.

        Args:
            search: A part of any of a label's names. Without it, the most used come first.
            offset: How many to pass over.
            limit: The most to return, up to 100.

        Returns:
            How many match, and a page of them, each with its `label` and perhaps a `name`.

        >>> total, page = client.complete_label("bre")
        >>> total, page[0]["label"]
        (1, 'bread')
        """
        page = query(search=search, offset=offset, limit=limit)
        reply = self._call("GET", "/queue/labels" + page)
        return reply["total"], reply["labels"]

    def answer_record(
        self,
        reviewer: str,
        id: str,
        labels: Collection[str],
        *,
        rejected: Collection[str] = (),
        version: str | None = None,
        labelled_by: str = PERSON,
        source: str | None = None,
        partial: bool = False,
    ) -> Receipt:
        """Label a record of the queue, and wait until the model has learned it.

        Args:
            reviewer: As for `claim_record`.
            id: The record's.
            labels: All that apply.
            rejected: Suggestions that the reviewer turned down.
            version: The claimed record's. The answer is then refused if the record has changed.
            labelled_by: A `"machine"` leaves the record `proposed`, for a person to check.
            source: That of a machine's example, by which to undo it. By default `reviewer`.
            partial: Whether a machine has judged only `labels` and `rejected`. Without a label,
                the record is then `skipped`.

        Returns:
            The receipt, as from `feedback`.

        Raises:
            ServiceError: `unknown_record`, or `record_taken` if another reviewer has it.

        >>> added = client.queue_records({"id": "r1", "text": "Green leaves"})
        >>> client.answer_record("desk 1", "r1", ["tea"]).learned
        1
        """
        body: dict[str, Any] = {"reviewer": reviewer, "id": id, "labels": labels}
        body["rejected"] = rejected
        body |= {} if labelled_by == PERSON else {"labelled_by": labelled_by}
        more = {"version": version, "source": source, "partial": partial or None}
        body |= {name: value for name, value in more.items() if value is not None}
        return self._connection.append("/queue/answer", body)

    def take_back_answer(self, reviewer: str, id: str) -> Receipt:
        """Take back an answer. The record is the next that the reviewer claims.

        Its example is withdrawn, as by `withdraw`.

        Args:
            reviewer: The one who answered.
            id: The record's.

        Returns:
            The receipt, as from `feedback`.

        Raises:
            ServiceError: `not_answered`, or as from `answer_record`.

        >>> added = client.queue_records({"id": "r1", "text": "Green leaves"})
        >>> receipt = client.answer_record("desk 1", "r1", ["cake"])
        >>> receipt = client.take_back_answer("desk 1", "r1")
        >>> client.claim_record("desk 1")["taken_back"]
        [{'label': 'cake'}]
        """
        body = {"reviewer": reviewer, "id": id}
        return self._connection.append("/queue/take-back", body)

    def skip_record(self, reviewer: str, id: str) -> None:
        """Leave a record unanswered. Only a person gets it again, once no other is left.

        Args:
            reviewer: As for `claim_record`.
            id: The record's.

        >>> added = client.queue_records({"id": "r1", "text": "Green leaves"})
        >>> client.skip_record("desk 1", "r1")
        """
        self._call("POST", "/queue/skip", {"reviewer": reviewer, "id": id})

    def accept_records(self, precision: float, *, dry_run: bool = False) -> dict[str, Any]:
        """Accept the model's own labels for the waiting records that it is sure of.

        They are marked as the model's, and are not learned.

        Args:
            precision: The share of their labels that should be right, from 0.5 to 1.
            dry_run: Only count the records.

        Returns:
            How many were `accepted`, of how many `examined`; and the `threshold`, with its `score`,
            its `precision` and the `precision_interval`. If its `labelled_by` is `"machine"`, those
            are only agreement with a machine. Until the model has shown such a precision, the
            threshold is None, no record is accepted, and `reason` says why.

        >>> client.accept_records(0.95)["accepted"]
        0
        """
        done: dict[str, Any] = {"accepted": 0, "examined": 0}
        body: dict[str, Any] = {"precision": precision, "dry_run": dry_run}
        while True:
            reply = self._call("POST", "/queue/accept", body)
            done["accepted"] += reply["accepted"]
            done["examined"] += reply["examined"]
            done["threshold"] = reply["threshold"] or done.get("threshold")
            if reply["cursor"] is None:
                return done | ({"reason": reply["reason"]} if "reason" in reply else {})
            body["cursor"] = reply["cursor"]

    def export_queue(self, path: str | os.PathLike[str], *, states: Sequence[str] = ()) -> None:
        """Save the queue's records with their ids and labels, in the order in which they came.

        It needs the admin scope.

        Args:
            path: The file to write: CSV if its name ends in .csv, and else JSON Lines.
            states: Only records in these, as `queue_status` names them. By default all.

        >>> added = client.queue_records({"id": "r1", "text": "Green leaves"})
        >>> receipt = client.answer_record("desk 1", "r1", ["tea"])
        >>> client.export_queue("result.jsonl")
        >>> print(Path("result.jsonl").read_text().strip())
        {"id":"r1","text":"Green leaves","labels":["tea"],"labelled_by":"reviewer"}
        """
        format = "csv" if Path(path).suffix.lower() == ".csv" else "jsonl"
        self._connection.download(
            "/queue/records" + query(state=states, format=format), path, None, _LONG_SECONDS
        )

    def clear_queue(self, states: Sequence[str], *, before: float | None = None) -> int:
        """Remove records from the queue. What the model has learned from them stays.

        Args:
            states: Those of the records to remove, as `queue_status` names them.
            before: The `time` that `queue_status` gave before an export. Records that were
                finished since then stay, as the export may lack them.

        Returns:
            How many were removed.

        >>> added = client.queue_records(["Rye loaf", "Lemon icing"])
        >>> client.clear_queue(["waiting"])
        2
        """
        path = "/queue/records" + query(state=states, before=before)
        return int(self._call("DELETE", path, timeout=_LONG_SECONDS)["removed"])

    # History

    def history(
        self, *, limit: int = 50, before: str | None = None, **filters: Unpack[Filters]
    ) -> dict[str, Any]:
        """List the examples that the model was sent, the newest first.

        Args:
            limit: The most to list.
            before: The `next` of the page before.
            **filters: Any of those below. An example must fit all that are given.
            source: Its source; "" for none.
            label: One of its labels.
            id: Its record's id.
            first, last: A position, a day in UTC, or a time. Both ends are included.
            status: `taught`, `left_out` by a rebuild, or `all`.

        Returns:
            The `examples`, the `next` page's `before`, and why the history is `incomplete`.

        >>> [one["example"]["text"] for one in client.history(label="cake")["examples"]]
        ['Sponge with icing']
        """
        route = "/history" + history_query(filters, limit=limit, before=before)
        return self._call("GET", route, timeout=_LONG_SECONDS)

    def history_counts(self, *, limit: int = 100, **filters: Unpack[Filters]) -> dict[str, Any]:
        """Count the examples that the model was sent, by source, day and label.

        Args:
            limit: The most rows of each list.
            **filters: Those of `history`.

        Returns:
            How many are `taught` and `left_out`, in all and for its `sources`, `days` and `labels`.

        >>> client.history_counts(label="cake")["taught"]
        1
        """
        route = "/history/counts" + history_query(filters, limit=limit)
        return self._call("GET", route, timeout=_LONG_SECONDS)

    def export_history(
        self,
        path: str | os.PathLike[str],
        *,
        on_progress: OnProgress | None = None,
        **filters: Unpack[Filters],
    ) -> dict[str, Any]:
        """Download the examples as JSON Lines, the oldest first.

        Args:
            path: The file to write. It is replaced only once all has come.
            on_progress: Called with the bytes so far, and their total.
            **filters: Those of `history`. By default, what a rebuild left out is left out here.

        Returns:
            The count of `examples`, the `position` reached, and why the history is `incomplete`.

        Raises:
            OSError: The file cannot be written.

        >>> client.export_history("history.jsonl")["examples"]
        2
        """
        route = "/history/export" + history_query(filters)
        headers = self._connection.download(route, path, on_progress, _LONG_SECONDS)
        return {
            "examples": int(headers["oplt-examples"]),
            "position": headers["oplt-position"],
            "incomplete": headers.get("oplt-incomplete"),
        }

    # Rebuilds

    def rebuild(self, **options: Any) -> dict[str, Any]:
        """Start to learn the model's history afresh, while the old model serves.

        One that turns out clearly worse waits for `accept_rebuild` or `cancel_rebuild`.

        Args:
            **options: `tree`, `tree_options`, `epochs`, `without`, `reinstate`, `compare`,
                `accept_incomplete`, `accept_loss`, `accept_worse` and any setting, as
                `POST /v1/models/{name}/rebuild` takes them.

        Returns:
            The status, as from `rebuild_status`.

        Raises:
            ServiceError: `rebuild_running`, `incomplete_history`, `loss_not_accepted` or
                `unknown_source`.

        >>> client.rebuild(epochs=2)["epochs"]
        2
        """
        return self._call("POST", "/rebuild", options, repeatable=False, timeout=_LONG_SECONDS)

    def preview_rebuild(self, **options: Any) -> dict[str, Any]:
        """Count what a rebuild would learn and leave out, without starting it.

        Args:
            **options: Those of `rebuild`.

        Returns:
            The `counts`, how many examples would be `newly_left_out`, the number of `lost_labels`,
            and the `losses` for which it needs `accept_loss`.

        Raises:
            ServiceError: As from `rebuild`.

        >>> receipt = client.learn_many(["Rye"], ["junk"], source="crawler", wait=True)
        >>> client.preview_rebuild(without={"source": "crawler"})["newly_left_out"]
        1
        """
        return self._call("POST", "/rebuild/preview", options, timeout=_LONG_SECONDS)

    def rebuild_status(self) -> dict[str, Any]:
        """How the latest rebuild is doing.

        Returns:
            Its `state`, `stage`, `progress`, `counts` and `comparison`, and a failure's `detail`.

        >>> client.rebuild_status()["state"]
        'none'
        """
        return self._call("GET", "/rebuild")

    def accept_rebuild(self) -> dict[str, Any]:
        """Let the rebuild that is `waiting` go ahead, though it is clearly worse.

        Returns:
            The status, as from `rebuild_status`.

        Raises:
            ServiceError: `conflict` if none waits.

        >>> if client.rebuild_status()["state"] == "waiting":
        ...     status = client.accept_rebuild()
        """
        return self._call("POST", "/rebuild/accept", repeatable=False, timeout=_LONG_SECONDS)

    def cancel_rebuild(self) -> dict[str, Any]:
        """End the running or waiting rebuild, and keep the old model.

        Returns:
            The status, as from `rebuild_status`.

        Raises:
            ServiceError: `conflict` if none is running.

        >>> from oplt_service.client import ServiceError
        >>> try:
        ...     client.cancel_rebuild()
        ... except ServiceError as error:
        ...     print(error.code)
        conflict
        """
        return self._call("DELETE", "/rebuild", repeatable=False)

    # Erasures

    def erase(
        self,
        ids: str | int | Iterable[str | int] = (),
        source: str | Iterable[str] = (),
        *,
        texts: str | Iterable[str] = (),
        accept_incomplete: bool = False,
    ) -> dict[str, Any]:
        """Start to erase examples for good, and to make the model that never saw them.

        They are left out if they are sent again, until `admit` is called.

        Args:
            ids: One record, or several.
            source: All that came from this source, or from these.
            texts: All records with this text, or with one of these.
            accept_incomplete: Go ahead even if the model must forget what its history lacks.

        Returns:
            The status, as from `erasure_status`.

        >>> receipt = client.learn_many(["Ann's order"], ["orders"], source="shop", wait=True)
        >>> position = client.erase(source="shop")["position"]
        >>> import time
        >>> while (status := client.erasure_status(position))["state"] == "running":
        ...     time.sleep(0.1)
        >>> status["state"], status["counts"]["examples"]
        ('done', 1)
        """
        body = {"ids": batches.listed(ids), "source": batches.listed(source)}
        body |= {"texts": batches.listed(texts), "accept_incomplete": accept_incomplete}
        return self._call("POST", "/erase", body, timeout=_LONG_SECONDS)

    def preview_erasure(
        self,
        ids: str | int | Iterable[str | int] = (),
        source: str | Iterable[str] = (),
        *,
        texts: str | Iterable[str] = (),
        accept_incomplete: bool = False,
    ) -> dict[str, Any]:
        """Count what an erasure would find, without starting it.

        Args:
            ids: As for `erase`.
            source: Likewise.
            texts: Likewise.
            accept_incomplete: Likewise.

        Returns:
            The `counts`, the names that are `unmatched` and those that were `erased_before`, any
            `problems` ahead, and what the model `would_forget` with `accept_incomplete`.

        >>> client.preview_erasure(ids=["typo"])["unmatched"]["ids"]
        ['typo']
        """
        body = {"ids": batches.listed(ids), "source": batches.listed(source)}
        body |= {"texts": batches.listed(texts), "accept_incomplete": accept_incomplete}
        return self._call("POST", "/erase/preview", body, timeout=_LONG_SECONDS)

    def admit(
        self,
        ids: str | int | Iterable[str | int] = (),
        source: str | Iterable[str] = (),
        *,
        texts: str | Iterable[str] = (),
        all: bool = False,
    ) -> dict[str, Any]:
        """Let erased records be taught again. Nothing comes back until it is sent.

        Args:
            ids: One record, or several.
            source: The records that were erased by this source's name, or by these.
            texts: Those that were erased by these texts.
            all: Every record that was ever erased.

        Returns:
            How many records were `admitted`, and the names that are `unmatched`.

        Raises:
            ServiceError: `erasure_running`.

        >>> client.admit("never erased")["admitted"]
        0
        """
        body = {"ids": batches.listed(ids), "source": batches.listed(source)}
        body |= {"texts": batches.listed(texts), "all": all}
        return self._call("POST", "/erase/admit", body)

    def erasure_status(self, position: str | None = None) -> dict[str, Any]:
        """How an erasure is doing.

        Args:
            position: That of its request. By default it is the latest.

        Returns:
            Its `state`, what is `left` to do, its `counts`, and any `problems` and `notes`.
            `unmatched` has the indexes of the request's ids and sources that matched nothing.

        >>> client.erasure_status()["state"]
        'none'
        """
        return self._call("GET", "/erase" + query(position=position))

    # The model as a whole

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

        >>> from oplt_service.client import Client
        >>> with Client(client.url, model="books") as books:
        ...     books.create(arity=4)["settings"]["arity"]
        4
        """
        return self._call("PUT", "", settings)

    def reconfigure(self, *, accept_loss: bool = False, **settings: Any) -> dict[str, Any]:
        """Change settings of the model, and keep the others.

        Args:
            accept_loss: Lower `max_memory` even if that drops examples or weights.
            **settings: Fields of `oplt.Settings`. Some can be changed only by a `rebuild`.

        Returns:
            The model's description, as from `info`.

        Raises:
            ServiceError: A setting is invalid, or fixed since the model has learned; or
                `loss_not_accepted`, which says what a lower `max_memory` would drop.

        >>> client.reconfigure(max_labels=100)["settings"]["max_labels"]
        100
        """
        return self._call("PATCH", "?accept_loss=true" * accept_loss, settings)

    def remember_layout(self, table_layout: str) -> str:
        """Set how the model's tables are read, as `oplt send` does. A `write` key may do this.

        Args:
            table_layout: The setting's new value, as `Reader.layout` gives it.

        Returns:
            The change's position in the log.

        >>> position = client.remember_layout("--text-column Memo")
        """
        return str(self._call("PUT", "/table-layout", {"table_layout": table_layout})["position"])

    def delete(self) -> None:
        """Delete the model, with all that it has learned.

        >>> from oplt_service.client import Client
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
        self._connection.download("/file", path, on_progress)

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

        >>> from oplt_service.client import Client
        >>> client.export_model("model.oplt")
        >>> with Client(client.url, model="copy") as copy:
        ...     copy.import_model("model.oplt")["examples"]
        2
        """
        size = os.path.getsize(path)

        def chunks() -> Iterator[bytes]:
            with open(path, "rb") as file:
                while chunk := file.read(CHUNK):
                    yield chunk
                    if on_progress:
                        on_progress(file.tell(), size)

        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
        return decoded(self._connection.send("PUT", "/file", chunks, headers, repeatable=False))

    # Looking into a model, and the ways out of a fault

    def quality(self) -> dict[str, Any]:
        """How good the model now is, on all traffic.

        Returns:
            The figures and what they rest on, their history, those at each threshold, and alarms.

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
        return self._call("GET", "/tree" + query(node=node, offset=offset, limit=limit))

    def recover(self) -> dict[str, Any]:
        """Accept a gap in the log. Every replica goes on from what this one has learned.

        Returns:
            The model's description, as from `info`.

        Raises:
            ServiceError: `conflict` if the model has not stopped at a gap.

        >>> from oplt_service.client import ServiceError
        >>> try:
        ...     client.recover()
        ... except ServiceError as error:
        ...     print(error.code)
        conflict
        """
        return self._call("POST", "/recover", repeatable=False, timeout=_LONG_SECONDS)

    def skip(self, position: str) -> dict[str, Any]:
        """Give up the event at which the model has stopped, on every replica.

        Args:
            position: The event's, which `info` gives under `stopped`.

        Returns:
            The model's description, as from `info`.

        Raises:
            ServiceError: `conflict` if the model has not stopped there.

        >>> from oplt_service.client import ServiceError
        >>> try:
        ...     client.skip(client.info()["position"])
        ... except ServiceError as error:
        ...     print(error.code)
        conflict
        """
        body = {"position": position}
        return self._call("POST", "/skip", body, repeatable=False, timeout=_LONG_SECONDS)
