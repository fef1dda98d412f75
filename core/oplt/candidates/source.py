"""What a source of candidates is given, and what it does.

The pipeline calls its sources in a fixed order. Each may add candidates to the `Evidence`, and
fills in its own columns for all that are there.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from oplt.candidates.evidence import Columns, Evidence
from oplt.compiled.arrays import Array
from oplt.compiled.records import Answers, Candidates, Vectors
from oplt.features.weigh import Packed
from oplt.memory.entries import Neighbours, StoreArrays
from oplt.memory.store import Remembered
from oplt.stage import Stage


class Inputs(NamedTuple):
    """Some inputs, in each form that a source may read."""

    packed: Packed
    vectors: Vectors
    familiar: Array
    """Whether the model knows anything of the input. If not, it gets no labels."""
    embeddings: Array
    """A row of signed bytes for each, or of zeros. Empty in a model without `embedding_size`."""
    known: Array
    """From 0 to 1: how much of its text the model has seen."""

    def first(self, count: int) -> "Inputs":
        """`packed` may still reach past them."""
        if count == len(self.familiar):
            return self
        rest = self.familiar[:count], self.embeddings[:count], self.known[:count]
        return Inputs(self.packed, self.vectors.part(0, count), *rest)


class Request(NamedTuple):
    """Inputs that are to be ranked."""

    inputs: Inputs
    neighbours: Neighbours
    tail: Candidates
    """Further labels that the query wants, which follow the candidates in order of their costs."""
    age: int
    """How many examples the model has learned."""


class Run(NamedTuple):
    """Examples that are to be learned. No table grows between them."""

    inputs: Inputs
    answers: Answers
    age: int
    """How many examples the model had learned before the first."""
    rows: Array
    """For each example its row in the evidence, or NONE if it is not ranked first."""
    trains: Array
    """Whether the ranker learns from the example's ranking."""
    remembered: Remembered | None = None
    """Set if the model has a store, and these examples count."""
    again: bool = False
    """Marks a later epoch."""
    are_names: bool = False
    """Marks labels' names, which are no examples. Only the main source gets either kind."""


class Source(Stage, ABC):
    name: ClassVar[str]
    columns: ClassVar[Columns]
    proposals: ClassVar[int]
    """The places that it adds to a row of the evidence. It may also take those left free."""
    first_column: int
    """Where its columns start in the evidence. The pipeline sets it."""

    @abstractmethod
    def propose(self, request: Request, evidence: Evidence) -> None:
        """Add candidates and columns for each input. Any thread may call it at any time."""

    @abstractmethod
    def learn(self, run: Run, evidence: Evidence) -> None:
        """For each example in turn: `propose` if it has a row, and then learn it."""

    def propose_held_out(self, request: Request, numbers: Array, evidence: Evidence) -> None:
        """`propose` for these entries as if they were new. The inputs have only their vectors."""
        self.propose(request, evidence)

    def recall(self, inputs: Inputs, serial: int) -> Inputs:
        """Add what it holds of one stored example's input, which has only its vector."""
        return inputs

    def withdraw(self, store: StoreArrays, number: int) -> None:
        """Forget what it can of an entry that is withdrawn."""
