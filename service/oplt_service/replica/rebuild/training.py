"""Plans a tree from the spool, and teaches a new model all that is in it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from oplt import Example, InputError
from oplt.data.batch import Batch
from oplt.data.edits import LabelEdit, RefitStep, Served, Vocabulary
from oplt.data.results import Progress
from oplt.features.encoder import embed_logged, embed_logged_names
from oplt.model import Model
from oplt.threads import cores
from oplt_service.errors import drop_frames
from oplt_service.replica.priority import PRIORITY
from oplt_service.replica.rebuild.spool import Record, Step
from oplt_service.replica.state import Skipped


class Training:
    """`advance` is called after each run of examples, and may raise to stop the work."""

    def __init__(self, model: Model, spool: Iterable[Step], advance: Callable[[int], None]) -> None:
        self._model, self._spool, self._advance = model, spool, advance

    def plan(self, tree: str, options: dict[str, Any], first_names: dict[str, str]) -> None:
        """Each label is planned under its first name, for the edits to find it in their turn."""
        if isinstance(taxonomy := options.get("taxonomy"), dict):
            options = options | {"taxonomy": _under_first_names(taxonomy, first_names)}
        self._model.plan(map(Batch.of, self._for_planning(first_names)), tree, options)

    def passes(
        self, epochs: int, is_new: bool, on_trees: Progress, on_refit: Progress
    ) -> Iterator[Skipped]:
        """Yields what the model refuses. `is_new` is false for an imported model."""
        # One core is left to predictions.
        growing = self._model.first_training(max(1, cores() - 1), on_trees)
        with growing if is_new else self._model.loading():
            yield from self.first_pass()
            self._refit(on_refit)
        for _ in range(epochs - 1):
            self.later_pass()

    def first_pass(self) -> Iterator[Skipped]:
        """Examples, edits and vocabularies in their order. Yields what the model refuses."""
        settings = self._model.recipe.settings
        for step in self._steps():
            if isinstance(step, list):
                examples = embed_logged(settings, [record.example for record in step])
                learned = self._model.learn(Batch.of(examples))
                drop_frames(learned.refused.values())
                for index, error in learned.refused.items():
                    example, position, number = step[index]
                    if not example.withdrawn:  # Only an imported model has what it withdraws.
                        reason = f"A rebuild refused it. {error}"
                        yield Skipped(position, number, example.id, reason)
            elif isinstance(step, Vocabulary):
                self._model.edit(embed_logged_names(settings, step))
            else:
                # Its label may have gone with a replaced example. The switch restores the name.
                with suppress(InputError):
                    self._model.edit(step)

    def later_pass(self) -> None:
        for step in self._steps():
            if isinstance(step, list):
                self._model.learn(Batch.of([record.example for record in step]), again=True)

    def _refit(self, progress: Progress) -> None:
        """In steps, between which it can be stopped. This one refit stands for all logged ones."""
        done = 0
        while self._model.needs_refit:
            self._model.edit(RefitStep())
            done += 1
            progress(done, done + self._model.refit_left)
            PRIORITY.yield_to_predictions()

    def _for_planning(self, first_names: dict[str, str]) -> Iterator[list[Example]]:
        is_blank = True
        for step in self._steps():
            if isinstance(step, list):
                is_blank = False
                yield [
                    replace(one, labels=tuple(first_names.get(y, y) for y in one.labels))
                    for one, _, _ in step
                    if not one.is_by_id
                ]
            elif isinstance(step, Vocabulary) and step.teach and is_blank:
                # Once a model has learned, it teaches names only to labels that have no leaf.
                is_blank = False
                yield [Example(n, labels=(label,)) for label, n in step.names.items() if n]

    def _steps(self) -> Iterator[list[Record] | LabelEdit | Served]:
        run: list[Record] = []
        for step in self._spool:
            if run and not (isinstance(step, Record) and len(run) < PRIORITY.batch_size):
                yield run
                self._advance(_count_examples(run))
                PRIORITY.yield_to_predictions()
                run = []
            if isinstance(step, Record):
                run.append(step)
            else:
                yield step
        if run:
            yield run
            self._advance(_count_examples(run))


def _count_examples(run: list[Record]) -> int:
    return sum(not record.example.withdrawn for record in run)


def _under_first_names(taxonomy: dict[str, Any], first_names: dict[str, str]) -> dict[str, Any]:
    """A taxonomy speaks of labels as they are now. One that also has the old name is left alone."""
    latest = {first: name for name, first in first_names.items() if name in taxonomy}
    names = {name: first for first, name in latest.items() if first not in taxonomy}
    return {
        names.get(label, label): parent and names.get(str(parent), parent)
        for label, parent in taxonomy.items()
    }
