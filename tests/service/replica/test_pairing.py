"""A store and its log."""

import shutil

import pytest

from oplt_service.errors import SetupError
from tests.service.sites import MODEL, Site, digest_after


def test_a_store_and_a_log_that_do_not_belong_together_are_refused(site, redis_server, tmp_path):
    replica = site.start()
    replica.teach([1])
    replica.stop()
    with Site(tmp_path / "other", redis_server) as other:
        other.start()
        for settings in (
            {"redis_prefix": other.prefix},
            {"redis_prefix": "new"},
            {"redis_url": None},
        ):
            with pytest.raises(SetupError, match="belongs to another log"):
                site.start(**settings)
    with pytest.raises(SetupError, match="must share one"):
        site.start(data_dir=tmp_path / "empty")
    assert site.start().best(1) == "l1"


def test_a_backup_is_restored_onto_another_log(site, tmp_path):
    with Site(tmp_path / "old") as old:
        old.start().teach(range(3))
    shutil.copytree(old.data, site.data)
    replica = site.start(adopt=True)
    assert replica.stopped()["kind"] == "gap"
    assert replica.http.post(f"{MODEL}/recover").status_code == 200
    replica.teach([3])
    assert site.start().digest() == digest_after(range(4))
