"""What a fold has lately done to its model, so that copies of the model can do the same."""

from contextlib import suppress
from typing import NamedTuple

from oplt import Example, InputError
from oplt.data.batch import Batch
from oplt.data.edits import Served
from oplt.model import Model
from oplt_service.errors import drop_frames
from oplt_service.events import Cursor

Lesson = list[Example] | Served


class Lessons(NamedTuple):
    """All that a model was given between two cursors."""

    after: Cursor
    through: Cursor
    given: list[Lesson]

    @property
    def examples(self) -> int:
        return sum(len(one) for one in self.given if isinstance(one, list))

    def teach(self, model: Model) -> None:
        """A model that had the bits of the fold's before has them afterwards."""
        for lesson in self.given:
            if isinstance(lesson, Served):
                with suppress(InputError):  # As the fold ignores the counts of another model.
                    model.edit(lesson)
            else:
                learned = model.learn(Batch.of(lesson)._replace(wants_trials=False))
                drop_frames(learned.refused.values())


MOST_EXAMPLES = 64
"""More are not listed. Each takes a few megabytes of a large model's pages from those shared."""
