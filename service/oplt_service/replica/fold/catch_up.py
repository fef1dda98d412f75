"""Brings a rebuilt model up to date with the events that were logged while it was made."""

from typing import Any

from oplt import Example, InputError
from oplt.data import edits
from oplt.data.batch import Batch
from oplt.model import Model
from oplt_service.events import Admit, Configure, Entry, Erase, Event, KeepOut, Position
from oplt_service.replica.fold.fold import Outcome, Queued, Replay
from oplt_service.replica.state import State
from oplt_service.replica.traffic import UNKNOWN_SCORES, score_alike

# A rebuilt model takes all that was accepted in its day. Its own limits hold from the switch on.
NO_LABEL_LIMITS: dict[str, Any] = {"closed_vocabulary": False, "max_labels": 10**8}


class CatchUp(Replay):
    """Refuses what the old model refused. `old` has applied all the events."""

    def __init__(self, rebuilt: State, old: State) -> None:
        super().__init__(rebuilt, old)
        lineage = old.lineage
        self._given_up, self._refused = set(lineage.given_up), set(lineage.refused)
        self._old_settings = lineage.rules[-1].settings if lineage.rules else {}

    def apply(self, entries: list[Entry]) -> None:
        for entry in entries:
            # A switch that counted would have ended the rebuild.
            if entry.position in self._given_up or self.add(entry):
                self.mark_applied(entry, Outcome())
        self.finish()

    def learn(self, examples: list[Example], queue: list[Queued]) -> dict[int, InputError | None]:
        refused: dict[int, InputError | None] = {
            index: InputError("", "The model refused it when it came.")
            for index, queued in enumerate(queue)
            if (queued.position, queued.example) in self._refused
        }
        places = [index for index in range(len(examples)) if index not in refused]
        learned = self.state.require_model().learn(Batch.of([examples[at] for at in places]))
        return refused | {places[index]: error for index, error in learned.left_out.items()}

    def count_served(self, served: edits.Served) -> None:
        settings = self.state.require_model().recipe.settings.to_dict()
        super().count_served(
            served if score_alike(self._old_settings, settings) else UNKNOWN_SCORES
        )

    def change(self, event: Event, position: Position) -> None:
        if not isinstance(event, Erase | KeepOut | Admit):  # The old state keeps track of these.
            super().change(event, position)
        if isinstance(event, Configure):
            ensure_settings(self.state.require_model(), NO_LABEL_LIMITS)


def ensure_settings(model: Model, settings: dict[str, Any]) -> None:
    if not settings.items() <= model.recipe.settings.to_dict().items():
        model.edit(edits.Configure(settings))
