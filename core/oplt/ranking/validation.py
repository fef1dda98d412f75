"""Teaching the ranker and the calibration from held-out examples, after the trees are relearned.

What they learned as the examples came no longer holds: the sources have changed, and the stream was
sorted, or wrong. The held-out examples are a fair sample of the store as it now is.
"""

import numpy as np

from oplt.candidates.evidence import Evidence
from oplt.compiled.arrays import Array
from oplt.compiled.jit import kernel
from oplt.compiled.records import Answers
from oplt.ranking import calibration, habits, isotonic
from oplt.ranking.calibration import SHORTLIST, Calibration, CalibrationState
from oplt.ranking.network import SQUARES, Network
from oplt.ranking.prequential import Judged, judge, new_judged
from oplt.ranking.ranker import Ranker
from oplt.settings import Settings

# More fit a ranker that has learned nothing yet, and overfit one that has.
_EPOCHS = 4


def retrain(
    ranker: Ranker, settings: Settings, evidence: Evidence, answers: Answers, share: float, age: int
) -> tuple[Network, Judged]:
    """A copy of the network that has learned these examples, and how it then ranks them.

    They stand for this `share` of the store, and take the place of as much that it had learned.
    """
    total, net = len(answers.partial), ranker.copy_to_train()
    net = net._replace(labels=net.labels.copy())
    net.labels["bias"] *= 1 - share
    for part in (net.layers, net.set_terms):
        part[SQUARES] *= 1 - share / 2
    fair = Calibration(settings).state
    fair.habit.selection[:] = habits.SELECTIONS == 0
    for epoch in range(_EPOCHS + 1):
        judged, teaches = new_judged(total), np.full(total, epoch < _EPOCHS)
        examples = answers, np.arange(total), teaches, evidence.lengths > 0, age
        judge(net, fair, evidence, *examples, settings.one_label, False, judged)
    return net, judged


def recalibrate(stage: Calibration, judged: Judged, share: float, one_label: bool) -> None:
    """Likewise for the calibration, and for the belief that its scores are off."""
    state, prior = stage.state, habits.new_habit()
    with stage.lock:
        for name in ("belief", "selection", "offset"):
            own: Array = getattr(state.habit, name)
            own += share * (getattr(prior, name) * own.sum() - own)
        state.tally["offset"] *= 1 - share
        state.tally["bound"] *= 1 - share
        _count(state, judged, 1 - share, one_label)
    stage.publish()


@kernel
def _count(state: CalibrationState, judged: Judged, keep: float, one_label: bool) -> None:
    isotonic.fade(state.table, keep)
    tally, pools = state.tally[0], np.empty((3, 32))
    costs, hits = np.empty(SHORTLIST), np.empty(SHORTLIST)
    tally.samples += len(judged.lengths)
    for row, length in enumerate(judged.lengths):
        for place in range(length):
            costs[place] = -np.log(judged.scores[row, place])
            hits[place] = judged.hits[row, place]
        calibration.count_traffic(state, one_label)
        tally.complete, tally.labels = tally.complete + 1, tally.labels + judged.true_labels[row]
        calibration.learn(state, costs[:length], hits, 1.0, True, pools)
    isotonic.copy(state.table, state.checkpoint)
