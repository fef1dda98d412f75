"""Loading and exporting a vocabulary."""

from collections.abc import Callable, Mapping
from typing import Any

from oplt import ConflictError
from oplt.data.concept import Concept
from oplt.data.editions import Edition, compare, with_dropped
from oplt.formats.source import File
from oplt.formats.vocabulary import concepts_from
from oplt_service.client import batches
from oplt_service.client.calls import query
from oplt_service.client.labels import _Labels
from oplt_service.client.models import _Models
from oplt_service.client.records import (
    OnProgress,
    Receipt,
)

# Concepts in one request. Feedback waits while a request's are learned.
_CONCEPTS = 5000


class _Vocabulary(_Labels, _Models):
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
            page = self._call("GET", "/vocabulary" + query(offset=offset, limit=_CONCEPTS))
            offset, total = offset + _CONCEPTS, page["total"]
            for term in page["labels"]:
                known = {name: term[name] for name in term.keys() & Concept.__slots__}
                concepts[term["label"]] = Concept.from_dict(known)
        return concepts
