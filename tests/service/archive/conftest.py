"""One suite serves both stores."""

import pytest

from oplt_service.archive.directory import DirectoryStore
from oplt_service.archive.s3 import S3Store


@pytest.fixture(params=["directory", "s3"])
def store(request, tmp_path):
    if request.param == "s3":
        return S3Store(request.getfixturevalue("s3_url"), tmp_path)
    return DirectoryStore(tmp_path)
