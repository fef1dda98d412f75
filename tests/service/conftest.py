import pytest

from tests.service.s3server import S3Server
from tests.service.sites import Site


@pytest.fixture
def site(tmp_path, redis_server):
    with Site(tmp_path, redis_server) as site:
        yield site


@pytest.fixture(params=["redis", "sqlite"])
def any_site(request, tmp_path):
    on_redis = request.param == "redis"
    with Site(tmp_path, request.getfixturevalue("redis_server") if on_redis else None) as site:
        yield site


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3_url(s3_server, monkeypatch, tmp_path):
    """A prefix of the test's own, with boto3 pointed at the local server and nowhere else."""
    for name, value in s3_server.variables.items():
        monkeypatch.setenv(name, value)
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    return f"s3://{s3_server.bucket}/{tmp_path.name}"
