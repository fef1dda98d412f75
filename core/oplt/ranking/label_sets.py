"""The probability of a set of labels, and each label's marginal under it.

    P(set) ∝ potential[|set|] · Π odds of its labels

With equal potentials the labels are independent. With only `potential[1]` it is a softmax. Between
those it says how far one label that applies speaks against the others. The last potential stands
for every larger size too.
"""

from oplt.compiled.arrays import Array
from oplt.compiled.jit import step

SIZES = 5


@step
def marginals(odds: Array, potential: Array, after: Array, marginal: Array, sizes: Array) -> None:
    """Fill in each label's `marginal` odds, and the distribution of `sizes`.

    Odds of 0 or infinity fix a label. `after` is scratch, with a row for each label and one more:
    `after[j, k]` is the expected potential if `k` labels before the j-th apply.
    """
    last = SIZES - 1
    for size in range(SIZES):
        after[len(odds), size], sizes[size] = potential[size], size == 0
    for at in range(len(odds) - 1, -1, -1):
        off, on = 1 / (1 + odds[at]), 1 / (1 + 1 / odds[at])
        for size in range(SIZES):
            after[at, size] = off * after[at + 1, size] + on * after[at + 1, min(size + 1, last)]
    for at in range(len(odds)):
        off, on = 1 / (1 + odds[at]), 1 / (1 + 1 / odds[at])
        without = within = 0.0
        for size in range(SIZES):
            without += sizes[size] * after[at + 1, size]
            within += sizes[size] * after[at + 1, min(size + 1, last)]
        marginal[at] = odds[at] * (within / without)
        sizes[last] += on * sizes[last - 1]
        for size in range(last - 1, 0, -1):
            sizes[size] = off * sizes[size] + on * sizes[size - 1]
        sizes[0] *= off
    for size in range(SIZES):
        sizes[size] *= potential[size] / after[0, 0]
