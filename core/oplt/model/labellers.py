"""Whose answers a model's scores rest on: people's where there are enough, or else a machine's.

Each has a calibration of its own. A machine's examples teach the ranker, and its calibration is the
one in use, only until people's examples have tested the model often enough.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from oplt.compiled.arrays import Array
from oplt.data.batch import Batch
from oplt.data.results import Learned
from oplt.ranking.calibration import Calibration
from oplt.ranking.habits import SELECTIONS
from oplt.settings import Settings
from oplt.stage import Stage
from oplt.storage.checks import count

# People's tests that end a machine's part. Fewer would leave the scores noisy for a while.
ENOUGH = 100
# A machine is presumed fair anew after so many examples: while all are sampled, and otherwise.
# Fewer make shorter runs, which are slower. More let a belief in selection grow meanwhile.
_LIVE_PERIOD, _PERIOD = 8, 128


def not_outranked(
    batch: Batch, places: range, is_by_person: Callable[[str], bool], learned: Learned
) -> Iterator[range]:
    """One labeller's examples in parts, without those of a machine that would replace a person's.

    Each part must be learned before the next is asked for, as it may make a full model drop an id.
    """
    start = places.start
    if batch.ids and start in batch.by_machine:
        ids = {at: id for at in places if (id := batch.ids[at]) is not None and is_by_person(id)}
        for at, id in ids.items():
            if start < at:
                yield range(start, at)
            start = at
            if is_by_person(id):
                learned.outranked.append(at)
                start += 1
    if start < places.stop:
        yield range(start, places.stop)


class Labellers(Stage):
    """It stores nothing until a machine has taught the model."""

    def __init__(self, settings: Settings) -> None:
        self.of_people, self.of_machine = Calibration(settings), Calibration(settings)
        self.tests: int | None = None
        """People's examples that were new to it when it ranked them. None without a machine."""

    @property
    def has_machine(self) -> bool:
        return self.tests is not None

    @property
    def machine_leads(self) -> bool:
        return self.tests is not None and self.tests < ENOUGH

    @property
    def calibration(self) -> Calibration:
        return self.of(self.machine_leads)

    def of(self, by_machine: bool) -> Calibration:
        return self.of_machine if by_machine else self.of_people

    def sampling(self, by_machine: bool, every: int) -> tuple[int, int]:
        """As `choose_samples` takes it. Beside a machine's examples, people's are scarce."""
        is_scarce = self.has_machine and not by_machine
        return min(every, 1) if is_scarce else every, self.of(by_machine).always_sampled

    def trains_ranker(self, by_machine: bool) -> bool:
        return self.machine_leads or not by_machine

    def begin_machine_run(self, examples: int, age: int) -> int | None:
        """Returns the longest that the run may be, if there is a limit.

        A machine that leads is presumed to answer what it is asked, whether the model was right or
        not. A queue asks about the hardest records, and if those answers passed for corrections,
        scores would rise far too high.
        """
        if self.tests is None:
            self.tests = examples
        if not self.machine_leads:
            return None
        period = _LIVE_PERIOD if age < self.of_machine.always_sampled else _PERIOD
        if age % period == 0:
            habit = self.of_machine.state.habit
            with self.of_machine.lock:
                habit.belief[:, SELECTIONS != 0] = 0
                habit.selection[:] = SELECTIONS == 0
        return period - age % period

    def count_tests(self, tests: int) -> None:
        if self.tests is not None:
            self.tests += tests

    def header(self) -> Any:
        return self.tests

    def restore(self, header: Any) -> None:
        self.tests = count(header)

    def arrays(self) -> Mapping[str, Array]:
        return self.of_machine.arrays() if self.has_machine else {}

    def finish_loading(self) -> None:
        self.of_machine.finish_loading()

    def check(self) -> None:
        self.of_machine.check()
