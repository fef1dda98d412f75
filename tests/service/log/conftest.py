import secrets

import pytest

from oplt_service.log.redis import RedisLog
from oplt_service.log.sqlite import SqliteLog
from tests.service.cluster import RedisCluster
from tests.service.processes import RedisServer


@pytest.fixture(scope="package")
def valkey(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("valkey"), "valkey-server") as server:
        yield server


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with RedisCluster(tmp_path_factory.mktemp("cluster")) as server:
        yield server


@pytest.fixture(params=["redis_server", "valkey", "cluster", "sqlite"])
def log(request, tmp_path):
    if request.param != "sqlite":
        log = RedisLog(request.getfixturevalue(request.param).url, prefix=secrets.token_hex(6))
    else:
        log = SqliteLog(tmp_path)
    yield log
    log.close()
