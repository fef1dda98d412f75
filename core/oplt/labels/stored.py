"""The registry in a model file."""

from itertools import chain
from typing import Any

import orjson

from oplt.compiled.arrays import Array
from oplt.data.concept import Concept
from oplt.data.edits import Taxonomy
from oplt.data.example import check_name
from oplt.labels.concepts import pack_details
from oplt.labels.registry import Labels
from oplt.settings import Settings
from oplt.stage import Stage
from oplt.storage.checks import count, require, within


class StoredLabels(Stage):
    def __init__(self, labels: Labels, settings: Settings) -> None:
        self._labels, self._max_memory = labels, settings.max_memory

    def header(self) -> Any:
        labels = self._labels
        concepts = labels.concepts
        more = {"details": concepts.details, "replacements": concepts.replacements}
        more |= {"taxonomy_names": dict(labels.taxonomy.names)}
        # The order of the links is that of the paths.
        links = {"taxonomy": [*labels.taxonomy.parents.items()]} if labels.taxonomy.parents else {}
        optional = links | {name: sorted(part.items()) for name, part in more.items() if part}
        return optional | {
            "unused": sorted(labels.unused),
            "kept": sorted(labels.kept),
            "names": [name if isinstance(name, str) else [str(name)] for name in labels.names],
            "former_names": [(name, labels.numbers[name]) for name in labels.former_names()],
            "merged": sorted(labels.merged.items()),
            "retired": sorted(labels.retired),
            "withdrawn": sorted(labels.withdrawn),
            "vocabulary": sorted(labels.vocabulary.items()),
            "bytes": labels.bytes(),
        }

    def restore(self, header: Any) -> None:
        labels = self._labels
        # This is most of the time that mapping a model takes, so the names are checked later.
        labels.fill(
            [name if type(name) is str else int(_name(name[0])) for name in header["names"]]
        )
        for number, leaves in header["merged"]:
            labels.merged[count(number)] = [count(leaf) for leaf in leaves]
            # A merged label may have taken the name of one of its other leaves.
            labels.numbers[str(labels.names[number])] = number
        for name, number in header["former_names"]:
            labels.numbers[_name(name)] = count(number)
        # An integer form is a shortcut to what its name leads to.
        for name in labels.names:
            if type(name) is int:
                labels.numbers[name] = labels.numbers[str(name)]
        labels.unused = set(map(count, header.get("unused", ())))
        # Earlier releases did not note edits, but a former name shows one.
        renamed = (number for _, number in header["former_names"])
        labels.kept = set(map(count, header.get("kept", renamed)))
        labels.retired = set(map(_name, header["retired"]))
        labels.withdrawn = set(map(_name, header["withdrawn"]))
        labels.concepts.fill(header["vocabulary"], header.get("details", ()))
        replaced = header.get("replacements", ())
        labels.concepts.replacements = {_name(old): _name(new) for old, new in replaced}
        links, names = header.get("taxonomy", ()), header.get("taxonomy_names", ())
        labels.taxonomy = Taxonomy(dict(links), dict(names))
        labels.other_bytes = count(header["bytes"]) - labels.bytes()
        labels.update_shown()

    def arrays(self) -> dict[str, Array]:
        return {"counts": self._labels.counts[: len(self._labels.names)]}

    def check(self) -> None:
        labels, leaves = self._labels, len(self._labels.names)
        for name in labels.names:
            check_name("name", name)
        parents, names = labels.taxonomy.parents, labels.taxonomy.names
        require(all(type(own) is list for own in parents.values()), "a bad taxonomy")
        for name in chain(*labels.vocabulary.items(), *names.items(), labels.taxonomy.labels()):
            _name(name)
        for text in labels.concepts.details.values():
            require(pack_details(Concept.from_dict(orjson.loads(text))) == text, "a bad concept")
        grouped = [leaf for group in labels.merged.values() for leaf in group]
        apart = len(set(grouped)) == len(grouped) and max(grouped, default=-1) < leaves
        require(apart and all(n in group for n, group in labels.merged.items()), "bad merges")
        require(labels.withdrawn <= labels.retired, "a withdrawn label is not retired")
        owners = labels.owners().tolist()
        require(all(n < leaves and owners[n] == n for n in labels.numbers.values()), "bad names")
        require([labels.numbers[name] for name in labels.names] == owners, "a label is there twice")
        require(all(n < leaves and owners[n] == n for n in labels.unused), "bad unused labels")
        require(within(labels.counts, 0, 2**62), "a label's count is negative")
        require(0 <= labels.bytes() <= self._max_memory // 2, "labels pass max_memory")


def _name(value: Any) -> str:
    require(isinstance(value, str), "a name is not a string")
    return check_name("name", value)
