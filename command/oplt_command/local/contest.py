"""Trees that are trained on the same examples, and measured on the same others."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from oplt import Example
from oplt.metrics import RankingMetrics

if TYPE_CHECKING:
    from oplt import OPLT

# The training error is taken over at most this many examples.
_RECALLED = 10_000

_Row = dict[str, Any]


@dataclass(frozen=True)
class Candidate:
    growth: str | None = None
    tree: str | None = None
    prune: str | None = None

    @property
    def name(self) -> str:
        if self.growth:
            return f"{self.growth} growth"
        return f"{self.tree}, {self.prune} pruning" if self.prune else f"{self.tree}"

    @property
    def flags(self) -> str:
        """What makes `oplt train` build it."""
        if self.growth:
            return f"--growth {self.growth}"
        return f"--tree {self.tree}" + (f" --tree-option prune={self.prune}" if self.prune else "")


_FLAT, _WHOLE = Candidate(tree="flat"), Candidate(tree="taxonomy")
_LEARNED, _RANDOM = (Candidate(tree="taxonomy", prune=way) for way in ("learned", "random"))
TAXONOMY_CANDIDATES = (_FLAT, _WHOLE, _LEARNED, _RANDOM)
"""In this order: random pruning is told by the others how much to remove."""


@dataclass
class Contest:
    learned: list[Example]
    tested: list[Example]
    settings: dict[str, Any]
    epochs: int
    parents: dict[str, str | None] | None

    def __post_init__(self) -> None:
        self.rows: dict[Candidate, _Row] = {}

    @property
    def error_ratio(self) -> float | None:
        """The hierarchy's training error over the flat model's, if that has any."""
        whole, flat = (self.rows.get(one, {}).get("training_error") for one in (_WHOLE, _FLAT))
        return whole / flat if whole is not None and flat else None

    def enter(self, candidate: Candidate) -> None:
        from oplt import OPLT

        growth: dict[str, Any] = {"growth": candidate.growth} if candidate.growth else {}
        model = OPLT(**self.settings | growth)
        options, started = self._options(candidate), time.process_time()
        if candidate.tree:
            model.plan(self.learned, tree=candidate.tree, **options)
        planned = time.process_time()
        for epoch in range(self.epochs):
            refused = model.learn_examples(self.learned, again=epoch > 0).refused
            for error in refused.values():
                raise error
        trained = time.process_time()
        row: _Row = {"name": candidate.name, "flags": candidate.flags}
        row |= _precision(model, self.tested)
        if candidate.tree == "taxonomy":
            row["flags"] += " --taxonomy FILE"
        if "share" in options:
            row["flags"] += f" --tree-option share={options['share']}"
        row["plan_seconds"], row["learn_seconds"] = planned - started, trained - planned
        row["predict_seconds"] = (time.process_time() - trained) / len(self.tested)
        shape = model.shape
        row |= {"memory_bytes": model.memory_bytes, "mean_depth": shape.mean_depth}
        row["inner_nodes"] = shape.nodes / model.settings.trees - model.n_labels - 1
        if self.parents and candidate in (_FLAT, _WHOLE):
            full = [example for example in self.learned if example.labels and not example.partial]
            recalled = full[:: 1 + len(full) // _RECALLED]
            row["training_error"] = 1 - _precision(model, recalled)["p@1"]
        self.rows[candidate] = row

    def _options(self, candidate: Candidate) -> dict[str, Any]:
        if candidate.tree != "taxonomy":
            return {}
        options: dict[str, Any] = {"taxonomy": self.parents, "prune": candidate.prune}
        if candidate == _RANDOM and {_WHOLE, _LEARNED} <= self.rows.keys():
            # Chance removes as many nodes as the meta-classifier did, so only their choice differs.
            whole, kept = (self.rows[one]["inner_nodes"] for one in (_WHOLE, _LEARNED))
            options["share"] = round(1 - kept / whole, 3) if whole else 0
        return options


def _precision(model: "OPLT", examples: list[Example]) -> dict[str, float]:
    metrics = RankingMetrics()
    for example, ranking in zip(examples, model.rank_many(examples, threads=1), strict=True):
        metrics.update(example.labels, ranking)
    return {key: figure for key, figure in metrics.get().items() if key.startswith("p@")}
