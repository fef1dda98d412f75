"""Which labels lie above and beneath which. It is independent of the label tree's shape.

The links are the taxonomy's, or for a label that it does not list, the vocabulary's. A label with
others beneath it is either a *branch*, which stands for one of them without saying which, or a
label of its own too, as a thesaurus's concepts are. The setting `broader_labels` decides.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from oplt.data.concept import shown_names
from oplt.data.results import Label
from oplt.settings import Settings

if TYPE_CHECKING:
    from oplt.labels.registry import Labels

Links = Callable[[str], Iterable[str]]
# Several parents at each level make exponentially many paths.
_MOST_PATHS = 8
_CACHED_LABELS = 2**14


def reached(starts: Iterable[str], links: Links) -> set[str]:
    """The labels that are one or more links from these. Merges may have made a cycle."""
    found: set[str] = set()
    waiting = list(starts)
    while waiting:
        new = set(links(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def paths_to(label: str, parents: Links) -> list[list[str]]:
    """Each runs from the top down to a parent. The one through the first parents comes first.

    >>> parents = {"rye": ["bread", "grain"], "bread": ["food"]}
    >>> paths_to("rye", lambda label: parents.get(label, ()))
    [['food', 'bread'], ['grain']]
    """

    def walk() -> Iterator[list[str]]:
        waiting = [[label]]
        while waiting:
            path = waiting.pop()
            if above := [parent for parent in parents(path[0]) if parent not in path]:
                waiting += ([parent, *path] for parent in reversed(above))
            elif len(path) > 1:
                yield path[:-1]

    return list(islice(walk(), _MOST_PATHS))


class Broader:
    """The links under the labels' present names, until the next edit. All of it is found lazily."""

    def __init__(self, labels: "Labels") -> None:
        self._labels = labels
        self.parents = lru_cache(_CACHED_LABELS)(self._parents)
        self.above = lru_cache(_CACHED_LABELS)(self._above)
        self._learned: tuple[tuple[int, str] | None, list[int]] = None, []

    @cached_property
    def exists(self) -> bool:
        # Details are JSON, in whose strings a quote is escaped.
        details = list(self._labels.concepts.details.values())
        return bool(self._given) or any('"broader":' in text for text in details)

    @cached_property
    def _given(self) -> dict[str, list[str]]:
        """A merged label has the parents of all its parts, but for those beneath another part."""
        links, given = self._labels.taxonomy.parents, defaultdict[str, list[str]](list)
        now = {label: self.present(label) for label in self._labels.taxonomy.labels()}
        parts = Counter(now.values())

        def is_beneath(label: str, merged: str) -> bool:
            return merged in map(now.get, reached([label], lambda one: links.get(one, ())))

        for label, parents in links.items():
            own = now[label]
            given[own] += (now[y] for y in parents if parts[own] == 1 or not is_beneath(y, own))
        return dict(given)

    def present(self, label: Label) -> str:
        labels = self._labels
        name = labels.meant(str(label), None)
        return str(labels.names[labels.numbers[name]]) if name in labels.numbers else name

    def _parents(self, label: str) -> tuple[str, ...]:
        parents: Iterable[str] | None = self._given.get(label)
        if parents is None:
            parents = map(self.present, self._labels.concepts.get(label).broader)
        return tuple(parent for parent in dict.fromkeys(parents) if parent != label)

    def _above(self, label: str) -> frozenset[str]:
        return frozenset(reached([label], self.parents) - {label})

    def links(self) -> dict[str, list[str]]:
        """The parents of each label that has any."""
        listed = filter(self._is_present, list(self._labels.concepts.details))
        pairs = ((label, self._parents(label)) for label in chain(self._given, listed))
        return {label: list(parents) for label, parents in pairs if parents}

    def _is_present(self, label: str) -> bool:
        return self.present(label) == label

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children = defaultdict(list)
        for label, parents in self.links().items():
            for parent in parents:
                children[parent].append(label)
        return dict(children)

    def has_narrower(self, name: str) -> bool:
        return name in self._children

    def with_all_beneath(self, given: Iterable[Label]) -> set[str]:
        names = set(map(self.present, given))
        return names | reached(names, lambda label: self._children.get(label, ()))

    def lists(self, name: str) -> bool:
        """Whether the taxonomy has the label."""
        return name in self._given or name in self._given_parents

    def counts(self) -> dict[str, int]:
        """As `OPLT.load_taxonomy` returns them."""
        live = [str(info.label) for info in self._labels.page()[1] if not info.retired]
        sizes = {"labels": len({*self._given, *self._given_parents})}
        sizes["broader"] = len(self._given_parents)
        return sizes | {"matched": sum(map(self.lists, live)), "compared": len(live)}

    # Branches

    @cached_property
    def _given_parents(self) -> set[str]:
        return set(chain.from_iterable(map(self._parents, self._given)))

    def branches(self, settings: Settings) -> Collection[str]:
        if settings.broader_labels == "auto":
            return self._given_parents
        return self._children if settings.broader_labels == "branch" else ()

    def learned_branches(self, settings: Settings) -> list[int]:
        """The numbers of the branches that have a leaf in the label tree."""
        key, numbers = self._learned
        if key != (now := (len(self._labels.names), settings.broader_labels)):
            numbers = sorted(self._labels.known(self.branches(settings)))
            self._learned = now, numbers
        return numbers

    def most_specific(self, given: Collection[Any], settings: Settings) -> Collection[Any]:
        """An example's labels without the branches that others of them imply."""
        if len(given) < 2 or not (branches := self.branches(settings)):
            return given
        names = [self.present(label) for label in given]
        implied = self.implied(names).intersection(name for name in names if name in branches)
        return [label for label, name in zip(given, names, strict=True) if name not in implied]

    def implied(self, names: Iterable[str]) -> set[str]:
        """The labels above any of these. In a cycle, none is above another."""
        return {one for name in names for one in self.above(name) if name not in self.above(one)}

    def with_rejected_branches(
        self, rejected: Collection[Any], given: Collection[Any], settings: Settings
    ) -> Collection[Any]:
        """To reject a branch is to reject all beneath it, unless one of those is given."""
        if not (rejected and (branches := self.branches(settings))):
            return rejected
        names = {name for name in map(self.present, rejected) if name in branches}
        return [*rejected, *self.with_all_beneath(names - self.implied(map(self.present, given)))]

    # Showing

    @cached_property
    def names(self) -> dict[str, str]:
        """The taxonomy's display names. One follows a rename, and not a merge with another."""
        taxonomy = self._labels.taxonomy
        now = {label: self.present(label) for label in taxonomy.labels()}
        parts = Counter(now.values())
        listed = ((label, now.get(label, label), name) for label, name in taxonomy.names.items())
        return {new: name for old, new, name in listed if new == old or parts[new] == 1}

    def describe(self, label: str, language: str | None) -> dict[str, Any]:
        """The `name`, `notation` and `paths` that a prediction gives, where the label has them."""
        shown: dict[str, Any] = self._names(label, language)
        if self.exists and (paths := paths_to(label, self.parents)):
            shown["paths"] = [self._steps(path, language) for path in paths]
        return shown

    def _steps(self, path: Sequence[str], language: str | None) -> list[dict[str, str]]:
        return [{"label": label, **self._names(label, language)} for label in path]

    def _names(self, label: str, language: str | None) -> dict[str, str]:
        concepts = self._labels.concepts
        if label in concepts.details:
            return shown_names(concepts.get(label), language)
        name = concepts.names.get(label) or self.names.get(label)
        return {"name": name} if name else {}
