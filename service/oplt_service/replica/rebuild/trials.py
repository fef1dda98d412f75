"""Tries a rebuild out beside a twin of the present model.

The served model has learned every example, and no snapshot need be old enough. So its twin is
trained from the history, with its recipe, tree, epochs and exclusions. A planner or a forest sees
all examples at once, so the rebuild's side needs a trial model too. They are trained in turn, and
only one is in memory at a time.
"""

from collections import deque
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from oplt import Example, InputError, Recipe
from oplt.data.results import Progress
from oplt_service.events import Rebuild
from oplt_service.replica.rebuild.comparison import (
    FEWEST,
    Remainder,
    common,
    compare,
    hold_out,
    many_dropped,
    not_compared,
    reciprocal_ranks,
)
from oplt_service.replica.rebuild.imported import first_model, start_filter
from oplt_service.replica.rebuild.last_built import as_last_built
from oplt_service.replica.rebuild.spool import Spool
from oplt_service.replica.rebuild.training import Training
from oplt_service.replica.served import ServedModel
from oplt_service.replica.state import Attempt, Lineage
from oplt_service.replica.traffic import score_alike

_SELECTIVE = " The feedback is selective, so these are not its figures on all traffic."
_WITH_DROPPED = " They include examples that it leaves out, as the others are selective feedback."


class Build(NamedTuple):
    """What a model is made from."""

    recipe: Recipe
    request: Rebuild
    from_import: bool
    spool: Spool
    first_names: dict[str, str]

    @property
    def method(self) -> tuple[object, ...]:
        request = self.request
        return self.recipe, request.tree, request.options, request.epochs, self.from_import

    def count_steps(self) -> int:
        return self.spool.count_examples() * (self.request.epochs + bool(self.request.tree))


class Trials:
    """`progress` is called often, and may raise to stop the work."""

    def __init__(
        self, served: ServedModel, lineage: Lineage, scratch: Path, progress: Progress
    ) -> None:
        self._served, self._lineage, self._scratch = served, lineage, scratch
        self._progress, self._done, self._total = progress, 0, 0
        self._is_selective = served.model.assess().is_selective

    def run(self, wanted: Build, rebuild: Attempt) -> dict[str, Any]:
        if len(held := hold_out(wanted.spool)) < FEWEST:
            return _too_few(held)
        served, lineage = self._served, self._lineage
        last = as_last_built(served, Rebuild(token=rebuild.token), self._advance)
        present = wanted._replace(recipe=served.model.recipe, request=last)
        if wanted.from_import:  # Both then keep the imported model's features.
            present = present._replace(
                recipe=wanted.recipe.with_settings(present.recipe.settings.to_dict())
            )
        drops_import = lineage.imported and not wanted.from_import
        # The spool has the served scores only if they hold for the new settings.
        has_served = score_alike(present.recipe.settings.to_dict(), rebuild.settings)
        if rebuild.changes_exclusions(lineage) or drops_import or not has_served:
            with closing(Spool(self._scratch)) as spool:
                present = self._read(present, spool, rebuild)
                if wanted.request.reinstate and lineage.exclusions:
                    held = hold_out(common(wanted.spool, spool))
                    return self._compare(present, wanted, held, {})
                dropped = many_dropped(spool, held) if self._is_selective else {}
                return self._compare(present, wanted, held, dropped)
        if present.method != wanted.method or rebuild.compare_only:
            return self._compare(present, wanted, held, {})
        return not_compared("it is built in the same way, from the same history")

    def _read(self, present: Build, spool: Spool, rebuild: Attempt) -> Build:
        """The build, with the history as the present model has it."""
        served, lineage = self._served, self._lineage
        filtered = start_filter(served, lineage, lineage.exclusions, spool, True)
        filtered.new_settings = present.recipe.settings.to_dict()

        def note_gap(_: str) -> None:
            filtered.current = served.model

        for entries in served.history.read_available(lineage.after, rebuild.position, note_gap):
            filtered.read(entries)
            self._advance()
        return present._replace(
            from_import=filtered.uses_import, spool=spool, first_names=filtered.first_names
        )

    def _compare(
        self, present: Build, wanted: Build, kept: dict[int, Example], dropped: dict[int, Example]
    ) -> dict[str, Any]:
        """Both models have the `kept` test examples in their history."""
        if len(kept) < FEWEST:
            return _too_few(kept)
        self._done, self._total = 0, wanted.count_steps() + present.count_steps()
        new = self._try(wanted, kept | dropped)
        try:
            old = self._try(present, kept | dropped)
        except InputError:  # Its planner may refuse the labels that have come since.
            return not_compared("that can no longer be built as it was")
        found = compare(old[: len(kept)], new[: len(kept)], _SELECTIVE * self._is_selective)
        is_open = dropped and found["verdict"] == "similar"
        return compare(old, new, _WITH_DROPPED) if is_open else found

    def _try(self, build: Build, held: dict[int, Example]) -> NDArray[Any]:
        request = build.request
        model = first_model(self._served, self._lineage, build.recipe, build.from_import)
        training = Training(model, Remainder(build.spool, held), self._advance)
        if request.tree is not None:
            training.plan(request.tree, request.options, build.first_names)

        def check(done: int, total: int) -> None:
            self._advance()

        deque(training.passes(request.epochs, not build.from_import, check, check), 0)
        return reciprocal_ranks(model, [*held.values()])

    def _advance(self, steps: int = 0) -> None:
        self._done += steps
        self._progress(self._done, self._total)


def _too_few(held: dict[int, Example]) -> dict[str, Any]:
    return not_compared(f"only {len(held)} examples could be held out, and it takes {FEWEST}")
