import pytest

from tests.chaos.sharded import run_sharded_trial
from tests.chaos.trial import run_trial


@pytest.mark.slow
@pytest.mark.parametrize(
    ("log", "kills", "workers"), [("redis", 5, 0), ("sqlite", 3, 0), ("sqlite", 3, 2)]
)
def test_every_replica_equals_a_model_that_learned_undisturbed(tmp_path, log, kills, workers):
    report = run_trial(tmp_path, log, kills, seed=1, workers=workers)
    assert any(count for name, count in report.items() if name.startswith("processes killed"))
    assert workers or report["processes killed: replicas"] > 0
    assert report["examples logged again, and dropped"] > 0
    assert report["rebuilds switched to"] > 0
    assert report["erasures done, and no marker found"] > 0
    assert report["batches predicted"] > 0
    assert report["refit steps logged"] > 0


@pytest.mark.slow
def test_a_cluster_loses_nothing_in_resharding_and_failover(tmp_path):
    report = run_sharded_trial(tmp_path, faults=2, seed=1)
    assert (report["slots moved"], report["masters killed"]) == (1, 1)
    assert report["requests retried"] > 0
    assert report["erasures done, and no marker found"] > 0
